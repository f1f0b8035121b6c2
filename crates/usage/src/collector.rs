//! Turns the entries of a worker's table into uses.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::IpAddr;

use foldhash::HashMap;
use portolan_admin::uses::{OTHER_NAMES, Verdict, Workload};
use portolan_records::ClientPod;
use portolan_wire::Name;

use crate::entry::{Conclusion, Entry};
use crate::flooders::Flooders;
use crate::history::{Cell, INTERRUPTED, PASSED, STREAMED};
use crate::ledger::{Ledger, OTHERS};
use crate::namespaces::{NamespaceCounts, Namespaces};
use crate::pair::{Decided, Pair, Seen};
use crate::search::SearchPaths;
use crate::steps::Effect;
use crate::surroundings::Surroundings;
use crate::table::Table;

/// The entries that may wait for their pod to be reported: in all, and of one address.
const MAX_HELD: usize = 4096;
const MAX_HELD_OF_ONE: usize = 256;

#[derive(Default)]
pub struct Collector {
    /// Whether each pair also counts what is not in the log yet.
    is_logged: bool,
    /// Entries whose client may be a pod that is yet to be reported.
    held: Vec<Held>,
    held_of: HashMap<IpAddr, usize>,
    namespaces: Namespaces,
    flooders: Flooders,
    /// Working space.
    key: String,
    name: String,
    cell: Vec<u8>,
}

impl Collector {
    pub fn new(is_logged: bool) -> Self {
        Self { is_logged, ..Self::default() }
    }

    pub fn namespaces(&self) -> &BTreeMap<String, NamespaceCounts> {
        &self.namespaces.0
    }

    /// Whether any entries wait for their pods.
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Empties `table` into `ledger`, except for the entries that wait for their pods.
    pub fn collect(
        &mut self,
        table: &mut Table,
        around: &Surroundings,
        ledger: &mut Ledger,
        now: u32,
    ) {
        let may_be_new = around.may_have_new_pods();
        let is_flooded = table.is_flooded(now);
        self.flooders.expire(now);
        table.drain(|entry, text, addresses| {
            let (pod, is_sure) = around.sender(entry);
            if !is_sure && may_be_new && self.held.len() < MAX_HELD {
                let held = self.held_of.entry(entry.kind.client).or_default();
                if *held < MAX_HELD_OF_ONE {
                    *held += 1;
                    return self.held.push((entry.clone(), text.into(), addresses.into()));
                }
            }
            let row = Row { entry, text, addresses, pod, now };
            if !self.add(&row, &around.paths, ledger) && is_flooded {
                self.flooders.add(entry.kind.client, now);
            }
        });
        table.flooders = self.flooders.clone();
    }

    /// Adds the waiting entries whose pods are now known, or that have waited `patience` seconds.
    pub fn settle(&mut self, around: &Surroundings, ledger: &mut Ledger, now: u32, patience: u32) {
        let may_be_new = around.may_have_new_pods();
        self.held_of = HashMap::default();
        for (entry, text, addresses) in std::mem::take(&mut self.held) {
            let (pod, is_sure) = around.sender(&entry);
            if is_sure || !may_be_new || now.abs_diff(entry.first) >= patience {
                let row = Row { entry: &entry, text: &text, addresses: &addresses, pod, now };
                self.add(&row, &around.paths, ledger);
            } else {
                *self.held_of.entry(entry.kind.client).or_default() += 1;
                self.held.push((entry, text, addresses));
            }
        }
        self.namespaces.forget_idle(now);
    }

    /// Returns false if the ledger refused a name.
    fn add(&mut self, row: &Row<'_>, paths: &SearchPaths, ledger: &mut Ledger) -> bool {
        let Row { entry, pod, now, .. } = *row;
        let [name, ..] = entry.texts(row.text);
        let name = Name::split_from(name).map(|(name, _)| name.to_lowercase());
        let [counts, empty] = entry.counts.map(|counts| counts.map(u64::from));
        let queries = counts.iter().chain(&empty).sum::<u64>();
        let conclusion = if counts == [0; 3] { Conclusion::Empty } else { entry.kind.conclusion };
        let (mut totals, mut has_names) = (NamespaceCounts::default(), true);
        let mut apply = |name: Option<Name<'_>>, effect| {
            // A search takes back a name in an outside domain before it knows that it is missing.
            let is_counted = |name: Name<'_>| {
                paths.inside(name).is_some() || !paths.is_in_outside_domain(name, pod)
            };
            let for_addresses =
                || if name.is_some_and(is_counted) { counts[0] + counts[1] } else { 0 };
            match (effect, conclusion) {
                (Effect::Step, _) => totals.steps += queries,
                (Effect::Passed, _) => totals.retracted += for_addresses(),
                (Effect::Use, Conclusion::Missing) => totals.missing += for_addresses(),
                (_, Conclusion::Error) => totals.errors += queries,
                (_, Conclusion::Stale) => totals.stale += queries,
                _ => {}
            }
            if effect != Effect::Step || entry.wait.queries > 0 {
                has_names &= self.add_pair(row, name, effect, paths, ledger);
            }
        };
        match &name {
            Some(name) => paths.interpret(name.as_name(), conclusion, pod, |name, effect| {
                apply(Some(name), effect);
            }),
            None => apply(None, Effect::Use),
        }
        self.namespaces.count(pod.map_or("", ClientPod::namespace), now, |sums| {
            sums.queries += queries;
            sums.steps += totals.steps;
            sums.missing += totals.missing;
            sums.retracted += totals.retracted;
            sums.errors += totals.errors;
            sums.stale += totals.stale;
            sums.waits += entry.wait.queries;
            sums.wait_micros += entry.wait.micros;
        });
        has_names
    }

    fn add_pair(
        &mut self,
        row: &Row<'_>,
        name: Option<Name<'_>>,
        effect: Effect,
        paths: &SearchPaths,
        ledger: &mut Ledger,
    ) -> bool {
        let Row { entry, pod, now, .. } = *row;
        let (&Entry { kind, first, last, counts, .. }, is_use) = (entry, effect == Effect::Use);
        let is_answered = kind.conclusion.is_answer();
        let mut cell = Cell::at(last);
        match effect {
            Effect::Use => {
                cell.set(kind.conclusion as usize, counts[0]);
                cell.set(Conclusion::Empty as usize, counts[1]);
                if kind.is_stream {
                    cell.set(
                        STREAMED,
                        [0, 1, 2].map(|at| counts[0][at].saturating_add(counts[1][at])),
                    );
                }
            }
            Effect::Interrupted => cell.set(INTERRUPTED, counts[0]),
            Effect::Passed => cell.set(PASSED, counts[0]),
            Effect::Step => {}
        }
        if effect != Effect::Passed {
            cell.set_wait(entry.wait);
        }
        self.cell.clear();
        cell.write(&mut self.cell);
        self.key.clear();
        _ = match pod.map(|pod| (pod.namespace(), pod.workload())) {
            Some((namespace, (kind, name))) => write!(self.key, "{namespace}/{kind}/{name}"),
            None if kind.client.is_unspecified() => self.key.write_str(OTHERS),
            None => write!(self.key, "/{}/{}", Workload::ADDRESS, kind.client),
        };
        self.name.clear();
        name.inspect(|name| write_name(*name, &mut self.name));

        let named =
            name.and_then(|it| paths.service_of(it, kind.conclusion == Conclusion::Missing, pod));
        let reached = || paths.states.iter().find_map(|it| it.service_at(*row.addresses.first()?));
        let service = named.or_else(reached).map(|labels| labels.map(str::from_utf8));
        let [_, forwarded, policy] = entry.texts(row.text);
        let forwarded = Name::split_from(forwarded).filter(|(it, _)| is_use && Some(*it) != name);
        let forwarded = forwarded.map(|(name, _)| {
            let mut text = String::new();
            write_name(name.to_lowercase().as_name(), &mut text);
            text
        });
        let decided = kind.rule.filter(|_| is_use).map(|(rule, verdict)| Decided {
            policy: str::from_utf8(policy).unwrap_or_default(),
            rule,
            is_enforced: verdict == Verdict::Denied,
            queries: counts.as_flattened().iter().map(|&count| u64::from(count)).sum(),
            last,
        });
        let has_failed = !is_answered && matches!(effect, Effect::Use | Effect::Interrupted);
        let pair = Pair {
            name: if name.is_some() { &self.name } else { OTHER_NAMES },
            service: service.and_then(|[namespace, name]| namespace.ok().zip(name.ok())),
            forwarded: forwarded.as_deref(),
            is_internal: (is_use && kind.is_internal) || named.is_some(),
            first,
            last,
            last_found: (is_answered && counts[0] != [0; 3]).then_some(last),
            failed: has_failed.then_some((first, last)),
            pods: Vec::from_iter(pod.map(|pod| Seen {
                value: (pod.name(), kind.client),
                first,
                last,
            })),
            addresses: row.addresses.iter().map(|&value| Seen { value, first, last }).collect(),
            decisions: Vec::from_iter(decided),
            unlogged: if self.is_logged { &self.cell } else { &[] },
            history: &self.cell,
        };
        ledger.add(&self.key, &pair, now)
    }
}

/// An entry with its text and addresses.
type Held = (Entry, Box<[u8]>, Box<[IpAddr]>);

/// An entry, with all that is needed to add it.
#[derive(Clone, Copy)]
struct Row<'a> {
    entry: &'a Entry,
    text: &'a [u8],
    addresses: &'a [IpAddr],
    pod: Option<&'a ClientPod>,
    now: u32,
}

/// As zone-file text, with no final dot unless it is the root.
fn write_name(name: Name<'_>, out: &mut String) {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    if name.is_root() || !name.labels().flatten().all(is_plain) {
        _ = write!(out, "{name}");
    } else {
        // Formatting would take ten times as long.
        out.extend(
            name.labels().flat_map(|label| [str::from_utf8(label).unwrap_or_default(), "."]),
        );
    }
    if !name.is_root() {
        out.pop();
    }
}

//! `autopath @kubernetes`: makes the search that the asking pod's resolver would make.
//!
//! The plain answer is always right, since the client then searches on. So when in doubt, that is
//! sent.

use std::time::Instant;

use portolan_corefile::config::Zones;
use portolan_records::Search;
use portolan_wire::{Labels, Name, NameBuf, Question, Rcode, Type};

use super::alias::lead_with_alias;
use super::candidate::{Candidate, judge, other_family};
use super::failures::Failures;
use super::lookahead::Endings;
use crate::Reason;
use crate::identity::{Identifier, Pods};
use crate::lookup::{Flow, Interrupt, Lookup, Next};

/// The kubelet cuts a search list that has more domains or characters than these.
const MAX_DOMAINS: usize = 32;
const MAX_CHARACTERS: usize = 2048;

/// `github.com` in the first search domain reads like the pod `github` of a Service `com`. Only
/// these endings are taken for top-level domains, and not for Services that are yet to be made.
const TOP_LEVEL: [&str; 6] = ["com", "org", "net", "edu", "gov", "io"];

pub struct PodSearch {
    zones: Zones,
    identifier: Identifier,
    /// The search domains of the asking pod's node, if they are known.
    of_node: Option<Vec<NameBuf>>,
    failures: Failures,
    endings: Endings,
}

/// A question, as the first of a pod's search.
struct Walk<'a> {
    /// The name as the application wrote it.
    base: Labels<'a>,
    zone: Name<'a>,
    /// `svc.ZONE`.
    services: Name<'a>,
    search: &'a Search,
    /// The client may have meant the name as it stands, so no outside name may answer for it.
    stays_inside: bool,
}

impl PodSearch {
    pub fn new(zones: Zones, identifier: Identifier, of_node: Option<Vec<NameBuf>>) -> Self {
        // A server whose own pod is `ClusterFirst` has a pod's list, and not the node's.
        let is_of_pod = |domain: &NameBuf| {
            let parts = domain.as_name().split_first();
            parts.is_some_and(|(svc, zone)| svc == b"svc" && zones.closest(zone) == Some(zone))
        };
        let of_node = of_node.filter(|domains| !domains.iter().any(is_of_pod));
        Self {
            zones,
            identifier,
            of_node,
            failures: Failures::default(),
            endings: Endings::default(),
        }
    }

    /// `None` if the question is not in the first search domain of a known pod.
    #[inline]
    pub fn walk(
        &self,
        question: Question<'_>,
        lookup: &mut Lookup<'_>,
        next: Next<'_>,
    ) -> Option<Flow> {
        let zone = self.zones.closest(question.name)?;
        let pod =
            self.identifier.owner_of(Pods(lookup.clusters), lookup.client.address.ip()).pod()?;
        let (search, namespace) = (pod.search()?, pod.namespace().as_bytes());
        let first = NameBuf::join([namespace, b"svc"], zone).ok()?;
        let base = question.name.strip_suffix(first.as_name())?;
        if !search.cluster_first && search.domains().next() != Some(first.as_name()) {
            return None;
        }
        let (_, services) = first.as_name().split_first()?;

        let mark = lookup.answer.mark();
        let plain = next.answer(question, lookup);
        // For these types the alias would itself be taken for the answer.
        let wants_alias = matches!(question.qtype, Type::CNAME | Type::ANY);
        if plain.is_err() || lookup.answer.rcode != Rcode::NXDOMAIN || wants_alias {
            return Some(plain);
        }
        // A Service's own name, and those of its pods and ports, have up to three labels here.
        let (count, last) = (base.clone().count(), base.clone().last().unwrap_or_default());
        let (state, _) = lookup.cluster(self.identifier.source);
        if count <= 1 || (count <= 3 && state.has_service(namespace, last)) {
            return Some(plain);
        }
        let is_zonal =
            base.clone().nth(count - 2).is_some_and(|it| it.eq_ignore_ascii_case(b"_zone"));
        let stays_inside = match count {
            _ if is_zonal => true,
            2 => !TOP_LEVEL.iter().any(|top| top.as_bytes().eq_ignore_ascii_case(last)),
            3 => {
                question.qtype == Type::SRV
                    || base.clone().take(2).all(|label| label.starts_with(b"_"))
            }
            _ => false,
        };
        let walk = Walk { base, zone, services, search, stays_inside };
        if self.failures.has(question.name, lookup.now) || !self.is_whole(&walk, first.as_name()) {
            return Some(plain);
        }

        lookup.undo(mark);
        lookup.notes.is_searching = true;
        let found = self.find(&walk, question, lookup);
        lookup.notes.is_searching = false;
        Some(match found {
            Ok(true) => {
                lead_with_alias(question.name, mark, lookup);
                Ok(())
            }
            Ok(false) | Err(Interrupt::Drop(_)) => {
                lookup.undo(mark);
                lookup.notes.reason = Reason::Unserved;
                next.answer(question, lookup)
            }
            Err(Interrupt::Fetch(mut fetch)) => {
                fetch.is_optional = true;
                Err(Interrupt::Fetch(fetch))
            }
            Err(other) => Err(other),
        })
    }

    /// The domains after the first, up to where the node's are if those are not known.
    fn domains<'a>(&'a self, walk: &Walk<'a>) -> impl Iterator<Item = Name<'a>> + use<'a> {
        let cluster_first = walk.search.cluster_first;
        let of_node = self.of_node.iter().flatten().map(NameBuf::as_name);
        let usual = [walk.services, walk.zone].into_iter().chain(of_node);
        let own = walk.search.domains().skip(usize::from(!cluster_first));
        let knows_all = self.knows_all(walk);
        usual.filter(move |_| cluster_first).chain(own.filter(move |_| knows_all))
    }

    fn knows_all(&self, walk: &Walk<'_>) -> bool {
        !walk.search.cluster_first || self.of_node.is_some()
    }

    /// Whether the kubelet has left the list uncut.
    fn is_whole(&self, walk: &Walk<'_>, first: Name<'_>) -> bool {
        let all = || self.domains(walk).chain([first]);
        all().count() <= MAX_DOMAINS
            && all().map(|domain| domain.as_bytes().len()).sum::<usize>() <= MAX_CHARACTERS
    }

    /// Returns whether the answer now holds the candidate that would end the client's search.
    fn find(
        &self,
        walk: &Walk<'_>,
        question: Question<'_>,
        lookup: &mut Lookup<'_>,
    ) -> Result<bool, Interrupt> {
        // With `ndots` dots or more, the client has tried the bare name already.
        let ends_bare = walk.base.clone().count() <= walk.search.ndots.into();
        let bare = (ends_bare && self.knows_all(walk)).then_some(Name::ROOT);
        let mark = lookup.answer.mark();
        let domains = || self.domains(walk).chain(bare);
        for (at, domain) in domains().enumerate() {
            let Ok(name) = NameBuf::join(walk.base.clone(), domain) else { break };
            let is_outside = !name.as_name().is_within(walk.zone);
            if walk.stays_inside && is_outside {
                break;
            }
            lookup.undo(mark);
            let mut exists = false;
            let judged = judge(Question { name: name.as_name(), ..question }, &mut exists, lookup);
            if exists && is_outside {
                self.note_ending(walk, domain, lookup.now);
            }
            if judged.is_err() && is_outside {
                let types = Vec::from_iter(
                    [question.qtype].into_iter().chain(other_family(question.qtype)),
                );
                self.endings.look_ahead(&walk.base, domains().skip(at), question, &types, lookup);
            }
            match judged? {
                Candidate::Missing => {}
                Candidate::HasRecords => {
                    lookup.notes.found = Some(name);
                    return Ok(true);
                }
                // glibc searches on from here, and musl does not.
                Candidate::Empty => break,
                Candidate::Failed => {
                    self.failures.note(question.name, lookup.now);
                    break;
                }
            }
        }
        Ok(false)
    }

    /// Notes that the search has found its name in `domain`, which is the root for the bare name.
    fn note_ending(&self, walk: &Walk<'_>, domain: Name<'_>, now: Instant) {
        if !domain.is_root() {
            return self.endings.note_inside(&walk.base, domain, now);
        }
        for denier in self.domains(walk).filter(|domain| !domain.is_within(walk.zone)) {
            self.endings.note_outside(&walk.base, denier, now);
        }
    }
}

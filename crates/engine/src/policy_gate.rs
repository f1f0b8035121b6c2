//! Gives the policies' verdict on a name for a client. All blocks and the refresher share it.

mod lists;
mod unknown;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use portolan_corefile::config::{Config, DnsPolicy};
use portolan_lists::Lists;
use portolan_policy::{Mode, Policies, Selection, Verdict};
use portolan_records::{AddressOwner, ClientPod, State};
use portolan_upstream::{RefreshGate, lock, search_list};
use portolan_wire::{Name, NameBuf};
use tokio::runtime::Handle;
use tracing::warn;

use self::lists::{OpenLists, open_lists};
use crate::decision::{self, Decision, PolicyMatch, Ruling};
use crate::event::{Gauge, Series};
use crate::identity::Identifier;
use crate::lookup::{Interrupt, Lookup};
use crate::source::{Source, current_owner};

/// How often the policies are checked for lists that the Corefile lacks.
const CHECK_PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct PolicyGate {
    pub identifier: Identifier,
    source: Arc<dyn Source>,
    pub lists: OpenLists,
    /// The search domains that any pod may have.
    search: Vec<NameBuf>,
    /// `svc.ZONE` for each cluster zone. Each name one label below it is a search domain too.
    service_domains: Vec<NameBuf>,
    warned: Mutex<Warned>,
}

/// The policies that were last checked, and what was said of them.
#[derive(Default)]
struct Warned(Weak<Policies>, BTreeSet<(String, String)>);

/// A client that policies may govern.
#[expect(clippy::large_enum_variant, reason = "the fast path must not allocate")]
pub(crate) enum Governed<'a> {
    Pod(&'a ClientPod, Selection<'a>),
    /// No one pod is known to have its address.
    Unknown,
}

/// The part that a name plays in a lookup.
#[derive(Clone, Copy)]
pub(crate) enum Judged<'a> {
    /// It would be sent upstream.
    Question(Name<'a>),
    /// An upstream's answer has led to it.
    Alias(Name<'a>),
}

impl PolicyGate {
    pub fn new(
        directive: &DnsPolicy,
        config: &Config,
        identifier: Identifier,
        source: Arc<dyn Source>,
        lists: Option<&Lists>,
        runtime: &Handle,
    ) -> Arc<Self> {
        let clusters = config.blocks.iter().filter_map(|block| block.kubernetes.as_ref());
        let zones = clusters.flat_map(|own| own.zones.iter());
        let zones = Vec::from_iter(zones.filter(|zone| !zone.is_root() && !zone.is_reverse()));
        let below = |zone: &Name<'_>| NameBuf::join([&b"svc"[..]], *zone).ok();
        let service_domains = BTreeSet::from_iter(zones.iter().filter_map(below));
        let mut search = BTreeSet::from_iter(search_list::of_node());
        search.extend(directive.search.iter().chain(&service_domains).cloned());
        search.extend(zones.iter().map(|zone| zone.to_buf()));
        let gate = Arc::new(Self {
            identifier,
            source,
            lists: open_lists(&directive.lists, lists, runtime),
            search: search.into_iter().collect(),
            service_domains: service_domains.into_iter().collect(),
            warned: Mutex::default(),
        });
        gate.warn_of_unknown_lists();
        portolan_host::poll(&gate, CHECK_PERIOD, runtime, Self::warn_of_unknown_lists);
        gate
    }

    /// `None` if no policy governs the client. As in ClusterNetworkPolicy, none governs a node or a
    /// pod on its network.
    ///
    /// A snapshot's word counts here. Without it, one namespace's allow list would bind them all.
    #[inline]
    pub fn client<'a>(&self, state: &'a State, address: IpAddr) -> Option<Governed<'a>> {
        if state.policies().is_empty() {
            return None;
        }
        match current_owner(state, address) {
            AddressOwner::Node => None,
            AddressOwner::Pod(pod) => {
                let rules = state.policies_of(pod);
                (!rules.is_empty()).then_some(Governed::Pod(pod, rules))
            }
            AddressOwner::Contested | AddressOwner::Unknown => Some(Governed::Unknown),
        }
    }

    /// The error is a wait or a relay that must come first.
    #[inline]
    pub fn judge(
        &self,
        name: Judged<'_>,
        client: &Governed<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<Verdict, Interrupt> {
        match client {
            Governed::Pod(pod, rules) => Ok(self.apply(rules, name, Some(pod))),
            Governed::Unknown => self.judge_for_unknown(name, lookup),
        }
    }

    #[inline]
    fn apply(&self, rules: &Selection<'_>, name: Judged<'_>, pod: Option<&ClientPod>) -> Verdict {
        let name = match name {
            Judged::Alias(target) => return rules.judge_alias(target, &self.lists),
            Judged::Question(name) => name,
        };
        let own = pod.into_iter().flat_map(ClientPod::own_domains);
        rules.judge(name, self.shared_domains(name).chain(own), &self.lists)
    }

    /// The search domains that `name` may end in, whatever the pod's spec says.
    #[inline]
    fn shared_domains<'a>(&'a self, name: Name<'a>) -> impl Iterator<Item = Name<'a>> + Clone {
        let services = self.service_domains.iter().map(NameBuf::as_name);
        let of_namespace = services.filter(|&domain| name.is_within(domain)).find_map(|domain| {
            name.suffixes()
                .find(|suffix| suffix.split_first().is_some_and(|(_, parent)| parent == domain))
        });
        self.search.iter().map(NameBuf::as_name).chain(of_namespace)
    }

    /// Records a verdict for `explain`.
    #[inline]
    pub fn record(&self, verdict: Verdict, name: Name<'_>, client: &Governed<'_>, state: &State) {
        decision::record(|| {
            let (rule, ruling) = match (verdict, client) {
                (Verdict::Allowed, Governed::Unknown) | (Verdict::DependsOnPod(_), _) => {
                    return Some(Decision::NoSubject);
                }
                (Verdict::Allowed, Governed::Pod(_, rules)) => {
                    (rules.allowing_rule(name, &self.lists)?, Ruling::Allowed)
                }
                (Verdict::WouldDeny(by), _) => (by.rule, Ruling::WouldDeny),
                (Verdict::Undecided(by), _) => (by.rule, Ruling::Undecided),
                (Verdict::Denied(by), _) if by.is_notable => (by.rule, Ruling::Denied),
                (Verdict::Denied(by), _) => (by.rule, Ruling::DeniedInPassing),
            };
            let (policy, rule) = state.policies().locate(rule);
            let (name, policy) = (name.to_buf(), policy.name.clone());
            Some(Decision::Policy(PolicyMatch { name, policy, rule, ruling }))
        });
    }

    /// A refresh is judged as a query of the client that last used the entry. Once that pod has
    /// gone, only a name that is denied to no one stays fresh.
    pub fn for_refreshes(self: Arc<Self>) -> RefreshGate {
        Arc::new(move |name, address| {
            let (state, name) = (self.source.reader().pin(), Judged::Question(name));
            let is_outsider =
                || !state.is_among_pods(address) && state.former_pod(address).is_none();
            let verdict = match self.client(&state, address) {
                None => Verdict::Allowed,
                Some(Governed::Pod(pod, rules)) => self.apply(&rules, name, Some(pod)),
                Some(Governed::Unknown) if is_outsider() => Verdict::Allowed,
                Some(Governed::Unknown) => self.at_worst(state.policies(), name),
            };
            verdict.lets_through()
        })
    }

    pub fn gauges(&self) -> Vec<Gauge> {
        let state = self.source.reader().load();
        let counts = [(Mode::Enforce, "enforce"), (Mode::Audit, "audit")].map(|(mode, label)| {
            let count = state.policies().iter().filter(|policy| policy.mode == mode).count();
            let help = "ClusterDNSPolicies in force.";
            (Series::new("portolan_policy_objects", help, &[("mode", label)]), count as f64)
        });
        let unknown = self.unknown_lists(state.policies()).into_iter().map(|(policy, list)| {
            let help = "1 for each list that a policy names and the Corefile lacks.";
            let labels = [("policy", &*policy), ("list", &list)];
            (Series::new("portolan_policy_unknown_list", help, &labels), 1.0)
        });
        counts.into_iter().chain(unknown).collect()
    }

    /// Each policy's name, with each of its lists that the Corefile lacks.
    fn unknown_lists(&self, policies: &Policies) -> BTreeSet<(String, String)> {
        let named = policies.iter().flat_map(|policy| {
            policy.rules.iter().flat_map(|rule| &rule.lists).map(|list| (&policy.name, list))
        });
        let unknown = named.filter(|(_, list)| !self.lists.has(list));
        unknown.map(|(policy, list)| (policy.clone(), list.clone())).collect()
    }

    fn warn_of_unknown_lists(&self) {
        let (state, mut warned) = (self.source.reader().load(), lock(&self.warned));
        let policies = Arc::downgrade(state.policies());
        if warned.0.ptr_eq(&policies) {
            return;
        }
        let unknown = self.unknown_lists(state.policies());
        for (policy, list) in unknown.difference(&warned.1) {
            warn!(
                "the ClusterDNSPolicy {policy:?} names the list {list:?}, which matches nothing \
                 until `dns_policy` has a `list` of that name"
            );
        }
        *warned = Warned(policies, unknown);
    }
}

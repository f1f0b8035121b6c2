//! Finds the pod that sent a query, from what the cluster has said before and since.

use std::sync::Arc;

use portolan_records::{AddressOwner, ClientPod, Stage, State};

use crate::entry::Entry;
use crate::search::SearchPaths;

/// The kubelet dates a pod's network up to this many seconds after its first query.
const DATING_SLACK: u32 = 2;

/// A pod that came and went unseen by a query was at most this many seconds old then.
const MAX_UNSEEN_AGE: u32 = 120;

/// The cluster, as the collector sees it at one moment.
#[derive(Default)]
pub struct Surroundings {
    pub paths: SearchPaths,
    /// The states whose pods are current.
    pub pod_states: Vec<Arc<State>>,
    /// Whether pods are watched, but have not been read yet.
    pub is_loading: bool,
}

impl Surroundings {
    pub(crate) fn may_have_new_pods(&self) -> bool {
        self.is_loading || self.pod_states.iter().any(|state| state.has_starting_pods())
    }

    /// The pod that sent an entry's queries, and whether later news could not change that.
    pub(crate) fn sender<'a>(&'a self, entry: &'a Entry) -> (Option<&'a ClientPod>, bool) {
        let (client, seen) = (entry.kind.client, entry.pod.as_deref());
        // A terminating pod may have passed its address on before that was reported.
        if client.is_unspecified() || seen.is_some_and(|it| it.lifecycle().stage == Stage::Running)
        {
            return (seen, true);
        }
        let could_send = |pod: &&ClientPod| pod.lifecycle().since <= entry.first + DATING_SLACK;
        let is_young =
            |pod: &&ClientPod| pod.lifecycle().since.saturating_add(MAX_UNSEEN_AGE) >= entry.first;
        let is_other = |pod: &&ClientPod| {
            seen.is_none_or(|it| (it.namespace(), it.name()) != (pod.namespace(), pod.name()))
        };
        for state in &self.pod_states {
            let owner = state.owner_of(client);
            let current = owner.pod().filter(is_other);
            let former = state.former_pod(client).map(|pod| &**pod).filter(is_other);
            let likely = current.filter(could_send).or(former.filter(could_send).filter(is_young));
            let is_newer = |pod: &&ClientPod| {
                seen.is_none_or(|it| it.lifecycle().since <= pod.lifecycle().since)
            };
            if owner == AddressOwner::Node || current.or(likely).is_some() {
                return (likely.filter(is_newer).or(seen).or(current), true);
            }
        }
        (seen, false)
    }
}

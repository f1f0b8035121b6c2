//! The policies that govern a pod.

use std::sync::Arc;

use portolan_policy::{Policies, Selection};

use super::{ClientPod, State};
use crate::packed;

/// The API server gives every Namespace this label. A manifest's Namespace may lack it.
const NAME_LABEL: &[u8] = b"kubernetes.io/metadata.name";

impl State {
    /// Returns the cluster's policies. A change to any of them gives another `Arc`.
    #[inline]
    pub fn policies(&self) -> &Arc<Policies> {
        &self.policies
    }

    /// Returns the rules of the policies that select `pod`.
    #[inline]
    pub fn policies_of(&self, pod: &ClientPod) -> Selection<'_> {
        let name = pod.namespace.as_bytes();
        let labels = self.namespace(name).and_then(|namespace| namespace.labels.as_deref());
        let others = packed::each_label(labels.unwrap_or_default());
        let namespace =
            [(NAME_LABEL, name)].into_iter().chain(others.filter(|it| it.0 != NAME_LABEL));
        self.policies.select(namespace, packed::each_label(&pod.labels))
    }
}

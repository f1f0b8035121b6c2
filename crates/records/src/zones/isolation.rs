//! Which namespaces one client may see under `isolate`.

use std::cell::Cell;

use crate::state::same_name;
use crate::{AddressOwner, ClientPod, Newcomer, State};

/// The settings of `isolate` that apply to every client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Isolation {
    /// Namespaces see each other if this label of theirs has the same value, and that is not empty.
    pub label: Option<String>,
    /// Every client sees these namespaces.
    pub shared: Vec<String>,
}

/// The client of one question, under an [`Isolation`].
pub struct Viewer<'a> {
    isolation: &'a Isolation,
    owner: AddressOwner<'a>,
    newcomer: Option<Newcomer<'a>>,
    mattered: Cell<bool>,
}

impl<'a> Viewer<'a> {
    /// Makes the viewer at an address that `owner` has.
    #[inline]
    pub fn new(isolation: &'a Isolation, owner: AddressOwner<'a>) -> Self {
        Self { isolation, owner, newcomer: None, mattered: Cell::new(false) }
    }

    /// Makes the viewer for a client that may be a pod whose address is not reported yet.
    pub fn unreported(isolation: &'a Isolation, newcomer: Newcomer<'a>) -> Self {
        Self { newcomer: Some(newcomer), ..Self::new(isolation, AddressOwner::Unknown) }
    }

    pub fn owner(&self) -> &AddressOwner<'a> {
        &self.owner
    }

    pub fn isolation(&self) -> &Isolation {
        self.isolation
    }

    /// Returns whether the question touched a namespace that is not shared, existing or not.
    pub fn identity_mattered(&self) -> bool {
        self.mattered.get()
    }

    #[inline]
    pub(super) fn sees(&self, state: &State, namespace: &[u8]) -> bool {
        let home = self.owner.pod().map(|pod| pod.namespace().as_bytes());
        let shared = self.isolation.shared.iter().map(String::as_bytes);
        if home.into_iter().chain(shared).any(|seen| same_name(seen, namespace)) {
            return true;
        }
        self.mattered.set(true);
        let sees = |pod: &ClientPod| self.groups(state, pod.namespace().as_bytes(), namespace);
        let Some(newcomer) = self.newcomer else { return self.owner.pod().is_some_and(sees) };
        // A forged annotation gains nothing: it shows only the names of its writer's own namespace.
        let mut candidates = newcomer.candidates().peekable();
        newcomer.claimants().any(sees) || (candidates.peek().is_some() && candidates.all(sees))
    }

    /// Whether two namespaces are the same, or belong to the same tenant.
    fn groups(&self, state: &State, home: &[u8], other: &[u8]) -> bool {
        let in_group = |label: &String| {
            let group = state.namespace_label(home, label).filter(|value| !value.is_empty());
            group.is_some() && group == state.namespace_label(other, label)
        };
        same_name(home, other) || self.isolation.label.as_ref().is_some_and(in_group)
    }
}

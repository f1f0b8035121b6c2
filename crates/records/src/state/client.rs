//! From a client's address to its pod.

use std::net::IpAddr;
use std::sync::Arc;

use portolan_wire::Name;

use super::State;
use crate::{Lifecycle, Search, Stage, packed};

/// A pod, as the source of a query.
#[derive(Debug, PartialEq, Eq)]
pub struct ClientPod {
    pub(crate) namespace: Arc<String>,
    /// Its own name, and then its controller as `KIND/NAME`, in one allocation.
    pub(crate) names: Box<str>,
    pub(crate) name_len: u32,
    pub(crate) host_network: bool,
    pub(crate) labels: Box<[u8]>,
    pub(crate) search: Search,
    pub(crate) lifecycle: Lifecycle,
}

impl ClientPod {
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn name(&self) -> &str {
        &self.names[..self.name_len as usize]
    }

    /// Returns the kind and the name of its workload, which is the pod itself if it has no owner.
    pub fn workload(&self) -> (&str, &str) {
        self.names[self.name_len as usize..].split_once('/').unwrap_or(("Pod", self.name()))
    }

    /// Returns how far the pod has come, and since when it has had its network.
    pub fn lifecycle(&self) -> Lifecycle {
        self.lifecycle
    }

    /// Returns how the pod's resolver searches, if its spec settles that.
    pub fn search(&self) -> Option<&Search> {
        Some(&self.search).filter(|search| search.is_settled)
    }

    /// Returns the search domains in the pod's spec, however its resolver uses them.
    #[inline]
    pub fn own_domains(&self) -> impl Iterator<Item = Name<'_>> + Clone {
        self.search.domains()
    }

    /// Returns the value of one of the pod's labels, if the store keeps them.
    pub fn label(&self, key: &str) -> Option<&str> {
        str::from_utf8(packed::label(&self.labels, key)?).ok()
    }

    /// Returns when the kubelet kills the pod, in seconds since 1970, if it is terminating.
    #[inline]
    pub(crate) fn deadline(&self) -> Option<u32> {
        match self.lifecycle.stage {
            Stage::Terminating(deadline) => Some(deadline),
            Stage::Starting(_) | Stage::Running | Stage::Stopped => None,
        }
    }

    /// Whether this terminating pod has certainly released an address that `other` has too.
    fn yields_to(&self, other: &Self) -> bool {
        let rank = |pod: &Self| (pod.lifecycle.since, pod.deadline().is_none());
        rank(other) > rank(self)
    }
}

/// Whose an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressOwner<'a> {
    /// This pod has it, and no other.
    Pod(&'a ClientPod),
    /// It is a node's, so any process there may have sent from it.
    Node,
    /// Several pods claim it.
    Contested,
    /// No pod is known to have it.
    Unknown,
}

impl<'a> AddressOwner<'a> {
    /// Returns the pod, if the address identifies one.
    pub fn pod(self) -> Option<&'a ClientPod> {
        match self {
            Self::Pod(pod) => Some(pod),
            Self::Node | Self::Contested | Self::Unknown => None,
        }
    }

    /// Returns whether later changes from the cluster are unlikely to alter this.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Pod(_) | Self::Node)
    }
}

impl State {
    /// Returns whose `address` is. Every address is unknown unless the store keeps clients.
    #[inline]
    pub fn owner_of(&self, address: IpAddr) -> AddressOwner<'_> {
        self.living_owner_of(address, |_| false)
    }

    /// Works like [`Self::owner_of`], but leaves out terminating pods whose deadline `has_passed`.
    #[inline]
    pub fn living_owner_of(
        &self,
        address: IpAddr,
        has_passed: impl Fn(u32) -> bool,
    ) -> AddressOwner<'_> {
        let mut owner = AddressOwner::Unknown;
        let is_alive = |pod: &&Arc<ClientPod>| !pod.deadline().is_some_and(&has_passed);
        let holders = || self.clients.get(address.to_canonical()).filter(is_alive);
        for pod in holders() {
            owner = match owner {
                _ if pod.deadline().is_some() && holders().any(|new| pod.yields_to(new)) => owner,
                _ if pod.host_network => return AddressOwner::Node,
                AddressOwner::Unknown => AddressOwner::Pod(pod),
                AddressOwner::Pod(first) if std::ptr::eq(first, &**pod) => owner,
                _ => AddressOwner::Contested,
            };
        }
        owner
    }

    /// Returns each pod whose status has `address` as its own, even a pod that should have ended.
    pub fn holders_of(&self, address: IpAddr) -> impl Iterator<Item = &ClientPod> {
        self.clients.get(address.to_canonical()).map(|pod| &**pod).filter(|pod| !pod.host_network)
    }

    /// Returns `pod`, which has `address`, in a form that outlives this state.
    #[inline]
    pub fn share_pod(&self, address: IpAddr, pod: &ClientPod) -> Option<&Arc<ClientPod>> {
        self.clients.get(address.to_canonical()).find(|held| std::ptr::eq(&***held, pod))
    }

    /// Returns the last pod that gave `address` up, if that was lately.
    pub fn former_pod(&self, address: IpAddr) -> Option<&Arc<ClientPod>> {
        self.former.get(address.to_canonical()).next()
    }

    /// Returns the value of one of a namespace's labels.
    pub(crate) fn namespace_label(&self, namespace: &[u8], key: &str) -> Option<&[u8]> {
        packed::label(self.namespace(namespace)?.labels.as_deref()?, key)
    }
}

//! Where a pod runs, and whether its addresses can be trusted to be its own.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU32;

/// Stands for a node's name, in less room. Two nodes rarely get the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(pub NonZeroU32);

impl NodeId {
    pub fn of(name: &str) -> Self {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
        Self(NonZeroU32::new(hash as u32).unwrap_or(NonZeroU32::MIN))
    }
}

/// Where a pod runs, and how far it has come. Times are seconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lifecycle {
    /// The pod is scheduled on this node.
    pub node: Option<NodeId>,
    /// The pod got its network at this time, or else was created.
    pub since: u32,
    /// The pod has come this far.
    pub stage: Stage,
}

/// A pod's stage says whether it may be sending from the addresses in its status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// It is scheduled, and may be running at an address that the kubelet has not reported.
    Starting(ReportDelay),
    /// It has its addresses.
    #[default]
    Running,
    /// It is being deleted, and the kubelet kills it at this time.
    Terminating(u32),
    /// It is being deleted and runs no more, so its addresses are free.
    Stopped,
}

/// The kubelet reports a pod's address once it has started all the containers that it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportDelay {
    /// One container starts, and the report follows.
    Brief,
    /// One container may run while the next one's image is pulled.
    NextImage,
    /// The report waits for a `postStart` hook, which may itself wait for a name.
    Hook,
}

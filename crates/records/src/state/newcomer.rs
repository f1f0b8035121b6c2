//! What the cluster says of an address that no pod's status has.

use std::net::IpAddr;
use std::sync::Arc;

use super::address_map::AddressMap;
use super::{ClientPod, State};
use crate::trie::Trie;
use crate::{NodeId, ReportDelay, Stage};

/// The most starting pods that are examined for one address. No node runs this many.
const MAX_EXAMINED: usize = 1024;

/// The most running pods that are examined for a sign that a node has had pods before.
const MAX_SCANNED: usize = 8192;

/// The pods that may be running at an address which is not reported yet.
#[derive(Clone, Default)]
pub(crate) struct StartingPods {
    by_node: Trie<4, Arc<ClientPod>>,
    /// By the addresses in their annotations.
    by_claim: AddressMap<Arc<ClientPod>>,
    /// How many of them may go unreported for long.
    slow: usize,
    /// False if some pods are left out, which then stay unreported for good.
    pub is_complete: bool,
}

impl StartingPods {
    pub fn insert(&mut self, pod: &Arc<ClientPod>, claims: impl Iterator<Item = IpAddr>) {
        self.by_node.insert(node_key(pod.lifecycle.node), pod.clone());
        claims.for_each(|address| self.by_claim.insert(address, pod.clone()));
        self.slow += usize::from(pod.is_slow());
    }

    pub fn remove(&mut self, pod: &Arc<ClientPod>, claims: impl Iterator<Item = IpAddr>) {
        self.by_node.replace(node_key(pod.lifecycle.node), |old| old == pod, None);
        claims.for_each(|address| self.by_claim.remove(address, pod));
        self.slow -= usize::from(pod.is_slow());
    }

    /// Those of one node, or of all nodes. `None` if there are too many.
    fn on(&self, node: Option<NodeId>) -> Option<Vec<&ClientPod>> {
        let (mut pods, nibbles) = (Vec::new(), if node.is_some() { 8 } else { 0 });
        let has_too_many = self.by_node.any_within(&node_key(node), nibbles, &mut |(_, pod)| {
            pods.extend(pod.lifecycle.node.filter(|_| !pod.host_network).map(|_| &**pod));
            pods.len() > MAX_EXAMINED
        });
        (!has_too_many).then_some(pods)
    }
}

fn node_key(node: Option<NodeId>) -> [u8; 4] {
    node.map_or(0, |node| node.0.get()).to_be_bytes()
}

impl ClientPod {
    fn is_slow(&self) -> bool {
        matches!(self.lifecycle.stage, Stage::Starting(ReportDelay::NextImage | ReportDelay::Hook))
    }
}

/// A client whose address no pod's status has.
#[derive(Clone, Copy)]
pub struct Newcomer<'a> {
    state: &'a State,
    address: IpAddr,
    /// The starting pods of the node whose range holds the address, if that node is known.
    on_node: Option<&'a [([u8; 4], Arc<ClientPod>)]>,
    is_overdue: bool,
}

impl State {
    /// Returns whether any pod is scheduled whose address is yet to be reported.
    pub fn has_starting_pods(&self) -> bool {
        self.starting.by_node.any_within(&[0; 4], 0, &mut |_| true)
    }

    /// Returns what is known of the client at `address`, which should have no owner.
    pub fn newcomer(&self, address: IpAddr) -> Newcomer<'_> {
        let address = address.to_canonical();
        // Ranges are a guess, which a pod of another node overrules by claiming the address.
        let claimants = || self.starting.by_claim.get(address).take(MAX_EXAMINED);
        let is_undisputed =
            |&node: &NodeId| claimants().all(|pod| pod.lifecycle.node == Some(node));
        let node = self.node_of(address).filter(is_undisputed);
        let on_node = node.map(|node| self.starting.by_node.get(node_key(Some(node))));
        let on_node = on_node.filter(|pods| pods.len() <= MAX_EXAMINED);
        Newcomer { state: self, address, on_node, is_overdue: false }
    }
}

impl<'a> Newcomer<'a> {
    /// Notes that the client has been asking for so long that a pod with a brief delay would have
    /// been reported.
    pub fn overdue(self) -> Self {
        Self { is_overdue: true, ..self }
    }

    /// Ignores the node's range, for a server that knows only one node's pods and cannot tell where
    /// it ends.
    pub fn without_range(self) -> Self {
        Self { on_node: None, ..self }
    }

    /// Rules out pods that started after `time`, in seconds since 1970, when the client was already
    /// asking.
    pub fn present_at(self, time: u64) -> Self {
        let is_possible = self.candidates().any(|pod| u64::from(pod.lifecycle.since) <= time);
        Self { on_node: self.on_node.filter(|_| is_possible), ..self }
    }

    /// Returns a number that changes each time a pod gives the address up, if one lately has.
    pub fn release(self) -> Option<u32> {
        let mut holders = self.state.clients.get(self.address);
        // A pod that was killed while its object stays has given the address up too.
        let latest =
            holders.try_fold(None, |latest, pod| Some(latest.max(Some(pod.deadline()?))))?;
        latest.or_else(|| self.state.released.get(self.address).next().copied())
    }

    /// Returns when the latest starting pod of the address's node came, or 0.
    pub fn latest_start(self) -> u32 {
        self.on_node().map(|pod| pod.lifecycle.since).max().unwrap_or(0)
    }

    /// Returns whether the client may be a pod that will go unreported for long.
    pub fn may_be_slow(self) -> bool {
        let starting = &self.state.starting;
        let is_slow = |_| self.on_node().any(ClientPod::is_slow);
        !starting.is_complete || self.on_node.map_or(starting.slow > 0, is_slow)
    }

    /// Returns the pods that the client may be: the starting pods of its node.
    ///
    /// There are none unless one has a `postStart` hook, since any other pod is reported without
    /// needing DNS.
    pub fn candidates(self) -> impl Iterator<Item = &'a ClientPod> {
        let has_hook =
            self.on_node().any(|pod| pod.lifecycle.stage == Stage::Starting(ReportDelay::Hook));
        self.on_node().filter(move |pod| has_hook && (!self.is_overdue || pod.is_slow()))
    }

    /// Returns the starting pods whose annotations have the address. A tenant can write those.
    pub fn claimants(self) -> impl Iterator<Item = &'a ClientPod> {
        let claimants = self.state.starting.by_claim.get(self.address).take(MAX_EXAMINED);
        let mut claimants = claimants.map(|pod| &**pod).peekable();
        let is_credible = claimants.peek().is_some() && self.state.is_among_pods(self.address);
        claimants.take_while(move |_| is_credible)
    }

    /// Returns every starting pod that the client could be, or `None` if there are too many.
    ///
    /// They are those of the address's node, or of all nodes if ranges do not show which that is.
    /// Pods that came after `latest`, in seconds since 1970, are left out. Annotations do not
    /// count, or a tenant could put any client under its own policies.
    pub fn possible_pods(self, latest: u64) -> Option<Vec<&'a ClientPod>> {
        let mut pods = self.state.starting.on(self.state.node_of(self.address))?;
        pods.retain(|pod| {
            u64::from(pod.lifecycle.since) <= latest && (!self.is_overdue || pod.is_slow())
        });
        Some(pods)
    }

    /// Returns whether a starting pod that `matters` may have the address though no range shows it.
    /// Such a pod claims the address, or is the first of a node that may be in a new network.
    pub fn may_be_stray(self, matters: impl Fn(&ClientPod) -> bool) -> bool {
        let Self { state, address, .. } = self;
        if state.is_among_pods(address) {
            return state.may_be_a_pods(address) && self.claimants().any(matters);
        }
        let Some(pods) = state.starting.on(None) else { return true };
        let mut nodes = Vec::from_iter(
            pods.into_iter().filter(|pod| matters(pod)).map(|pod| node_key(pod.lifecycle.node)),
        );
        nodes.sort_unstable();
        nodes.dedup();
        let mut examined = 0;
        if !nodes.is_empty() {
            state.clients.any_within(address, 0, |_, pod| {
                if let Ok(at) = nodes.binary_search(&node_key(pod.lifecycle.node))
                    && !pod.host_network
                {
                    nodes.remove(at);
                }
                examined += 1;
                nodes.is_empty() || examined == MAX_SCANNED
            });
        }
        !nodes.is_empty()
    }

    fn on_node(self) -> impl Iterator<Item = &'a ClientPod> {
        self.on_node.unwrap_or_default().iter().map(|entry| &*entry.1)
    }
}

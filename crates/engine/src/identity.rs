//! Which pod asks, and what `isolate` lets it see.

mod arrivals;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use ipnet::IpNet;
use portolan_cluster::{Currency, Progress};
use portolan_corefile::config::Isolate;
use portolan_records::{AddressOwner, ClientPod, Isolation, Newcomer, State, StateReader, Viewer};

pub(crate) use self::arrivals::{Arrivals, PendingPod};
use self::arrivals::{Evidence, LINGER, RENEWABLE, WAIT};
use crate::source::{PinnedCluster, SourceId};

/// After this long, even a busy kubelet has reported a pod that has no hook or image pull to wait
/// for.
const OVERDUE: Duration = Duration::from_secs(30);

/// The longest that a dead connection to the API server goes unnoticed.
const UNNOTICED: Duration = Duration::from_secs(24);

/// The pods of a configuration's clusters, as one batch sees them. The default has none.
#[derive(Clone, Copy, Default)]
pub struct Pods<'a>(pub(crate) &'a [PinnedCluster]);

impl<'a> Pods<'a> {
    /// The pod that has `address` to itself, if the Corefile makes the server identify pods.
    pub fn at(self, address: IpAddr) -> Option<&'a ClientPod> {
        self.0.iter().find_map(|cluster| cluster.owner_of(address).pod())
    }

    /// The same pod, in a form that outlives the batch.
    #[inline]
    pub fn shared_at(self, address: IpAddr) -> Option<&'a Arc<ClientPod>> {
        let shared =
            |it: &'a PinnedCluster| it.state.share_pod(address, it.owner_of(address).pod()?);
        self.0.iter().find_map(shared)
    }
}

/// Traces addresses to the pods of one block's cluster.
#[derive(Clone)]
pub(crate) struct Identifier {
    pub source: SourceId,
    /// `None` if the state never changes, so that there is nothing to wait for.
    pub live: Option<StateReader>,
    /// Present if only this node's pods are known.
    pub node: Option<String>,
    pub arrivals: Arc<Arrivals>,
}

impl Identifier {
    #[inline]
    pub fn owner_of<'a>(&self, pods: Pods<'a>, address: IpAddr) -> AddressOwner<'a> {
        pods.0[self.source.0].owner_of(address)
    }

    /// The wait that is due, for an answer that depends on who has `address`.
    pub fn wait_for(&self, pods: Pods<'_>, address: IpAddr, now: Instant) -> Option<PendingPod> {
        let (reader, client) = self.live.as_ref().zip(self.newcomer(pods, address))?;
        let evidence = Evidence::new(client, pods.0[self.source.0].is_current);
        self.arrivals.admit(reader, address, evidence, now)
    }

    /// The client at `address`, if it has had its wait and no status has the address yet.
    pub fn unreported<'a>(
        &self,
        pods: Pods<'a>,
        address: IpAddr,
        now: Instant,
    ) -> Option<Newcomer<'a>> {
        // With the watch cut off, the client may be a pod that was scheduled since.
        let cluster = &pods.0[self.source.0];
        let is_unknown =
            cluster.is_current && cluster.state.owner_of(address) == AddressOwner::Unknown;
        let client = is_unknown.then(|| self.newcomer(pods, address))??;
        let client = if self.node.is_some() { client.without_range() } else { client };
        client.candidates().chain(client.claimants()).next()?;
        let age = self.arrivals.age(address, client, now);
        let mut client = if age >= OVERDUE { client.overdue() } else { client };
        // A node's tunnel address lies in its range too, but has been asking since long before.
        if let Some(time) = first_asked(age) {
            client = client.present_at(time);
        }
        (age >= WAIT).then_some(client)
    }

    /// Every pod that the client at `address` could be, when no one pod is known to have it.
    /// `None` if it could be a pod that this server has not heard of.
    pub fn possible_pods<'a>(
        &self,
        pods: Pods<'a>,
        address: IpAddr,
        now: Instant,
    ) -> Option<Vec<&'a ClientPod>> {
        let PinnedCluster { state, progress, currency, .. } = &pods.0[self.source.0];
        let mut possible = Vec::from_iter(state.holders_of(address));
        let client = state.newcomer(address);
        let age = self.arrivals.age(address, client, now);
        // Otherwise a tenant could shed its policies by deleting a pod with no grace period.
        let departed = state.former_pod(address).filter(|_| age < RENEWABLE).map(|pod| &**pod);
        if !state.may_be_a_pods(address) {
            possible.extend(departed);
            return Some(possible);
        }
        let has_heard = match *currency {
            _ if *progress != Progress::Synced || self.node.is_some() => false,
            Currency::Current => true,
            Currency::CutOff(since) => age > now.saturating_duration_since(since) + UNNOTICED,
            Currency::Loading => false,
        };
        if !has_heard {
            return Some(possible).filter(|holders| !holders.is_empty());
        }
        let client = if age >= OVERDUE { client.overdue() } else { client };
        possible.extend(client.possible_pods(first_asked(age).unwrap_or(u64::MAX))?);
        // A slow pod that has taken the address over is not held back for long.
        let departed = departed.filter(|_| age < LINGER || possible.is_empty());
        possible.extend(departed);
        Some(possible)
    }

    /// What `read` gives for the pod at `address`. If several pods may be there, all must give the
    /// same.
    pub fn read_pod<'a>(
        &self,
        pods: Pods<'a>,
        address: IpAddr,
        now: Instant,
        read: impl Fn(&'a ClientPod) -> Option<&'a str>,
    ) -> Option<&'a str> {
        if let Some(pod) = self.owner_of(pods, address).pod() {
            return read(pod);
        }
        // An annotation is not enough here, since a tenant could put another client in its view.
        let mut values = self.unreported(pods, address, now)?.candidates().map(read);
        let first = values.next()?;
        first.filter(|_| values.all(|value| value == first))
    }

    /// `None` if the address's owner is settled, or the cluster is not synced.
    #[inline]
    fn newcomer<'a>(&self, pods: Pods<'a>, address: IpAddr) -> Option<Newcomer<'a>> {
        let cluster = &pods.0[self.source.0];
        let is_open =
            cluster.progress == Progress::Synced && !cluster.owner_of(address).is_settled();
        is_open.then(|| cluster.state.newcomer(address))
    }
}

/// A time, in seconds since 1970, by which a client of this age was certainly asking. It is `None`
/// while its address may still have changed hands.
fn first_asked(age: Duration) -> Option<u64> {
    let excess = age.checked_sub(RENEWABLE)?;
    Some(UNIX_EPOCH.elapsed().ok()?.saturating_sub(excess).as_secs())
}

/// Whether a client in one of the networks of `trust` is at `address`, and is no pod.
#[inline]
fn is_trusted(networks: &[IpNet], state: &State, address: IpAddr) -> bool {
    // A killed pod's address is likely to be the next pod's, so it is not trusted either.
    networks.iter().any(|network| network.contains(&address))
        && matches!(state.owner_of(address), AddressOwner::Node | AddressOwner::Unknown)
}

/// One `isolate` option, with its cluster.
pub(crate) struct Isolator {
    isolation: Isolation,
    trusted: Vec<IpNet>,
    pub identifier: Identifier,
}

impl Isolator {
    pub fn new(directive: &Isolate, identifier: Identifier) -> Self {
        let isolation =
            Isolation { label: directive.label.clone(), shared: directive.shared.clone() };
        Self { isolation, trusted: directive.trusted.clone(), identifier }
    }

    /// `None` if the client sees everything.
    #[inline]
    pub fn viewer<'a>(
        &'a self,
        pods: Pods<'a>,
        address: IpAddr,
        now: Instant,
    ) -> Option<Viewer<'a>> {
        // The state is read directly, so that even a snapshot can deny trust.
        if is_trusted(&self.trusted, &pods.0[self.identifier.source.0].state, address) {
            return None;
        }
        let owner = self.identifier.owner_of(pods, address);
        let unreported =
            (!owner.is_settled()).then(|| self.identifier.unreported(pods, address, now));
        Some(match unreported.flatten() {
            Some(client) => Viewer::unreported(&self.isolation, client),
            None => Viewer::new(&self.isolation, owner),
        })
    }
}

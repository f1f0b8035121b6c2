//! What is measured, and what Portolan must reach.

use Against::{Itself, Peers};

use super::bound::Bound::{self, AtLeast, AtMost, OneIn};
use super::node_servers::Setup;
use super::servers::Kind::{self, CoreDns, CoreDnsUncached, Echo};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measure {
    pub title: &'static str,
    pub unit: &'static str,
}

pub const fn measure(title: &'static str, unit: &'static str) -> Measure {
    Measure { title, unit }
}

const RATE: &str = "per CPU-second";

pub const ANSWERS: Measure = measure("Cluster answers", RATE);
pub const ZONE: Measure = measure("Answers from a zone of 100,000 names", RATE);
pub const CACHED: Measure = measure("Cached outside names", RATE);
pub const WITHOUT_POLICIES: Measure = measure("Cached names, without `dns_policy`", RATE);
pub const WITH_POLICIES: Measure = measure("Cached names, 1,000 policies and the list", RATE);
pub const LIST_LOAD: Measure = measure("List of 2,000,000 names: CPU to load", "ms");
pub const LIST_MEMORY: Measure = measure("List of 2,000,000 names: memory", "MB");
pub const LIST_PEAK: Measure = measure("List of 2,000,000 names: the server's peak", "MB");
pub const MISSES: Measure = measure("Cache misses", RATE);
pub const TCP: Measure = measure("Pipelined TCP", RATE);
pub const P50: Measure = measure("p50 latency", "µs");
pub const P99: Measure = measure("p99 latency", "µs");
pub const MEMORY: Measure = measure("Peak memory", "MiB");
pub const SYNC: Measure = measure("Time to first sync", "ms");
pub const SYNC_API: Measure = measure("The API server's CPU for it", "ms");
pub const WRITE_TRIO: Measure = measure("Write to answer, Service of 3 pods", "ms");
pub const WRITE_CROWD: Measure = measure("Write to answer, largest Service", "ms");
pub const POD_TRIO: Measure = measure("Pod names, Service of 3 pods", RATE);
pub const POD_CROWD: Measure = measure("Pod names, largest Service", RATE);
pub const QUIET: Measure = measure("Answers between changes", RATE);
pub const CHURN: Measure = measure("Answers during 100 changes a second", RATE);
pub const UNRECORDED: Measure = measure("Answers with no record of uses", RATE);
pub const RECORDED: Measure = measure("Answers with the record of uses", RATE);
pub const FEW_UNRECORDED: Measure = measure("Answers for three Services, with no record", RATE);
pub const FEW_RECORDED: Measure = measure("Answers for three Services, with the record", RATE);
pub const IDLE: Measure = measure("Idle CPU", "ms per minute");
pub const TWO_PROCESSES: Measure = measure("Answers from two processes", RATE);
pub const TWO_WORKERS: Measure = measure("Answers from two workers", RATE);

/// From the generated feed: for the cluster, and for ten times the cluster.
pub const FEED_MEMORY: [Measure; 2] =
    [measure("Feed: peak memory", "MiB"), measure("Tenfold feed: peak memory", "MiB")];
pub const FEED_SYNC: [Measure; 2] =
    [measure("Feed: first sync", "ms"), measure("Tenfold feed: first sync", "ms")];
pub const FEED_CHANGE: [Measure; 2] =
    [measure("Feed: CPU for a change", "µs"), measure("Tenfold feed: CPU for a change", "µs")];

/// What is measured of a pod's lookups of one name.
#[derive(Clone, Copy)]
pub struct LookupMeasures {
    pub packets: Measure,
    pub packets_off_node: Measure,
    pub conntrack: Measure,
    /// The servers' CPU, p50 and p99.
    pub idle: [Measure; 3],
    pub busy: [Measure; 3],
}

macro_rules! lookup_measures {
    ($name:literal) => {
        LookupMeasures {
            packets: measure(concat!($name, ": the pod's packets"), "per lookup"),
            packets_off_node: measure(concat!($name, ": packets off the node"), "per lookup"),
            conntrack: measure(concat!($name, ": conntrack entries"), "per lookup"),
            idle: lookup_measures!(times $name, ""),
            busy: lookup_measures!(times $name, ", busy node"),
        }
    };
    (times $name:literal, $node:literal) => {
        [
            measure(concat!($name, $node, ": servers' CPU"), "µs per lookup"),
            measure(concat!($name, $node, ": p50"), "µs"),
            measure(concat!($name, $node, ": p99"), "µs"),
        ]
    };
}

pub const OUTSIDE: LookupMeasures = lookup_measures!("Outside name");
pub const OTHER_SERVICE: LookupMeasures = lookup_measures!("Service");
pub const NEW_SERVICE: Measure = measure("New Service, after a denial", "ms");
pub const NODE_MEMORY: Measure = measure("Peak memory on the node", "MB");

/// Each is a set-up's figure, divided by that of another if one is named.
pub const LOOKUP_TARGETS: &[(Measure, Setup, Option<Setup>, Bound)] = &[
    (OUTSIDE.idle[1], Setup::OnNode, Some(Setup::CoreDns), OneIn(6.0)),
    (OUTSIDE.busy[2], Setup::OnNode, Some(Setup::NodeLocal), OneIn(3.0)),
    (OTHER_SERVICE.busy[2], Setup::OnNode, Some(Setup::NodeLocal), OneIn(3.0)),
    // This means "no difference", with room for noise.
    (NEW_SERVICE, Setup::OnNode, Some(Setup::Central), AtMost(1.1)),
    (NODE_MEMORY, Setup::OnNode, None, AtMost(35.0)),
    (NODE_MEMORY, Setup::PlainCache, Some(Setup::NodeLocal), AtMost(1.0)),
];

#[derive(Clone, Copy)]
pub enum Against {
    /// The highest figure among these.
    Peers(&'static [Kind]),
    Itself(Measure),
}

pub const TARGETS: &[(Measure, Against, Bound)] = &[
    (ANSWERS, Peers(&[Echo]), AtLeast(0.85)),
    (WITH_POLICIES, Itself(WITHOUT_POLICIES), AtLeast(0.85)),
    (MISSES, Peers(&[CoreDns]), AtLeast(4.0)),
    (TCP, Peers(&[CoreDns]), AtLeast(8.0)),
    (P99, Peers(&[CoreDns]), OneIn(3.0)),
    (MEMORY, Peers(&[CoreDnsUncached]), OneIn(10.0)),
    (SYNC, Peers(&[CoreDns]), AtMost(1.0)),
    (SYNC_API, Peers(&[CoreDns]), AtMost(1.0)),
    (POD_CROWD, Itself(POD_TRIO), AtLeast(0.85)),
    (CHURN, Itself(QUIET), AtLeast(0.9)),
    (RECORDED, Itself(UNRECORDED), AtLeast(0.95)),
    (FEW_RECORDED, Itself(FEW_UNRECORDED), AtLeast(0.95)),
    (IDLE, Peers(&[CoreDns]), AtMost(1.0)),
    (FEED_MEMORY[1], Itself(FEED_MEMORY[0]), AtMost(10.0)),
    // This means "no difference", with room for noise.
    (TWO_WORKERS, Itself(TWO_PROCESSES), AtLeast(0.95)),
];

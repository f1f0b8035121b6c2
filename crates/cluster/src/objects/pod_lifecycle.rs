//! The fields of a pod that say whether the addresses in its status are current, or still to be
//! reported.

use portolan_records::{Lifecycle, NodeId, ReportDelay, Stage};
use prost::Message;

use super::container::{Container, Present};
use super::fields::{Timestamp, fields};
use super::{Metadata, PodSpec, PodStatus, Time};

/// The condition that holds while a pod has its sandbox, and so its network.
const HAS_NETWORK: &str = "PodReadyToStartContainers";

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ContainerStatus {
    #[prost(message, optional, tag = "2")]
    state: Option<ContainerState>,
}

#[derive(Clone, PartialEq, Message)]
struct ContainerState {
    #[prost(message, optional, tag = "3")]
    terminated: Option<Present>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PodCondition {
    #[prost(string, optional, tag = "1")]
    r#type: Option<String>,
    #[prost(string, optional, tag = "2")]
    status: Option<String>,
    #[prost(message, optional, tag = "4")]
    changed: Option<Time>,
}

fields!(ContainerStatus, "a container's status", { "state" => state });
fields!(ContainerState, "a container's state", { "terminated" => terminated });
fields!(PodCondition, "a Pod's condition", {
    "type" => r#type,
    "status" => status,
    "lastTransitionTime" => changed as Timestamp,
});

/// `has_address` says whether the status has one.
pub(super) fn lifecycle(
    metadata: &Metadata,
    spec: &PodSpec,
    status: &PodStatus,
    has_address: bool,
) -> Lifecycle {
    let network = status.conditions.iter().find(|condition| condition.r#type() == HAS_NETWORK);
    // The kubelet leaves the old address in the status of a pod that has lost its sandbox.
    let lost_network = network.is_some_and(|condition| condition.status() == "False");
    let all = [&status.containers, &status.init_containers, &status.ephemeral_containers];
    // A container that is reported as waiting may be running its `postStart` hook.
    let has_ended =
        |one: &ContainerStatus| one.state.as_ref().is_some_and(|it| it.terminated.is_some());
    let have_ended = !status.containers.is_empty() && all.into_iter().flatten().all(has_ended);
    let stage = match metadata.deleted {
        _ if !has_address => Stage::Starting(report_delay(spec)),
        Some(_) if lost_network || have_ended => Stage::Stopped,
        Some(deadline) => Stage::Terminating(seconds(deadline)),
        None if lost_network && !spec.host_network() => Stage::Starting(report_delay(spec)),
        None => Stage::Running,
    };
    let since = network.and_then(|condition| condition.changed).or(metadata.created);
    let node = Some(spec.node_name()).filter(|name| !name.is_empty()).map(NodeId::of);
    Lifecycle { node, since: since.map_or(0, seconds), stage }
}

/// The kubelet starts one init container, or else every other container, before it reports.
fn report_delay(spec: &PodSpec) -> ReportDelay {
    let first = spec.init_containers.get(..1).unwrap_or(&spec.containers);
    let has_hook =
        |one: &Container| one.lifecycle.as_ref().is_some_and(|it| it.post_start.is_some());
    match first {
        _ if first.iter().any(has_hook) => ReportDelay::Hook,
        [_, _, ..] => ReportDelay::NextImage,
        _ => ReportDelay::Brief,
    }
}

fn seconds(time: Time) -> u32 {
    time.seconds.clamp(0, u32::MAX.into()) as u32
}

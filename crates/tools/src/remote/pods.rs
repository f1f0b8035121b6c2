//! The fields of a pod that commands need.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::Result;
use kube::api::ListParams;
use kube::core::Request;
use portolan_admin::top;
use portolan_admin::uses::Workload;
use portolan_records::Controller;
use serde::Deserialize;

use super::deadline::in_time;
use crate::objects::{plainly, seconds};

/// How many requests to the API server may be in flight.
pub const AT_ONCE: usize = 8;

/// A pod that has ended keeps its address in its status, though another may have it by now.
pub const NOT_ENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
struct Status {
    #[serde(default, rename = "podIPs")]
    addresses: Vec<Address>,
    #[serde(rename = "startTime")]
    start_time: Option<String>,
}

#[derive(Deserialize)]
struct Address {
    ip: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    creation_timestamp: String,
    labels: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnerReference {
    kind: String,
    name: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    host_network: bool,
    node_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    image: String,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Pod>,
}

/// Lists pods from the API server's cache, which is cheaper for it than reading etcd.
pub async fn list(
    client: &kube::Client,
    namespace: Option<&str>,
    wanted: ListParams,
) -> Result<Vec<Pod>> {
    let request = Request::new(collection(namespace)).list(&wanted.match_any())?;
    let listed = async { client.request::<List>(request).await.map_err(plainly) };
    Ok(in_time(listed).await?.items)
}

/// Finds pods by their first address only, as the API server has no other field to select by.
pub async fn with_address(client: &kube::Client, address: IpAddr) -> Result<Vec<Pod>> {
    let fields = format!("status.podIP={address},{NOT_ENDED}");
    list(client, None, ListParams::default().fields(&fields)).await
}

/// The path of a namespace's pods, or of all.
pub fn collection(namespace: Option<&str>) -> String {
    let scope = namespace.map_or(String::new(), |namespace| format!("/namespaces/{namespace}"));
    format!("/api/v1{scope}/pods")
}

impl Pod {
    /// When its node took it on, in seconds since 1970. It had no address before then.
    pub fn started(&self) -> Option<u64> {
        seconds(self.status.start_time.as_ref().unwrap_or(&self.metadata.creation_timestamp))
    }

    /// Its workload, by the rule that the servers use.
    pub fn workload(&self) -> Workload {
        let Metadata { namespace, name, labels, owner_references, .. } = &self.metadata;
        let hash = labels.get("pod-template-hash").map(String::as_str);
        let created = seconds(&self.metadata.creation_timestamp).and_then(|it| it.try_into().ok());
        let controller = owner_references.iter().find(|owner| owner.controller);
        match controller.and_then(|it| Controller::of(&it.kind, &it.name, hash, created)) {
            Some(owner) => Workload::new(namespace, &owner.kind, &owner.name),
            None => Workload::new(namespace, "Pod", name),
        }
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn is_on_host_network(&self) -> bool {
        self.spec.host_network
    }

    pub fn node(&self) -> &str {
        &self.spec.node_name
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.status.addresses.iter().filter_map(|address| address.ip.parse().ok())
    }

    /// Guesses from the pod's spec. A registry mirror may rename the image, so `false` is no proof.
    pub fn looks_like_portolan(&self) -> bool {
        let mut containers = self.spec.containers.iter();
        containers.any(|one| one.image.contains("portolan") || one.name.starts_with("portolan"))
    }

    /// What the server was given as `--top`, or else in its environment.
    pub fn top_setting(&self) -> Option<&str> {
        let containers = || self.spec.containers.iter();
        let mut words = containers().flat_map(|one| one.command.iter().chain(&one.args));
        let flag = words.find(|word| *word == "--top" || word.starts_with("--top="));
        let given =
            flag.and_then(|flag| flag.strip_prefix("--top=").or(words.next().map(|w| &**w)));
        let variable = containers().flat_map(|one| &one.env).find(|one| one.name == top::VARIABLE);
        given.or_else(|| variable?.value.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_flag_in_either_form_beats_the_variable() {
        let env = json!([{"name": "PORTOLAN_TOP", "value": ":1"}]);
        for (container, setting) in [
            (json!({"args": ["-conf", "Corefile"]}), None),
            (json!({"args": ["-conf", "Corefile"], "env": env}), Some(":1")),
            (json!({"args": ["--top", ":2", "-quiet"], "env": env}), Some(":2")),
            (json!({"command": ["portolan", "--top=off"], "args": ["-quiet"]}), Some("off")),
        ] {
            let pod = Pod::deserialize(json!({"spec": {"containers": [container]}})).unwrap();
            assert_eq!(pod.top_setting(), setting);
        }
    }
}

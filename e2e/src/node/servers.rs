//! The chart's pods on two nodes: installing them, and seeing which of them answers.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::{http, server, wait};

use super::Cluster;
use super::client::CLIENT;
use super::cluster::TIMEOUT;
use super::nodes::{Container, FIRST, Node, SECOND};

/// A pod on the second node, which has no central replica.
pub const FAR_CLIENT: &str = "e2e/far-client";

const NODE_PODS: &str = "app.kubernetes.io/component=node";
const CENTRAL_PODS: &str = "app.kubernetes.io/instance=portolan,app.kubernetes.io/component!=node";

/// A pod of the release: a node's server or a central replica.
pub struct ServerPod<'a> {
    cluster: &'a Cluster,
    node: Node,
    pub name: String,
    pub address: String,
}

impl Cluster {
    /// Starts [`FAR_CLIENT`] too. `with_service` makes the DNS Service as kubeadm does, so that no
    /// chart owns it.
    pub fn prepare_two_nodes(with_service: bool) -> Result<Self> {
        let cluster = Self::prepare()?;
        cluster.start_client(FAR_CLIENT, SECOND)?;
        if with_service {
            cluster.create_dns_service()?;
        }
        Ok(cluster)
    }

    pub fn create_dns_service(&self) -> Result<()> {
        let ports = [("dns", 53, "UDP"), ("dns-tcp", 53, "TCP"), ("metrics", 9153, "TCP")].map(
            |(name, port, protocol)| json!({"name": name, "port": port, "protocol": protocol}),
        );
        let labels = json!({"k8s-app": "kube-dns"});
        let service = json!({"apiVersion": "v1", "kind": "Service",
                "metadata": {"namespace": "kube-system", "name": "kube-dns", "labels": labels},
                "spec": {"clusterIP": self.dns_address, "selector": labels, "ports": ports}});
        self.apply(&service.to_string())
    }

    /// The values that put the chart's own Corefile behind a DNS Service that it does not own.
    pub fn takeover_values(&self) -> String {
        format!(
            "takeOver=true,replaceCorefile=true,pods=verified,ttl=5,cacheSeconds=30,upstreams={{{}}}",
            self.upstream
        )
    }

    /// The name of a pod on the first node.
    pub fn upstream_pod_name(&self) -> String {
        format!("{}.e2e.pod.cluster.local", self.upstream.replace('.', "-"))
    }

    /// Changes the release's values, and waits until only its new pods are left.
    pub fn upgrade(&self, values: &str) -> Result<()> {
        self.helm(&format!(
            "upgrade portolan charts/portolan --reset-then-reuse-values --set {values}"
        ))?;
        self.settle_release()
    }

    pub fn settle_release(&self) -> Result<()> {
        for daemon_set in self.kubectl("-n kube-system get daemonsets -o name")?.lines() {
            self.await_rollout(daemon_set)?;
        }
        self.settle("portolan")
    }

    pub fn await_rollout(&self, object: &str) -> Result<()> {
        self.kubectl(&format!("-n kube-system rollout status {object} --timeout {TIMEOUT:?}"))
            .map(drop)
    }

    pub fn node_server(&self, node: Node) -> Result<ServerPod<'_>> {
        self.server_pods(node, NODE_PODS)?.pop().with_context(|| format!("{} has none", node.name))
    }

    pub fn central_replicas(&self) -> Result<Vec<ServerPod<'_>>> {
        self.server_pods(FIRST, CENTRAL_PODS)
    }

    fn server_pods(&self, node: Node, labels: &str) -> Result<Vec<ServerPod<'_>>> {
        let table = self.kubectl(&format!(
            "-n kube-system get pods -l {labels} --no-headers \
             --field-selector spec.nodeName={},status.phase=Running \
             -o custom-columns=:.metadata.name,:.status.podIP",
            node.name
        ))?;
        let pods = table.lines().filter_map(|line| line.split_once(' ')).map(|(name, address)| {
            ServerPod { cluster: self, node, name: name.into(), address: address.trim().into() }
        });
        Ok(pods.collect())
    }

    /// Waits until each node's queries, over UDP and TCP, are all answered by servers on that node.
    pub fn await_local_answers(&self) -> Result<()> {
        let mut on_first = self.central_replicas()?;
        on_first.push(self.node_server(FIRST)?);
        self.await_answers_by(CLIENT, &on_first)?;
        self.await_answers_by(FAR_CLIENT, &[self.node_server(SECOND)?])
    }

    /// Waits until `servers` count all of a pod's queries, in the metric of CoreDNS's dashboards.
    pub fn await_answers_by(&self, client: &str, servers: &[ServerPod<'_>]) -> Result<()> {
        // No other client asks for this type.
        let count = || -> Result<f64> {
            let each = |pod: &ServerPod| pod.count("coredns_dns_requests_total", r#"type="SRV""#);
            servers.iter().map(each).sum()
        };
        let question = "_https._tcp.kubernetes.default.svc.cluster.local SRV";
        let row = format!("{question} => SRV 0 100 443 kubernetes.default.svc.cluster.local.\n");
        wait::until(&format!("{client}'s queries to reach the right servers"), || {
            let before = count()?;
            self.ask(client, &row.repeat(6))?;
            let got = count()? - before;
            ensure!(got == 12.0, "they counted {got} of 12");
            Ok(())
        })
    }
}

impl ServerPod<'_> {
    /// The sum of a counter's series that have `label`. A series begins with its first event.
    pub fn count(&self, metric: &str, label: &str) -> Result<f64> {
        let address = SocketAddr::new(self.address.parse()?, 9153);
        http::get(address, "/metrics")?.text()?;
        Ok(server::metric(address, metric, &[label]).unwrap_or_default())
    }

    pub fn relayed(&self, reason: &str) -> Result<f64> {
        self.count("portolan_relayed_queries_total", &format!("reason=\"{reason}\""))
    }

    /// Runs `ask`, and checks that the server relayed a query for `reason` meanwhile.
    pub fn relays(&self, reason: &str, ask: impl FnOnce() -> Result<()>) -> Result<()> {
        let before = self.relayed(reason)?;
        ask()?;
        ensure!(self.relayed(reason)? > before, "{} relayed nothing as `{reason}`", self.name);
        Ok(())
    }

    /// A field of the status of the server's container. A standby is among the init containers.
    pub fn status(&self, field: &str) -> Result<String> {
        let path = format!(".status.containerStatuses[0].{field}");
        self.cluster.get("kube-system", &format!("pod/{}", self.name), &path)
    }

    pub fn container(&self) -> Result<Container> {
        self.node.container(&self.status("containerID")?)
    }

    /// Runs `end`, and waits until the kubelet has started the container again.
    pub fn restart<T>(&self, end: impl FnOnce(&Container) -> Result<T>) -> Result<T> {
        let restarts = self.status("restartCount")?;
        let outcome = end(&self.container()?)?;
        wait::within(TIMEOUT, "the container to restart", || {
            ensure!(self.status("restartCount")? != restarts);
            self.relayed("loading")
        })?;
        Ok(outcome)
    }

    pub fn await_ready(&self) -> Result<()> {
        self.cluster.ready_pod("kube-system", &self.name).map(drop)
    }
}

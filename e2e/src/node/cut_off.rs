//! A node's server that has lost the API server, or has yet to hear all from it.

use std::fs;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{sandbox, wait};

use super::Cluster;
use super::cluster::TIMEOUT;
use super::nodes::{self, Container, FIRST, SECOND};
use super::servers::{FAR_CLIENT, ServerPod};
use super::steady::Steady;
use crate::Tests;

/// How soon after a cut the node's answers must be as current as the central replicas'.
const CATCH_UP: Duration = Duration::from_secs(30);

const API_SERVER: &str = "tcp dport 6443 drop";

/// With only its acknowledgements dropped, a watch would still get the next few events.
const BOTH_WAYS: &str = "tcp dport 6443 drop; tcp sport 6443 drop";

/// `server` is the second node's. The tenants of `isolation` exist.
pub fn run(tests: &mut Tests, cluster: &Cluster, server: &ServerPod<'_>) {
    cluster.test(tests, "while it loads 20,000 host names, no lookup fails", || {
        load_ingresses(cluster, server)
    });
    cluster.test(tests, "cut off from the API server, it is current within 30 s", || {
        lose_api_server(cluster, server)
    });
    cluster.test(tests, "cut off with the central replicas, it answers from its own state", || {
        lose_api_server_everywhere(cluster, server)
    });
}

fn load_ingresses(cluster: &Cluster, server: &ServerPod<'_>) -> Result<()> {
    create_ingresses(cluster)?;
    for replica in cluster.central_replicas()? {
        cluster.expect(&format!("@{} h199.i99.apps.example A => A 192.0.2.60", replica.address))?;
    }
    // The cut holds the server at the start of its load until the lookups are under way.
    let cut = SECOND.filter("forward", API_SERVER)?;
    server.restart(Container::kill)?;
    let names = [("h0.i0.apps.example", "192.0.2.60"), ("h199.i99.apps.example", "192.0.2.60")];
    let client = Steady::asking(cluster, SECOND, &server.address, &names)?;
    // Its standby answers until it listens.
    wait::until("the server to relay", || {
        ensure!(server.relayed("loading")? > 0.0);
        Ok(())
    })?;
    drop(cut);
    await_end_of_relaying(cluster, server, "loading", "h0.i0.apps.example A => A 192.0.2.60")?;
    client.ensure_none_lost()?;
    server.await_ready()?;
    cluster.await_local_answers()
}

/// 100 Ingresses of 200 hosts, since the API server would take minutes over an object for each.
fn create_ingresses(cluster: &Cluster) -> Result<()> {
    let ingress = |number| {
        let rule = |host| json!({"host": format!("h{host}.i{number}.apps.example")});
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
            "metadata": {"namespace": "e2e", "name": format!("i{number}")},
            "spec": {"rules": (0..200).map(rule).collect::<Value>()},
            "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.60"}]}}})
    };
    let items: Value = (0..100).map(ingress).collect();
    let file = sandbox::logs()?.join("ingresses.json");
    fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())?;
    cluster.kubectl(&format!("create -f {}", file.display()))?;
    cluster.kubectl(&format!("replace --subresource status -f {}", file.display())).map(drop)
}

fn lose_api_server(cluster: &Cluster, server: &ServerPod<'_>) -> Result<()> {
    let create = |name: &str| {
        cluster.kubectl(&format!("-n e2e create service clusterip {name} --tcp 80"))?;
        let address = cluster.cluster_ip("e2e", name)?;
        Ok::<_, anyhow::Error>(format!("{name}.e2e.svc.cluster.local A => A {address}\n"))
    };
    let old = create("moved")?;
    let address = cluster.start_client("red/leaving", SECOND)?;
    let red = format!("web.red.svc.cluster.local A => A {}", cluster.cluster_ip("red", "web")?);
    cluster.ask(FAR_CLIENT, &old).and(cluster.ask("red/leaving", &red))?;
    let client = ask_steadily(cluster)?;

    // At first the kubelet still has the API server, so that it can give an address to another tenant.
    let (pods_cut, cut_at) = (SECOND.filter("forward", BOTH_WAYS)?, Instant::now());
    cluster.kubectl("-n e2e delete service moved")?;
    let changes = create("moved")? + &create("new")?;
    cluster.kubectl("-n red delete pod leaving")?;
    start_at(cluster, "blue/arriving", &address)?;
    let node_cut = SECOND.filter("output", API_SERVER)?;

    // The first try that begins after the limit decides.
    wait::within(TIMEOUT, "current answers", || {
        let is_due = cut_at.elapsed() > CATCH_UP;
        let outcome = cluster.ask(FAR_CLIENT, &changes);
        if is_due { Ok(outcome) } else { outcome.map(Ok) }
    })??;
    // Asked at its own address, the server learns the new pod's MAC address. The bridge plugin's
    // announcement of that can be lost, and replies would then go to the old pod's.
    let blue = format!(
        "@{at} web.red.svc.cluster.local A  => NXDOMAIN
         @{at} web.blue.svc.cluster.local A => A {}",
        cluster.cluster_ip("blue", "web")?,
        at = server.address
    );
    server.relays("stale", || cluster.ask("blue/arriving", &blue))?;

    // The control plane gives the node up, and its pods with it. Its kube-proxy hears nothing of that.
    cluster.kubectl(&format!(
        "-n kube-system wait pod/{} --for condition=Ready=false --timeout {TIMEOUT:?}",
        server.name
    ))?;
    let later = create("later")?;
    server
        .relays("stale", || wait::until("a later Service", || cluster.ask(FAR_CLIENT, &later)))?;

    drop((pods_cut, node_cut));
    await_end_of_relaying(cluster, server, "stale", &later)?;
    server.await_ready()?;
    client.ensure_none_lost()
}

fn lose_api_server_everywhere(cluster: &Cluster, server: &ServerPod<'_>) -> Result<()> {
    let client = ask_steadily(cluster)?;
    let central_cut = FIRST.filter("input", &format!("iifname cni0 {API_SERVER}"))?;
    let node_cut = SECOND.filter("forward", API_SERVER)?;
    std::thread::sleep(CATCH_UP);
    cluster.await_answers_by(FAR_CLIENT, std::slice::from_ref(server))?;
    drop((central_cut, node_cut));
    client.ensure_none_lost()
}

fn ask_steadily(cluster: &Cluster) -> Result<Steady<'_>> {
    let api = cluster.cluster_ip("default", "kubernetes")?;
    let names = [("kubernetes.default.svc.cluster.local", &*api)];
    Steady::asking(cluster, SECOND, &cluster.dns_address, &names)
}

/// Starts a pod on the second node at a free address, by telling its allocator to go on from there.
fn start_at(cluster: &Cluster, pod: &str, address: &str) -> Result<()> {
    let previous = Ipv4Addr::from(address.parse::<Ipv4Addr>()?.to_bits() - 1);
    let allocator = nodes::folder()?.join(SECOND.name).join("lib/cni/networks/pods");
    fs::write(allocator.join("last_reserved_ip.0"), previous.to_string())?;
    let got = cluster.start_client(pod, SECOND)?;
    ensure!(got == address, "{pod} got {got}, and not {address}");
    Ok(())
}

/// Waits until the server itself gives the answers of `table`.
fn await_end_of_relaying(
    cluster: &Cluster,
    server: &ServerPod<'_>,
    reason: &str,
    table: &str,
) -> Result<()> {
    wait::within(TIMEOUT, "the server to answer by itself", || {
        let before = server.relayed(reason)?;
        cluster.ask(FAR_CLIENT, &format!("@{} {table}", server.address))?;
        ensure!(server.relayed(reason)? == before, "it still relays as `{reason}`");
        Ok(())
    })
}

//! A node's server must answer as the central replicas would, and ask them whenever it cannot.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use testbed::process::{Process, output};
use testbed::{sandbox, server, wait};

use super::client::CLIENT;
use super::cluster::TIMEOUT;
use super::nodes::{Container, FIRST, SECOND};
use super::servers::{FAR_CLIENT, ServerPod};
use super::steady::Steady;
use super::{Cluster, chart, cut_off, daemon, dns_policy, fixture, isolation};
use crate::Tests;

/// Pods of two tenants, on the second node.
const RED: &str = "red/client";
const BLUE: &str = "blue/client";

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = &Cluster::prepare_two_nodes(true)?;
    let no_upstream = SECOND.filter("forward", &format!("ip daddr {} drop", cluster.upstream))?;
    install(cluster)?;
    let server = &cluster.node_server(SECOND)?;

    cluster.test(
        tests,
        "an upstream and a primary that the node cannot reach cost no name",
        || {
            server.relays("upstream", || {
                cluster.ask(FAR_CLIENT, "www.outside.example A => A 192.0.2.80")
            })?;
            server.relays("upstream", || {
                cluster.ask(FAR_CLIENT, "www.copied.example A => A 192.0.2.70")
            })
        },
    );
    drop(no_upstream);

    isolation::make_tenants(cluster)?;
    cluster.start_client(RED, SECOND)?;
    cluster.start_client(BLUE, SECOND)?;
    let web = &cluster.cluster_ip("red", "web")?;
    // Only red may have the name, whoever is asked and whatever it has just said to the other.
    let isolates = |server: &str| {
        cluster.ask(RED, &format!("@{server} web.red.svc.cluster.local A => A {web}"))?;
        cluster.ask(BLUE, &format!("@{server} web.red.svc.cluster.local A => NXDOMAIN"))
    };

    cluster.test(tests, "isolation holds on the node, and autopath saves the search", || {
        isolation::check(cluster, &cluster.dns_address)?;
        isolates(&cluster.dns_address)?;
        cluster.ask(
            FAR_CLIENT,
            "www.outside.example.e2e.svc.cluster.local A => CNAME www.outside.example., A 192.0.2.80
             web.red.e2e.svc.cluster.local A             => NXDOMAIN",
        )
    });

    cluster.test(
        tests,
        "a block that forwards to itself gives nothing that is hidden centrally",
        || {
            for at in
                [&cluster.cluster_ip("kube-system", "portolan-central")?, &cluster.dns_address]
            {
                let api = cluster.cluster_ip("default", "kubernetes")?;
                let table = format!(
                    "@{at} kubernetes.default.alias.example A => A {api}
                 @{at} web.red.alias.example A            => NXDOMAIN"
                );
                cluster.ask(BLUE, &table)?;
            }
            Ok(())
        },
    );

    cluster.test(tests, "a pod of another node has its name, for its own tenant only", || {
        let name = cluster.upstream_pod_name();
        let table = format!(
            "{name} A => A {}
             10-244-9-8.e2e.pod.cluster.local A => NXDOMAIN",
            cluster.upstream
        );
        server.relays("pod_name", || cluster.ask(FAR_CLIENT, &table))?;
        cluster.ask(BLUE, &format!("{name} A => NXDOMAIN"))
    });

    cluster.test(
        tests,
        "it serves the nodes' metrics that the alerts and the dashboard read",
        || {
            let served =
                cluster.in_client(&format!("wget -qO- http://{}:9153/metrics", server.address))?;
            chart::ensure_metrics_served(&served, true)
        },
    );

    cluster.test(tests, "top, tail and flush reach the node's server", || tools(cluster, server));

    cluster.test(tests, "without the Service's field, queries spread and stay right", || {
        let other = cluster.node_server(FIRST)?;
        let from = |server: &ServerPod, origin| {
            server.count("portolan_node_queries_total", &format!("origin=\"{origin}\""))
        };
        ensure!(from(server, "own_node")? > 0.0 && from(server, "other_node")? == 0.0);
        let set = |value| {
            let patch = format!(r#"{{"spec":{{"trafficDistribution":{value}}}}}"#);
            cluster.kubectl(&format!("-n kube-system patch service kube-dns -p {patch}"))
        };
        set("null")?;
        let spread = wait::until("each node's server to get the other's clients", || {
            let api = cluster.cluster_ip("default", "kubernetes")?;
            let row = format!("kubernetes.default.svc.cluster.local A => A {api}\n");
            // A wrong answer ends the wait.
            let asked = isolates(&cluster.dns_address).and(cluster.ask(CLIENT, &row.repeat(4)));
            let has_spread = from(server, "other_node")? > 0.0 && other.relayed("client")? > 0.0;
            ensure!(asked.is_err() || has_spread);
            Ok(asked)
        });
        set(r#""PreferSameNode""#)?;
        spread??;
        other.relays("client", || isolates(&other.address))?;
        cluster.await_local_answers()
    });

    cluster.test(tests, "a node that cannot reach the central replicas serves alone", || {
        let replicas = cluster.central_replicas()?;
        let addresses: Vec<_> = replicas.iter().map(|replica| &*replica.address).collect();
        let rule = format!("ip daddr {{ {} }} drop", addresses.join(", "));
        let _cut = SECOND.filter("forward", &rule)?;
        isolates(&cluster.dns_address)?;
        cluster.ask(FAR_CLIENT, "other.outside.example A => A 192.0.2.81")
    });

    cluster.test(tests, "no server takes a tenant's pod for a node's server", || {
        let mut servers = cluster.central_replicas()?;
        servers.push(cluster.node_server(SECOND)?);
        for ServerPod { address, .. } in servers {
            let greet = format!(
                r"printf '\000\024\000\000\200portolan-relay-1 ' | busybox nc -w 5 {address} 53"
            );
            // The reply is a length and a status, which must lack its first field, `is_accepted`.
            let reply = cluster.in_pod(BLUE, &greet)?;
            let is_refusal =
                matches!(reply.as_bytes(), [0, 0, 0, _, 0x2a, 0] | [0, 0, 0, _, 0x2a, _, 0x12, ..]);
            ensure!(is_refusal, "{address} replied {reply:?}");
        }
        Ok(())
    });

    cut_off::run(tests, cluster, server);
    cluster.test(tests, "turning policies on loses no lookup", || {
        let names = [("www.outside.example", "192.0.2.80")];
        let client = Steady::asking(cluster, SECOND, &cluster.dns_address, &names)?;
        cluster.upgrade("policy.enabled=true")?;
        cluster.await_local_answers()?;
        client.ensure_none_lost()
    });
    dns_policy::run(tests, cluster, RED, BLUE);

    cluster.test(
        tests,
        "as a cache it keeps isolation and policy, and finds a new Service",
        || {
            cluster.upgrade("node.mode=cache")?;
            let server = cluster.node_server(SECOND)?;
            let pod = format!("pod/{}", server.name);
            ensure!(
                cluster.get("kube-system", &pod, ".spec.automountServiceAccountToken")? == "false"
            );
            wait::until("kube-proxy to turn to the new pod", || {
                let row = "www.outside.example A => A 192.0.2.80";
                server.relays("cache_miss", || cluster.ask(FAR_CLIENT, row))
            })?;
            server.relays("cache_miss", || isolates(&cluster.dns_address))?;
            dns_policy::ensure_enforced(cluster, RED, BLUE)?;
            // It caches nothing under `isolate`, so each of these lookups needs the relay.
            let names = [("www.outside.example", "192.0.2.80")];
            let client = [Steady::asking(cluster, SECOND, &cluster.dns_address, &names)?];
            server.relays("cache_miss", || recreate_central_service(cluster))?;
            client[0].ensure_none_lost()?;
            // An idle standby looks for the replicas about once a minute.
            wait::within(TIMEOUT, "the standby to find the Service", || {
                let log = cluster.kubectl(&format!("-n kube-system logs {pod} -c standby"))?;
                ensure!(log.matches("accept this node's queries").count() > 1, "{log}");
                Ok(())
            })?;
            daemon::end_server(&server, &client, Container::kill)
        },
    );
    cluster.test(tests, "the standby enforces policies", || {
        dns_policy::through_standby(cluster, RED, BLUE)
    });
    Ok(())
}

fn install(cluster: &Cluster) -> Result<()> {
    let corefile = sandbox::logs()?.join("Corefile");
    let template = fs::read_to_string(fixture("relay.Corefile"))?;
    fs::write(&corefile, template.replace("$UPSTREAM", &cluster.upstream))?;
    cluster.helm(&format!(
        "install portolan charts/portolan --set-file corefile={} \
         --set takeOver=true,node.enabled=true,gateway.zones={{apps.example}}",
        corefile.display()
    ))?;
    cluster.settle_release()?;
    cluster.await_local_answers()
}

/// Gives it another address, and then replaces the replicas, so that no connection is left open.
fn recreate_central_service(cluster: &Cluster) -> Result<()> {
    let before = cluster.cluster_ip("kube-system", "portolan-central")?;
    cluster.kubectl("-n kube-system delete service portolan-central")?;
    cluster.upgrade("node.mode=cache")?;
    ensure!(cluster.cluster_ip("kube-system", "portolan-central")? != before);
    cluster.kubectl("-n kube-system rollout restart deployment/portolan")?;
    cluster.settle("portolan")
}

fn tools(cluster: &Cluster, server: &ServerPod<'_>) -> Result<()> {
    let remote = |words: &str| {
        let mut command = Command::new(server::portolan_binary());
        command.args(words.split(' ')).args(["--cluster", "--node", SECOND.name, "--kubeconfig"]);
        command.arg(&cluster.kubeconfig);
        command
    };
    let ask = || cluster.ask(FAR_CLIENT, "www.outside.example A => A 192.0.2.80");
    // It samples, so a few queries may not show.
    wait::until("top to show the client", || {
        ask()?;
        let report: Value = serde_json::from_str(&output(&mut remote("top -o json"))?)?;
        ensure!(report["servers"].to_string().contains(&server.name), "{}", report["servers"]);
        ensure!(report["clients"].to_string().contains(FAR_CLIENT), "{}", report["clients"]);
        Ok(())
    })?;
    let flushed = output(&mut remote("flush www.outside.example"))?;
    ensure!(flushed.contains(&server.name), "{flushed}");
    let tail = Process::spawn("tail", remote("tail"))?;
    wait::until("tail to show a query", || {
        ask()?;
        ensure!(tail.log().contains("www.outside.example"));
        Ok(())
    })?;
    let inside =
        cluster.kubectl(&format!("-n kube-system exec {} -- portolan top", server.name))?;
    ensure!(inside.contains("www.outside.example"), "{inside}");
    Ok(())
}

//! NodeLocal DNSCache's flags, template, link and iptables rules, with the real iptables.

use std::net::{SocketAddr, TcpListener};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::network::ip;
use testbed::server::{self, Launch, Server};
use testbed::upstream::Upstream;
use testbed::volume::Volume;
use testbed::{dig, http, sandbox, wait};

use super::iptables::{Iptables, add_lookalikes};
use super::stage::{CENTRAL, NODE, SERVICES, Stage};
use crate::Tests;

const TEMPLATE: &str = "
cluster.local:53 {
    bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__
    forward . __PILLAR__CLUSTER__DNS__ {
        force_tcp
    }
    health __PILLAR__LOCAL__DNS__:8080
    prometheus __PROMETHEUS__ENDPOINT__
}
.:53 {
    bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__
    hosts {
        192.0.2.2 who.test
        fallthrough
    }
    forward . __PILLAR__UPSTREAM__SERVERS__
}";

const LOCAL: [&str; 2] = ["169.254.20.10", "fd00:20::a"];

pub fn run(tests: &mut Tests, stage: &Stage) {
    for (family, program) in ["iptables", "ip6tables"].into_iter().enumerate() {
        for back_end in ["nft", "legacy"] {
            let iptables = Iptables(format!("{program}-{back_end}"));
            tests.test(
                &format!("it and NodeLocal take over from each other with {}", iptables.0),
                || {
                    let outcome = trade_places(stage, family, &iptables);
                    iptables.clear().and(outcome)
                },
            );
        }
    }

    tests.test("NodeLocal's template follows the kube-dns ConfigMap", || {
        let corp = Upstream::start("wiki.corp.example. 1 IN A 192.0.2.99")?;
        let kube_dns = Volume::new()?;
        let (folder, metrics) = (kube_dns.path("").display().to_string(), local(0, 9254));
        let flags = ["-kubednscm", &folder, "-prometheus-listen-address", &metrics.to_string()];
        let mut node = start(stage, 0, &flags)?;
        ensure!(http::get(metrics, "/metrics")?.status == 200);
        dig::expect(SERVICES[0], "central.cluster.local", "A 192.0.2.4")?;
        ensure!(http::get(local(0, 8080), "/health")?.status == 200);

        kube_dns
            .publish(&[("stubDomains", &format!(r#"{{"corp.example": ["{}"]}}"#, corp.address))])?;
        node.process.wait_for_log("Reloading complete")?;
        stage.pod.inside(|| dig::expect(local(0, 53), "wiki.corp.example", "A 192.0.2.99"))?;

        let errors = |kind: &str| {
            let label = format!("errortype=\"{kind}\"");
            server::metric(local(0, 9353), "coredns_nodecache_setup_errors_total", &[&label])
        };
        ensure!(errors("configmap")? == 0.0 && errors("iptables")? == 0.0);
        kube_dns.publish(&[("stubDomains", "corp.example: [192.0.2.53]")])?;
        node.process.wait_for_log("The Corefile stays as it is")?;
        ensure!(errors("configmap")? == 1.0);
        dig::expect(local(0, 53), "wiki.corp.example", "A 192.0.2.99")?;
        node.process.terminate().map(drop)
    });

    tests.test("in NodeLocal's place it fails open, and restarts lose no query", || {
        stage.without_loss(|| {
            let mut node = start(stage, 0, &[])?;
            ensure!(node.process.terminate()?.success());
            Ok(())
        })?;
        let _metrics_port = TcpListener::bind(("::", 9353))?;
        let mut node = start(stage, 0, &["-skipteardown=true", "-setupebtables=false"])?;
        node.process.freeze()?;
        sleep(Duration::from_secs(3));
        stage.all_get(CENTRAL)?;
        node.process.thaw()?;
        ensure!(node.process.terminate()?.success());
        stage.all_get(CENTRAL)?;
        ip("link delete nodelocaldns")
    });
}

fn trade_places(stage: &Stage, family: usize, iptables: &Iptables) -> Result<()> {
    let addresses = [local(family, 53).ip(), SERVICES[family].ip()];
    // A firewall of the node's own, whose jumps must survive our edits.
    for rule in [
        "-N own",
        "-A own -p tcp --dport 22 -j ACCEPT",
        "-A own -p udp --dport 53 -j DROP",
        "-A own -p tcp --dport 53 -j DROP",
        "-A INPUT -p udp --dport 123 --set-counters 7 700",
        "-A INPUT -j own",
        "-A OUTPUT -p tcp --dport 22 -j own",
        "-t raw -N own",
        "-t raw -A own -p udp --dport 4789 -j NOTRACK",
        "-t raw -A OUTPUT -j own",
    ] {
        iptables.run(rule, None)?;
    }
    add_lookalikes(iptables, addresses[1])?;
    let own_rules = iptables.rules()?;
    let count = || iptables.run("-v -S INPUT", None).map(|rules| rules.contains("-c 7 700"));
    let was_counted = count()?;

    // What NodeLocal leaves when it is killed.
    ip("link add nodelocaldns type bridge")?;
    for address in addresses {
        ip(&format!("address add {address} dev nodelocaldns {}", ["", "nodad"][family]))?;
        iptables.each_notrack("-I", address)?;
        iptables.each_accept("-I", address)?;
        let probe = format!("-t raw -I OUTPUT -p tcp -s {address} --sport 8080 -j NOTRACK");
        iptables.run(&probe, Some("NodeLocal DNS Cache: skip conntrack"))?;
        // Its older releases wrote no comment.
        iptables.run(
            &format!("-t raw -I PREROUTING -p udp -d {address} --dport 53 -j NOTRACK"),
            None,
        )?;
    }
    let mut node = start(stage, family, &[])?;
    ensure!(!iptables.rules()?.contains(": skip conntrack"), "{}", iptables.rules()?);

    // Whatever else removes is put back, as NodeLocal would have written it.
    ip("link delete nodelocaldns")?;
    addresses.iter().try_for_each(|&address| iptables.each_accept("-D", address))?;
    wait::until("the link and the rules", || {
        addresses.iter().try_for_each(|&address| iptables.each_accept("-C", address))?;
        ensure!(stage.node_state()?.contains(LOCAL[family]));
        Ok(())
    })?;
    let servers = [local(family, 53), SERVICES[family]];
    wait::until("the takeover", || stage.all_get_at(&servers, NODE))?;

    // NodeLocal can remove what we leave when we are killed.
    node.process.kill()?;
    stage.all_get(CENTRAL)?;
    addresses.iter().try_for_each(|&address| iptables.each_accept("-D", address))?;
    ensure!(iptables.rules()? == own_rules, "{}", iptables.rules()?);

    let mut node = start(stage, family, &[])?;
    ensure!(node.process.terminate()?.success());
    ensure!(iptables.rules()? == own_rules, "{}", iptables.rules()?);
    ensure!(count()? == was_counted, "a count was lost");
    ensure!(!stage.node_state()?.contains("nodelocaldns"));
    Ok(())
}

fn start(stage: &Stage, family: usize, flags: &[&str]) -> Result<Server> {
    let addresses = format!("{},{}", LOCAL[family], SERVICES[family].ip());
    let node = Launch::portolan()
        .file("Corefile.base", TEMPLATE)
        .args(["-localip", &addresses, "-upstreamsvc", "kube-dns-upstream", "-syncinterval", "1ns"])
        .args(["-basecorefile", "Corefile.base", "-health-port", "8080", "-conf"])
        .arg(sandbox::scratch("etc")?.join("Corefile"))
        .args(flags)
        .env("KUBE_DNS_UPSTREAM_SERVICE_HOST", stage.central.addresses[family].to_string())
        .at(SERVICES[family])
        .spawn()?;
    node.process.wait_for_log("Answering for")?;
    wait::until("the takeover", || stage.all_get_at(&SERVICES[family..=family], NODE))?;
    Ok(node)
}

fn local(family: usize, port: u16) -> SocketAddr {
    SocketAddr::new(LOCAL[family].parse().expect("it is an address"), port)
}

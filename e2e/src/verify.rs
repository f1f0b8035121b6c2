//! `portolan verify` on a real API server, against CoreDNS and Portolan.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{endpoint, external_name, headless, host, service, slice, unready};
use testbed::server::{Launch, Server};
use testbed::upstream::Upstream;
use testbed::wait::beside;
use testbed::{sandbox, tools};

use super::inspect::{apply_example, command};
use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new(
    "verify",
    &[tools::ETCD, tools::KUBE_APISERVER, tools::KUBECTL, tools::DIG, tools::COREDNS],
    run,
);

const COREFILE: &str = ". {
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 3600
    }
    forward . /etc/resolv.conf
    loadbalance
}";

fn run(tests: &mut Tests) -> Result<()> {
    let plane = ControlPlane::start()?;
    apply_example(&plane)?;
    let _upstream = Upstream::start_at(sandbox::NAMESERVER, "www.example. 60 IN A 192.0.2.1")?;
    let start = |launch: Launch, corefile: &str| launch.corefile(corefile).in_pod(&plane)?.start();
    let servers = [start(Launch::coredns(), COREFILE)?, start(Launch::portolan(), COREFILE)?];

    tests.test("CoreDNS and Portolan both pass on the walk-through", || {
        servers.iter().try_for_each(|server| {
            server
                .eventually("loki-0.loki-headless.logging.svc.cluster.local A", "A 10.244.1.57")?;
            expect_pass(&plane, server, "")
        })
    });

    tests.test("both pass with dual stacks, aliases, unready pods and long answers", || {
        let many: Vec<_> =
            (1..=100).map(|n| host(&format!("n{n}"), &format!("10.5.0.{n}"))).collect();
        let v4 =
            [host("db-0", "10.4.0.1"), unready(host("db-1", "10.4.0.2")), endpoint("10.4.0.3")];
        let v6 = [host("db-0", "fd00:10:244::1"), endpoint("fd00:10:244::3")];
        for object in [
            service("default/dual", &["10.96.1.1", "fd00:10:96::101"], &["a:1", "b:2/SCTP"]),
            service("default/unnamed", &["10.96.1.2"], &["80"]),
            external_name("default/alias", "www.example"),
            external_name("default/dangling", "missing.example"),
            headless("default/empty", &["http:80"]),
            headless("default/db", &["sql:5000"]),
            slice("default/db-v4", "db", &["sql:5432"], &v4),
            slice("default/db-v6", "db", &["sql:5432"], &v6),
            headless("default/many", &["http:80"]),
            slice("default/many-a", "many", &["http:80"], &many),
        ] {
            plane.api.apply(&object)?;
        }
        servers.iter().try_for_each(|server| {
            server.eventually("n100.many.default.svc.cluster.local A", "A 10.5.0.100")?;
            expect_pass(&plane, server, "")?;
            expect_pass(&plane, server, " --tcp")
        })
    });

    tests.test("a server that no longer follows the cluster fails, with what it missed", || {
        let frozen = Launch::portolan().with_example_cluster().start()?;
        let moved = [host("loki-0", "10.244.1.58")];
        let name = "logging/loki-headless-t6v3c";
        plane.api.apply(&slice(name, "loki-headless", &["http-metrics:3100"], &moved))?;
        let findings = verify(&plane, &frozen, "")?;
        let differences = findings["differences"].as_array().context("there is no list")?;
        let in_logging = |found: &&Value| found["name"].to_string().contains(".logging.");
        let found: Vec<_> = differences.iter().filter(in_logging).cloned().collect();
        let stale = |name: &str| {
            json!({
                "name": format!("{name}.logging.svc.cluster.local."), "type": "A", "problem": null,
                "missing": ["10.244.1.58"], "unexpected": ["10.244.1.57"],
            })
        };
        ensure!(found == [stale("loki-headless"), stale("loki-0.loki-headless")], "{findings:#}");
        ensure!(findings["passed"] == false);
        Ok(())
    });

    tests.test("a record that keeps changing is not blamed, even on a server that lags", || {
        let name = "moving.default.svc.cluster.local";
        let move_to = |n: u16| {
            let address = endpoint(&format!("10.6.{}.{}", n / 250, n % 250 + 1));
            plane.api.apply(&slice("default/moving-a", "moving", &[], &[address]))
        };
        plane.api.apply(&headless("default/moving", &[]))?;
        move_to(0)?;
        let cached = COREFILE.replace("loadbalance", &format!("cache 3600 {name}"));
        let lagging = start(Launch::coredns(), &cached)?;
        lagging.eventually("n100.many.default.svc.cluster.local A", "A 10.5.0.100")?;
        lagging.expect(&format!("{name} A"), "A 10.6.0.1")?;
        move_to(1)?;

        let keep_moving = |stop: &AtomicBool| {
            for n in (2..5000).take_while(|_| !stop.load(Ordering::Relaxed)) {
                _ = move_to(n);
                thread::sleep(Duration::from_millis(50));
            }
        };
        let (findings, followed) = beside(keep_moving, || {
            (verify(&plane, &lagging, ""), expect_pass(&plane, &servers[1], ""))
        });
        let findings = findings?;
        ensure!(findings["passed"] == true, "{findings:#}");
        ensure!(findings["changing"].to_string().contains(r#""unexpected":["10.6.0.1"]"#));
        followed
    });
    Ok(())
}

/// With the role that a DNS server has.
fn verify(plane: &ControlPlane, server: &Server, flags: &str) -> Result<Value> {
    let mut verify = command(&format!("verify {} -o json{flags}", server.address));
    let output = verify.arg("--kubeconfig").arg(plane.kubeconfig()).output()?;
    let findings: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    ensure!(output.status.code() == Some((findings["passed"] != true).into()), "{}", output.status);
    Ok(findings)
}

fn expect_pass(plane: &ControlPlane, server: &Server, flags: &str) -> Result<()> {
    let findings = verify(plane, server, flags)?;
    ensure!(
        findings["passed"] == true && findings["questions"].as_u64() > Some(30),
        "{findings:#}"
    );
    Ok(())
}

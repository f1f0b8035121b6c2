//! `portolan diff` between CoreDNS and Portolan, on a real API server.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{endpoint, external_name, headless, host, service, slice, unready};
use testbed::server::{Launch, Server};
use testbed::upstream::Upstream;
use testbed::{sandbox, tools};

use super::inspect::{apply_example, command};
use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new(
    "diff",
    &[tools::ETCD, tools::KUBE_APISERVER, tools::KUBECTL, tools::DIG, tools::COREDNS],
    run,
);

const PLAIN: &str = ". {
    log
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    forward . /etc/resolv.conf
    cache 30
    loadbalance
}";

const OWN_NAMES: &str = r#"rewrite name login.example grafana.logging.svc.cluster.local
    rewrite stop {
        name regex (.*)\.apps\.example {1}.logging.svc.cluster.local
        answer name (.*)\.logging\.svc\.cluster\.local {1}.apps.example
    }
    hosts {
        10.9.0.1 node-1.example
        fallthrough
    }
    template ANY ANY ads.example {
        rcode NXDOMAIN
    }"#;

fn run(tests: &mut Tests) -> Result<()> {
    let plane = ControlPlane::start()?;
    apply_example(&plane)?;
    // Among these are the Services for which the two servers differ on purpose.
    let hosts = [host("db-0", "10.4.0.1"), unready(host("db-1", "10.4.0.2")), endpoint("10.4.0.3")];
    for object in [
        service("default/dual", &["10.96.1.1", "fd00:10:96::101"], &["a:1"]),
        external_name("default/alias", "example.com"),
        external_name("default/dangling", "missing.example"),
        external_name("default/circle", "circle.default.svc.cluster.local"),
        headless("default/empty", &["http:80"]),
        headless("default/db", &["sql:5000"]),
        slice("default/db-a", "db", &["sql:5432"], &hosts),
    ] {
        plane.api.apply(&object)?;
    }
    let _outside = Upstream::start_at(sandbox::NAMESERVER, "example.com. 60 IN A 192.0.2.1")?;
    let corporate = Upstream::start("wiki.corp.example. 60 IN A 10.9.0.2")?;
    let own = format!(
        "{}\ncorp.example {{\n log\n forward . {}\n}}",
        PLAIN.replace("loadbalance", &format!("loadbalance\n{OWN_NAMES}")),
        corporate.address
    );
    let folder = sandbox::scratch("diff")?;
    sandbox::write(folder.join("Corefile"), &own)?;
    let start = |launch: Launch, corefile: &str| {
        let server = launch.corefile(corefile).in_pod(&plane)?.start()?;
        server.eventually("db-0.db.default.svc.cluster.local A", "A 10.4.0.1")?;
        anyhow::Ok(server)
    };
    let coredns = start(Launch::coredns(), &own)?;
    let diff = |new: &Server, flags: &str| -> Result<Value> {
        let addresses = format!("{} {}", coredns.address, new.address);
        let mut diff = command(&format!("diff {addresses} -conf Corefile -o json --wait 0{flags}"));
        let output =
            diff.current_dir(&folder).arg("--kubeconfig").arg(plane.kubeconfig()).output()?;
        let report: Value = serde_json::from_slice(&output.stdout)
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        ensure!(output.status.code() == Some((report["passed"] != true).into()));
        Ok(report)
    };

    tests.test("with the same Corefile it passes, over UDP and TCP", || {
        let portolan = start(Launch::portolan(), &own)?;
        for flags in ["", " --tcp"] {
            let report = diff(&portolan, flags)?;
            ensure!(
                report["passed"] == true && report["questions"].as_u64() > Some(70),
                "{report:#}"
            );
        }
        Ok(())
    });

    tests.test(
        "a lost stub domain and rewrite fail it, and CoreDNS's log gives further names",
        || {
            coredns.expect("wiki.corp.example A", "A 10.9.0.2")?;
            coredns.process.wait_for_log("A IN wiki.corp.example.")?;
            sandbox::write(folder.join("log"), coredns.process.log())?;
            let report = diff(&start(Launch::portolan(), PLAIN)?, " --names log")?;
            let differences = report["differences"].as_array().context("there is no list")?;
            for (name, rtype) in [
                ("corp.example.", "SOA"),
                ("wiki.corp.example.", "A"),
                ("login.example.", "A"),
                ("loki.apps.example.", "A"),
                ("node-1.example.", "A"),
            ] {
                let is_listed =
                    differences.iter().any(|one| one["name"] == name && one["type"] == rtype);
                ensure!(is_listed, "{name} {rtype} is not in {report:#}");
            }
            ensure!(!report["differences"].to_string().contains("cluster.local"), "{report:#}");
            Ok(())
        },
    );
    Ok(())
}

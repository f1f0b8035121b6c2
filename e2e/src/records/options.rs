//! The ways of starting Portolan with flags alone.

use anyhow::{Result, ensure};
use testbed::cluster::ControlPlane;
use testbed::server::Launch;
use testbed::upstream::Upstream;

use crate::Tests;

const WEB: &str = "web.shop.svc.cluster.local A";

pub fn run(tests: &mut Tests, plane: &ControlPlane, upstream: &Upstream) {
    let with_kubeconfig = || Launch::portolan().arg("--kubeconfig").arg(plane.kubeconfig());
    tests.test("flags alone forward nothing", || {
        let server = with_kubeconfig().args(["--context", "test"]).start()?;
        ensure!(!server.eventually(WEB, "A 10.96.1.1")?.has_flag("ra"));
        server.expect("-x 10.96.1.1", "PTR web.shop.svc.cluster.local.")?;
        server.expect("outside.shop.svc.cluster.local A", "CNAME www.example.")?;
        server.expect("unforwarded.example A", "REFUSED")?;
        server.expect("10-244-1-1.shop.pod.cluster.local A", "NXDOMAIN")?;
        ensure!(!upstream.asked().iter().any(|question| question.starts_with("unforwarded.")));
        Ok(())
    });
    tests.test("flags choose the zone, the upstream and pod names", || {
        let flags = [
            "--zone",
            "k8s.test",
            "--pods",
            "insecure",
            "--upstream",
            &upstream.address.to_string(),
        ];
        let server = with_kubeconfig().args(flags).start()?;
        server.eventually("web.shop.svc.k8s.test A", "A 10.96.1.1")?;
        server.expect("outside.shop.svc.k8s.test A", "CNAME www.example., A 192.0.2.1")?;
        server.expect("192-0-2-9.shop.pod.k8s.test A", "A 192.0.2.9")?;
        server.expect("192-0-2-9.nowhere.pod.k8s.test A", "NXDOMAIN").map(drop)
    });
    tests.test("with no flag it finds the usual kubeconfig", || {
        finds_the_cluster(Launch::portolan().env("KUBECONFIG", plane.kubeconfig()))
    });
    tests.test("with no flag it finds the pod's service account", || {
        finds_the_cluster(Launch::portolan().in_pod(plane)?.under(&[
            "env",
            "-u",
            "KUBECONFIG",
            "HOME=/run",
        ]))
    });
    tests.test("the example cluster serves the walk-through", || {
        let server = Launch::portolan().with_example_cluster().start()?;
        for (name, answer) in [
            ("grafana", "A 10.96.12.34"),
            ("loki", "A 10.96.56.78"),
            ("grafana-headless", "A 10.244.2.129"),
            ("loki-headless", "A 10.244.1.57"),
            ("loki-0.loki-headless", "A 10.244.1.57"),
            ("grafana-7764f5b4d7-28ngk.grafana-headless", "NXDOMAIN"),
            ("_http-metrics._tcp.loki-headless", "A 10.244.1.57"),
        ] {
            server.expect(&format!("{name}.logging.svc.cluster.local A"), answer)?;
        }
        Ok(())
    });
}

fn finds_the_cluster(launch: Launch) -> Result<()> {
    launch.start()?.eventually(WEB, "A 10.96.1.1").map(drop)
}

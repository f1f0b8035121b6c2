//! What `node.enabled` renders.

use anyhow::{Result, ensure};
use testbed::process::output;

use super::{EVERYTHING, NODE, block, corefile, helm, merged, render};
use crate::Tests;

pub fn run(tests: &mut Tests) {
    tests.test("the nodes get the central Corefile, or a cache that loads", || {
        let on_nodes = |values: &str| {
            let values = format!("{NODE},{values}");
            let only = ["--show-only", "templates/node-daemon-set.yaml"];
            merged(&output(
                helm(&values).args(["template", "portolan", "charts/portolan"]).args(only),
            )?)
        };
        ensure!(on_nodes("autopath=true")? == corefile("autopath=true")?);
        on_nodes("node.mode=cache").map(drop)
    });
    tests.test("nodes are refused on a Kubernetes that lacks PreferSameNode", || {
        let on = |version: &str| {
            let words = ["template", "portolan", "charts/portolan", "--kube-version", version];
            output(helm(NODE).args(words))
        };
        ensure!(on("1.33.9").is_err_and(|error| error.to_string().contains("Kubernetes 1.34")));
        on("v1.34.0-eks-1").map(drop)
    });
    tests.test("`helm template` gives only the Job that sets the DNS Service's field", || {
        let jobs = |values: &str| -> Result<Vec<String>> {
            let rendered = render(&format!("{EVERYTHING},{values}"))?;
            let jobs = rendered.lines().filter(|line| line.contains(r#"["traffic-distribution""#));
            Ok(jobs.map(|line| line.trim().to_owned()).collect())
        };
        let expected = r#"args: ["traffic-distribution","set","kube-system","coredns"]"#;
        ensure!(jobs("node.enabled=true,node.dnsService=coredns")? == [expected]);
        ensure!(jobs("node.enabled=false")?.is_empty() && jobs(NODE)?.is_empty());
        Ok(())
    });
    tests.test("node values that a release may have set are accepted, and change nothing", || {
        let older = "node.addresses={10.96.0.10},node.httpPort=9653,node.topPort=9654";
        let values = format!("{EVERYTHING},node.enabled=true");
        ensure!(render(&format!("{values},{older}"))? == render(&values)?);
        Ok(())
    });
    tests.test("Cilium's policy redirects the DNS Service to the nodes' pods", || {
        ensure!(!render(NODE)?.contains("cilium"));
        let rendered = render(&format!("{NODE},node.ciliumLocalRedirect=true"))?;
        let policy = block(&rendered, "kind: CiliumLocalRedirectPolicy")?;
        ensure!(policy.contains("serviceName: kube-dns") && policy.contains("component: node"));
        Ok(())
    });
}

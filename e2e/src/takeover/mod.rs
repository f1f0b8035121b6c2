//! The chart's takeover, with Helm and a real API server. No pod runs.

mod nodes;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::cluster::ControlPlane;
use testbed::process::output;
use testbed::{sandbox, tools, workspace};

use super::chart::merged;
use super::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("takeover", &[tools::ETCD, tools::KUBE_APISERVER, tools::HELM], run);

const COREFILE: &str = ".:53 {
    rewrite name intranet.example wiki.corp.example
    kubernetes cluster.local {
        pods insecure
        ttl 20
    }
    cache 20
    health {
        lameduck 10s
    }
}
corp.example:53 {
    forward . 192.0.2.53
}
";

fn run(tests: &mut Tests) -> Result<()> {
    let plane = ControlPlane::start()?;
    let metadata = json!({"namespace": "kube-system", "name": "coredns"});
    let data = json!({"Corefile": COREFILE});
    plane.api.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
    )?;
    let folder = sandbox::scratch("takeover")?;
    sandbox::write(folder.join("own"), COREFILE)?;
    sandbox::write(folder.join("k3s"), COREFILE.replace("cache 20", "import custom/*.override"))?;
    sandbox::write(folder.join("zone"), COREFILE.replace("cache 20", "file /zones/db a.test"))?;
    let helm = |flags: &str| -> Command {
        let mut helm = tools::HELM.command();
        helm.current_dir(&folder).env("KUBECONFIG", plane.admin_kubeconfig());
        helm.env("HELM_CACHE_HOME", folder.join("cache"));
        helm.args(["upgrade", "--install", "-n", "kube-system", "portolan"]);
        helm.arg(workspace::root().join("charts/portolan")).args(flags.split_whitespace());
        helm
    };
    // Whether the pods have joined kube-dns, and their Corefile.
    let installed = || -> Result<(bool, String)> {
        let deployment =
            plane.api.get("/apis/apps/v1/namespaces/kube-system/deployments/portolan")?;
        let metadata = &deployment["spec"]["template"]["metadata"];
        Ok((metadata["labels"]["k8s-app"] == "kube-dns", merged(&deployment.to_string())?))
    };

    tests.test("a takeover is refused until its Corefile is chosen, and changes nothing", || {
        output(&mut helm(""))?;
        let trial = installed()?;
        ensure!(!trial.0 && trial.1.contains("pods verified") && trial.1.contains("ttl 5"));
        for (flags, cure) in [
            ("", "--set-file corefile=Corefile"),
            ("--set replaceCorefile=true", "has: pods insecure, ttl 20, cache 20"),
            ("--set replaceCorefile=true,pods=insecure,cacheSeconds=20", "set pods, ttl and"),
            ("--set-file corefile=k3s", "`import custom/*.override`"),
            ("--set-file corefile=zone", "`file /zones/db`"),
        ] {
            let outcome = output(&mut helm(&format!("--reuse-values --set takeOver=true {flags}")));
            let error = outcome.err().with_context(|| format!("{flags:?} was accepted"))?;
            ensure!(error.to_string().contains(cure), "{error}");
        }
        ensure!(installed()? == trial);
        Ok(())
    });

    tests.test("a takeover keeps the stub domain and the rewrite that its trial had", || {
        output(&mut helm("--reset-values --set-file corefile=own"))?;
        output(&mut helm("--reuse-values --set takeOver=true"))?;
        ensure!(installed()? == (true, COREFILE.to_owned()));
        Ok(())
    });

    tests.test("a replaced Corefile has the settings that were asked for", || {
        let values = "takeOver=true,replaceCorefile=true,pods=insecure,ttl=0,cacheSeconds=20";
        output(&mut helm(&format!("--reset-values --set {values}")))?;
        output(&mut helm("--reuse-values"))?;
        let (has_joined, corefile) = installed()?;
        let lines = Vec::from_iter(corefile.lines().map(str::trim));
        let expected = ["pods insecure", "ttl 0", "cache 20"];
        ensure!(has_joined && expected.iter().all(|line| lines.contains(line)), "{corefile}");
        Ok(())
    });
    nodes::run(tests, &plane)
}

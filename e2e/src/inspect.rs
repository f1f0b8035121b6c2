//! `portolan explain` and `portolan records` on a real API server, with NSD as the zone's judge.

mod serving;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{
    endpoint, external_name, headless, host, pod, service, slice, with,
};
use testbed::tools::{self, Tool};
use testbed::{process, sandbox, server, workspace};

use super::{Suite, Tests};

const NSD_CHECKZONE: Tool = Tool::debian("nsd-checkzone", "nsd");

pub const SUITE: Suite = Suite::new(
    "inspect",
    &[tools::ETCD, tools::KUBE_APISERVER, tools::KUBECTL, NSD_CHECKZONE],
    run,
);

fn run(tests: &mut Tests) -> Result<()> {
    let plane = ControlPlane::start()?;
    let kubeconfig = plane.kubeconfig();
    let portolan =
        |arguments: &str| process::output(command(arguments).arg("--kubeconfig").arg(&kubeconfig));
    let explain = |arguments: &str| -> Result<Value> {
        Ok(serde_json::from_str(&portolan(&format!("explain {arguments} -o json"))?)?)
    };

    tests.test(
        "the example's manifests apply, and give the same records from the API server",
        || {
            apply_example(&plane)?;
            let example = workspace::example_cluster();
            let from_files =
                process::output(command("records -n logging --manifests").arg(&example))?;
            ensure!(from_files.contains("loki-0.loki-headless"), "{from_files}");
            ensure!(portolan("records -n logging")? == from_files);
            Ok(())
        },
    );

    tests.test("NSD loads each zone", || {
        let v6 = [host("db-0", "fd00:10:244::1"), endpoint("fd00:10:244::")];
        for object in [
            service("default/dual", &["10.96.1.1", "fd00:10:96::101"], &["a:1", "b:2/SCTP"]),
            external_name("default/alias", "example.org"),
            headless("default/db", &["sql:5432"]),
            slice("default/db-v6", "db", &["sql:5432"], &v6),
            service("kube-system/kube-dns", &["10.96.0.10"], &["dns:53/UDP"]),
            slice("kube-system/kube-dns-a", "kube-dns", &["dns:53/UDP"], &[endpoint("10.244.0.2")]),
        ] {
            plane.api.apply(&object)?;
        }
        for (zone, record) in [
            ("cluster.local", "ns.dns.cluster.local. 5 IN A 10.96.0.10"),
            ("in-addr.arpa", "PTR loki-0.loki-headless.logging.svc.cluster.local."),
            ("ip6.arpa", "PTR fd00-10-244--0.db.default.svc.cluster.local."),
        ] {
            let text = portolan(&format!("records {zone}"))?;
            ensure!(text.contains(record), "{record} is not in:\n{text}");
            check_zone(zone, &text, &sandbox::scratch(zone)?.join("zone"))?;
        }
        Ok(())
    });

    tests.test("--pod follows the pod's DNS settings, with a role that may only list", || {
        let searches = json!({"spec": {"dnsConfig": {"searches": ["logging.svc.cluster.local"]}}});
        plane.api.create(&with(pod("default/tuned", &[]), searches))?;
        plane.api.create(&pod("default/plain", &[]))?;
        plane
            .api
            .create(&with(pod("default/on-host", &[]), json!({"spec": {"hostNetwork": true}})))?;

        let tuned = explain("loki --pod tuned")?;
        ensure!(tuned["search"]["steps"][3]["status"] == "NOERROR", "{tuned:#}");
        ensure!(tuned["records"][0]["data"] == "10.96.56.78", "{tuned:#}");
        for (pod, cause) in [("default/plain", "other-namespace"), ("on-host", "other-resolver")] {
            let report = explain(&format!("loki --pod {pod}"))?;
            ensure!(report["findings"][0]["cause"] == cause, "{report:#}");
        }
        let absent = explain("loki --pod absent -n logging");
        ensure!(
            absent.is_err_and(|error| format!("{error:#}").contains("no pod absent in logging"))
        );
        Ok(())
    });

    tests.test(
        "a Corefile that names no API server takes the kubeconfig, or the pod's account",
        || {
            let corefile = sandbox::scratch("corefile")?.join("Corefile");
            sandbox::write(
                &corefile,
                ". {\n kubernetes cluster.local {\n namespace_labels dns=yes\n }\n}",
            )?;
            let explain = || {
                let mut command = command("explain loki.logging.svc.cluster.local -conf");
                command.arg(&corefile);
                command
            };
            let at_a_desk = process::output(explain().env("KUBECONFIG", &kubeconfig))?;
            ensure!(
                at_a_desk.contains("filtered out by `namespace_labels dns=yes`"),
                "{at_a_desk}"
            );
            ensure!(process::output(explain().envs(plane.mount_service_account()?))? == at_a_desk);
            Ok(())
        },
    );
    serving::run(tests, &plane);
    Ok(())
}

/// Puts the example cluster into the API server.
pub(super) fn apply_example(plane: &ControlPlane) -> Result<()> {
    let mut kubectl = tools::KUBECTL.command();
    kubectl.arg("--kubeconfig").arg(plane.admin_kubeconfig());
    kubectl.arg("--cache-dir").arg(sandbox::scratch("kubectl")?);
    process::output(kubectl.args(["apply", "-f"]).arg(workspace::example_cluster())).map(drop)
}

/// Portolan, which can find no kubeconfig but the one that it is given.
pub(super) fn command(arguments: &str) -> Command {
    let mut command = Command::new(server::portolan_binary());
    command.args(arguments.split(' ')).env_remove("KUBECONFIG").env("HOME", "/nonexistent");
    command
}

fn check_zone(zone: &str, text: &str, path: &Path) -> Result<()> {
    sandbox::write(path, text)?;
    let verdict = process::output(NSD_CHECKZONE.command().arg(zone).arg(path))?;
    ensure!(verdict.contains("is ok"), "{verdict}");
    Ok(())
}

//! `node.enabled` with Helm and a real API server. No pod runs, so the test runs each hook's command.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::{ControlPlane, SERVICE_ACCOUNT_DIR};
use testbed::process::output;
use testbed::{sandbox, server, tools, wait, workspace};

use crate::Tests;

const INSTALL: &str = "upgrade --install portolan charts/portolan --reset-values \
    --set takeOver=true,replaceCorefile=true,pods=verified,ttl=5,cacheSeconds=30";
const ON: &str = "upgrade portolan charts/portolan --reuse-values --set node.enabled=true";
const OFF: &str = "upgrade portolan charts/portolan --reuse-values --set node.enabled=false";

const DNS_SERVICE: &str = "/api/v1/namespaces/kube-system/services/kube-dns";
const APPS: &str = "/apis/apps/v1/namespaces/kube-system";

pub fn run(tests: &mut Tests, plane: &ControlPlane) -> Result<()> {
    let metadata = |name| json!({"namespace": "kube-system", "name": name});
    let dns = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata("kube-dns"),
        "spec": {"selector": {"k8s-app": "kube-dns"}, "ports": [{"port": 53}]}});
    let set =
        |value: Value| plane.api.patch(&dns, &json!({"spec": {"trafficDistribution": value}}));
    let step = |words: &str, expected: Option<&str>| {
        helm(plane, words)?;
        let service = plane.api.get(DNS_SERVICE)?;
        let found = service["spec"]["trafficDistribution"].as_str();
        ensure!(found == expected, "after `{words}` it is {found:?}");
        Ok(())
    };
    let refused = |words: &str, cure: &str| {
        let error = helm(plane, words).err().context("it was accepted")?;
        ensure!(error.to_string().contains(cure), "{error}");
        Ok(())
    };
    let same_node = Some("PreferSameNode");
    plane.api.create(&dns)?;

    tests.test("nodes are refused without a DNS Service, or under another's budget", || {
        helm(plane, INSTALL)?;
        refused(&format!("{ON},node.dnsService=absent"), "set node.dnsService")?;
        let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": metadata("coredns"),
            "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"k8s-app": "kube-dns"}}}});
        plane.api.create(&budget)?;
        refused(ON, "patch pdb coredns")?;
        let term =
            json!({"key": "app.kubernetes.io/component", "operator": "NotIn", "values": ["node"]});
        plane.api.patch(&budget, &json!({"spec": {"selector": {"matchExpressions": [term]}}}))?;
        step(ON, same_node)
    });

    tests.test("nodes set the DNS Service's field, and each way back restores it", || {
        step(&format!("{INSTALL},node.enabled=true"), same_node)?;
        step(OFF, None)?;
        step("rollback portolan", same_node)?;
        step("rollback portolan", None)?;
        // The operator's own value stays.
        set(json!("PreferSameNode"))?;
        step(ON, same_node)?;
        step(OFF, same_node)?;
        set(json!("PreferClose"))?;
        step(ON, same_node)?;
        step("uninstall portolan", Some("PreferClose"))?;
        let service = plane.api.get(DNS_SERVICE)?;
        ensure!(service["metadata"]["annotations"].is_null(), "{service}");
        Ok(())
    });

    tests.test("nodes are restricted pods behind the chart's own DNS Service", || {
        plane.api.delete(&dns)?;
        let own = "service.name=kube-dns,service.clusterIPs={10.96.0.10},\
            podLabels.app\\.kubernetes\\.io/component=dns";
        step(&format!("{INSTALL},{own},node.enabled=true"), same_node)?;
        let central = plane.api.get(&format!("{APPS}/deployments/portolan"))?;
        let node = plane.api.get(&format!("{APPS}/daemonsets/portolan-node"))?;
        ensure_restricted(plane, &node)?;
        let selected = |selector: &Value| {
            [&central, &node].map(|workload| {
                let labels = &workload["spec"]["template"]["metadata"]["labels"];
                selector.as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
            })
        };
        for (name, expected) in [
            ("kube-dns", [true, true]),
            ("portolan-central", [true, false]),
            ("portolan-node", [false, true]),
        ] {
            let service = plane.api.get(&DNS_SERVICE.replace("kube-dns", name))?;
            ensure!(selected(&service["spec"]["selector"]) == expected, "{service}");
        }
        let budget = plane
            .api
            .get("/apis/policy/v1/namespaces/kube-system/poddisruptionbudgets/portolan")?;
        ensure!(selected(&budget["spec"]["selector"]["matchLabels"]) == [true, false]);
        step(OFF, None)?;
        let after = plane.api.get(&format!("{APPS}/deployments/portolan"))?;
        ensure!(after["spec"] == central["spec"], "the central replicas would restart");
        Ok(())
    });
    Ok(())
}

/// Runs Helm, and each Job that it waits for.
fn helm(plane: &ControlPlane, words: &str) -> Result<()> {
    let mut helm = tools::HELM.command();
    helm.current_dir(workspace::root()).env("KUBECONFIG", plane.admin_kubeconfig());
    helm.env("HELM_CACHE_HOME", plane.file("helm"));
    helm.arg("--namespace=kube-system").args(words.split_whitespace());
    let helm = thread::spawn(move || output(&mut helm));
    while !helm.is_finished() {
        let jobs = plane.api.get("/apis/batch/v1/namespaces/kube-system/jobs")?;
        let jobs = jobs["items"].as_array().into_iter().flatten();
        for job in jobs.filter(|job| job["status"]["succeeded"].is_null()) {
            run_job(plane, job)?;
        }
        thread::sleep(Duration::from_millis(50));
    }
    helm.join().expect("running Helm does not panic").map(drop)
}

/// The command has only the rights of the Job's account.
fn run_job(plane: &ControlPlane, job: &Value) -> Result<()> {
    ensure_restricted(plane, job)?;
    let pod = &job["spec"]["template"]["spec"];
    let account = pod["serviceAccountName"].as_str().context("the Job has no account")?;
    let path = format!("/api/v1/namespaces/kube-system/serviceaccounts/{account}/token");
    let issued = plane.api.request("POST", &path, Some(&json!({})))?.json()?;
    let mut command = Command::new(server::portolan_binary());
    command.envs(plane.mount_service_account()?);
    let token = issued["status"]["token"].as_str().context("no token was issued")?;
    sandbox::write(format!("{SERVICE_ACCOUNT_DIR}/token"), token)?;
    command.args(serde_json::from_value::<Vec<String>>(pod["containers"][0]["args"].clone())?);
    // A new role takes a moment to reach the API server's authorizer, and a Job tries again too.
    wait::until("the hook to succeed", || output(&mut command))?;

    let time = &job["metadata"]["creationTimestamp"];
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let status = json!({"succeeded": 1, "startTime": time, "completionTime": time, "conditions": conditions});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": job["metadata"], "status": status});
    plane.api.set_status(&job).map(drop)
}

/// Offers a workload's pod to a namespace that enforces the `restricted` Pod Security Standard.
fn ensure_restricted(plane: &ControlPlane, workload: &Value) -> Result<()> {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let metadata = json!({"name": "restricted", "labels": labels});
    plane.api.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))?;
    let pod = json!({"metadata": {"name": "pod"}, "spec": workload["spec"]["template"]["spec"]});
    let path = "/api/v1/namespaces/restricted/pods?dryRun=All";
    plane.api.request("POST", path, Some(&pod))?.json().map(drop)
}

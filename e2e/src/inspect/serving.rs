//! With only a kubeconfig, the commands find the Corefile that serves, and what is behind a Service.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{endpoint, headless, pod, service, slice, with};

use super::command;
use crate::Tests;

/// As k3s has it, with files beside it and in a second ConfigMap.
const COREFILE: &str = ".:53 {
    kubernetes {$DOMAIN}
    hosts /etc/coredns/NodeHosts {
        fallthrough
    }
    import /etc/coredns/custom/*.override
}";

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    let portolan = |arguments: &str, is_admin: bool| -> Result<(String, String)> {
        let kubeconfig = if is_admin { plane.admin_kubeconfig() } else { plane.kubeconfig() };
        let output = command(arguments).arg("--kubeconfig").arg(kubeconfig).output()?;
        ensure!(output.status.success(), "{output:?}");
        Ok((String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?))
    };
    let expect = |arguments: &str, is_admin: bool, shown: &str, warned: &str| {
        let (out, errors) = portolan(arguments, is_admin)?;
        ensure!(out.contains(shown) && errors.contains(warned), "{arguments}:\n{out}{errors}");
        Ok(())
    };

    tests.test("the Corefile that serves is found, after either kind of swap", || {
        let selector = json!({"spec": {"selector": {"k8s-app": "kube-dns"}}});
        let dns = service("kube-system/kube-dns", &["10.96.0.10"], &["dns:53/UDP"]);
        plane.api.apply(&with(dns, selector))?;
        plane.api.apply(&headless("default/found", &[]))?;
        expect("explain example.com", true, "OUTSIDE", "no pod is behind the DNS Service")?;

        let files = json!({"Corefile": COREFILE, "NodeHosts": "192.0.2.7 node-1"});
        let custom = json!({"a.override": "rewrite name old.example found.default.svc.k8s.test"});
        plane.api.apply(&config_map("coredns", files))?;
        plane.api.apply(&config_map("coredns-custom", custom))?;
        let volumes = json!([
            {"name": "config", "configMap": {"name": "coredns"}},
            {"name": "custom", "configMap": {"name": "coredns-custom", "optional": true}},
        ]);
        let coredns = dns_pod("coredns-1", "", volumes);
        plane.api.create_with_status(&coredns)?;
        expect("explain node-1", true, "A 192.0.2.7", "pod kube-system/coredns-1 is used")?;
        expect("explain old.example", true, "into found.default.svc.k8s.test", "")?;
        expect("records", true, "$ORIGIN k8s.test.", "")?;
        expect("records --zone other.test", true, "$ORIGIN other.test.", "")?;
        expect("records", false, "$ORIGIN cluster.local.", "default settings are assumed")?;

        let field = json!({"fieldPath": "metadata.annotations['portolan/corefile']"});
        let items = json!({"items": [{"path": "Corefile", "fieldRef": field}]});
        let volumes =
            json!([{"name": "config", "downwardAPI": items}, {"name": "custom", "emptyDir": {}}]);
        let portolan = dns_pod("portolan-1", ". {\n kubernetes chart.test\n}", volumes);
        plane.api.create_with_status(&portolan)?;
        expect("records", true, "$ORIGIN chart.test.", "coredns-1 serves too")?;
        plane.api.delete(&coredns)?;
        expect("records", true, "$ORIGIN chart.test.", "pod kube-system/portolan-1 is used")?;

        // A node's pod may be only a cache, so it counts only when there is no other.
        let mut node = portolan.clone();
        node["metadata"]["name"] = json!("portolan-node-1");
        node["metadata"]["labels"]["app.kubernetes.io/component"] = json!("node");
        plane.api.create_with_status(&node)?;
        expect("records", true, "$ORIGIN chart.test.", "pod kube-system/portolan-1 is used")?;
        plane.api.delete(&portolan)?;
        expect("records", true, "$ORIGIN chart.test.", "pod kube-system/portolan-node-1 is used")?;
        plane.api.delete(&node).map(drop)
    });

    tests.test("missing endpoints are traced to the objects behind the Service", || {
        let name = "explain worker.default.svc.cluster.local";
        let labels = json!({"app": "worker"});
        plane
            .api
            .apply(&with(headless("default/worker", &[]), json!({"spec": {"selector": labels}})))?;
        expect(name, true, "Its selector app=worker matches no pod", "")?;

        let containers = json!([{"name": "app", "image": "app"}]);
        plane.api.apply(&json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"namespace": "default", "name": "jobs"},
            "spec": {
                "replicas": 0,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
            },
        }))?;
        expect(name, true, "Deployment jobs, which it selects, is scaled to zero", "")?;
        // A DNS server's role may not list Deployments.
        expect(name, false, "app=worker", "")?;

        let leaving = json!({"conditions": {"ready": false, "terminating": true}});
        let endpoints = [with(endpoint("10.244.9.1"), leaving)];
        plane.api.apply(&slice("default/worker-a", "worker", &[], &endpoints))?;
        expect(name, false, "That pod is terminating", "")
    });
}

fn config_map(name: &str, data: Value) -> Value {
    let metadata = json!({"namespace": "kube-system", "name": name});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

fn dns_pod(name: &str, annotation: &str, volumes: Value) -> Value {
    let mut pod = pod(&format!("kube-system/{name}"), &["10.244.0.2"]);
    pod["metadata"]["labels"] = json!({"k8s-app": "kube-dns"});
    pod["metadata"]["annotations"] = json!({"portolan/corefile": annotation});
    pod["spec"]["volumes"] = volumes;
    pod["spec"]["containers"] = json!([{
        "name": "dns", "image": "dns", "args": ["-conf", "/etc/coredns/Corefile"],
        "env": [{"name": "DOMAIN", "value": "k8s.test"}],
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/coredns"},
            {"name": "custom", "mountPath": "/etc/coredns/custom"},
        ],
    }]);
    pod["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
    pod
}

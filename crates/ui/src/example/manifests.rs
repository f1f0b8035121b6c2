//! The example's Kubernetes objects.

use std::collections::BTreeSet;

use portolan_admin::uses::Service;
use serde_json::{Value, json};

use super::world::{Client, TEMPLATE_HASH, cluster_ip, owner};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Services that no one uses.
const UNUSED: [(&str, &str); 3] =
    [("data", "db-old"), ("shop", "coupons"), ("insights", "notebook")];

fn policies() -> [Value; 2] {
    let rule = |action, names: &[&str]| json!({"action": action, "domainNames": names});
    let allowed = rule("Allow", &["*.bank.example", "*.risk.example"]);
    [
        ("payments", "Enforce", "payments", vec![allowed, rule("Deny", &["*"])]),
        ("no-telemetry", "Audit", "insights", vec![rule("Deny", &["*.vendor.example"])]),
    ]
    .map(|(name, mode, namespace, rules)| {
        let subject = json!({"namespaces": {"matchLabels": {NAME_LABEL: namespace}}});
        json!({
            "apiVersion": "portolan.internal/v1alpha1", "kind": "ClusterDNSPolicy",
            "metadata": {"name": name},
            "spec": {"priority": 10, "mode": mode, "subject": subject, "rules": rules},
        })
    })
}

pub fn list(clients: &[Client]) -> Value {
    let habits = clients.iter().flat_map(|client| &client.habits).filter(|it| !it.is_typo());
    let mut services: BTreeSet<_> = habits.filter_map(|habit| habit.service.clone()).collect();
    services.extend(
        UNUSED.map(|(namespace, name)| Service { namespace: namespace.into(), name: name.into() }),
    );
    let namespaces: BTreeSet<_> = services.iter().map(|service| &service.namespace).collect();
    let mut items = Vec::from(policies());
    for name in namespaces {
        let metadata = json!({"name": name, "labels": {NAME_LABEL: name}});
        items.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    }
    for service in &services {
        items.push(json!({
            "apiVersion": "v1", "kind": "Service", "metadata": service,
            "spec": {"clusterIP": cluster_ip(service), "ports": [{"port": 80}]},
        }));
    }
    for Client { workload, pods, .. } in clients {
        let (kind, owner) = owner(workload);
        items.extend(pods.iter().map(|(name, address)| {
            json!({
                "apiVersion": "v1", "kind": "Pod", "spec": {},
                "metadata": {
                    "namespace": workload.namespace, "name": name,
                    "creationTimestamp": "2026-01-01T00:00:05Z",
                    "labels": {"pod-template-hash": TEMPLATE_HASH},
                    "ownerReferences": [{"kind": kind, "name": owner, "controller": true}],
                },
                "status": {"phase": "Running", "podIP": address},
            })
        }));
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

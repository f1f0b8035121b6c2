//! The chart's definition, and what it refuses.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::cluster::ControlPlane;
use testbed::process::output;
use testbed::{tools, wait, workspace};

const PATH: &str = "/apis/portolan.internal/v1alpha1/clusterdnspolicies";

pub fn install(plane: &ControlPlane) -> Result<()> {
    let definition = workspace::root().join("charts/portolan/files/clusterdnspolicy.yaml");
    let mut kubectl = tools::KUBECTL.command();
    kubectl.arg("--kubeconfig").arg(plane.admin_kubeconfig());
    output(kubectl.args(["apply", "-f"]).arg(definition))?;
    wait::until("the definition", || plane.api.get(PATH).map(drop))
}

pub fn refusals(plane: &ControlPlane) -> Result<()> {
    let names = |name: &str| json!([{"action": "Deny", "domainNames": [name]}]);
    let term = |term| json!({"namespaces": {"matchExpressions": [term]}});
    let both = json!({"namespaceSelector": {}, "podSelector": {}});
    for (field, value, is_sound) in [
        ("rules", names("*"), true),
        ("rules", names("*._tcp.Example."), true),
        ("subject", json!({"pods": both}), true),
        ("subject", term(json!({"key": "a", "operator": "Exists"})), true),
        ("priority", json!(1001), false),
        ("priority", json!(null), false),
        ("mode", json!("audit"), false),
        ("subject", json!({}), false),
        ("subject", json!({"namespaces": {}, "pods": both}), false),
        ("subject", json!({"pods": {"podSelector": {}}}), false),
        ("subject", term(json!({"key": "a", "operator": "In"})), false),
        ("subject", term(json!({"key": "a", "operator": "Has", "values": ["b"]})), false),
        ("rules", json!([]), false),
        ("rules", json!([{"action": "Deny"}]), false),
        ("rules", json!([{"action": "Pass", "lists": ["a"]}]), false),
        ("rules", json!([{"action": "Deny", "lists": ["a b"]}]), false),
        ("rules", names("a.*.example"), false),
        ("rules", names("*example.org"), false),
        ("rules", names("https://example.org"), false),
        ("rules", names("a..example"), false),
        ("rules", names(&"a".repeat(64)), false),
    ] {
        let mut policy = super::policy("trial", "none", names("example.org"));
        policy["spec"][field] = value.clone();
        let reply = plane.api.request("POST", &format!("{PATH}?dryRun=All"), Some(&policy))?;
        let expected = if is_sound { 201 } else { 422 };
        ensure!(reply.status == expected, "{field}: {value} got {}: {}", reply.status, reply.body);
    }
    Ok(())
}

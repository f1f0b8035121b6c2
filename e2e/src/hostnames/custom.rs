//! The least definitions of custom resources, their objects, and the right to read them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::objects::with;
use testbed::cluster::{ControlPlane, DNS_ACCOUNT};
use testbed::wait;

/// A kind at one version.
#[derive(Clone, Copy)]
pub struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub const fn new(group: &'static str, version: &'static str, name: &'static str) -> Self {
        Self { group, version, name }
    }

    fn plural(self) -> String {
        self.name.to_lowercase() + if self.name.ends_with('s') { "es" } else { "s" }
    }

    fn path(self) -> String {
        format!("/apis/{}/{}/{}", self.group, self.version, self.plural())
    }

    /// A definition that takes any fields, `status` among them.
    pub fn definition(self) -> Value {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({"name": self.version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": format!("{}.{}", self.plural(), self.group),
                "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
            },
            "spec": {
                "group": self.group,
                "scope": "Namespaced",
                "names": {"kind": self.name, "plural": self.plural()},
                "versions": [version],
            },
        })
    }

    /// Installs the definition unless it is there, and waits until it is served.
    pub fn define(self, plane: &ControlPlane) -> Result<()> {
        if plane.api.get(&self.path()).is_err() {
            plane.api.create(&self.definition())?;
        }
        wait::until("the definition", || plane.api.get(&self.path()).map(drop))
    }

    /// Lets the DNS account list and watch this kind.
    pub fn allow(self, plane: &ControlPlane) -> Result<()> {
        let rbac = "rbac.authorization.k8s.io";
        let head = |kind| json!({"apiVersion": format!("{rbac}/v1"), "kind": kind, "metadata": {"name": self.plural()}});
        let rule = json!({"apiGroups": [self.group], "resources": [self.plural()], "verbs": ["list", "watch"]});
        plane.api.apply(&with(head("ClusterRole"), json!({"rules": [rule]})))?;
        let binding = json!({
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": self.plural()},
            "subjects": [{"kind": "ServiceAccount", "name": DNS_ACCOUNT, "namespace": "kube-system"}],
        });
        plane.api.apply(&with(head("ClusterRoleBinding"), binding))?;
        let account = plane.dns_api()?;
        wait::until("the role", || {
            ensure!(account.request("GET", &self.path(), None)?.status != 403);
            Ok(())
        })
    }

    /// `key` is `namespace/name`.
    pub fn object(self, key: &str, fields: Value) -> Value {
        let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
        let version = format!("{}/{}", self.group, self.version);
        let metadata = json!({"namespace": namespace, "name": name});
        with(json!({"apiVersion": version, "kind": self.name, "metadata": metadata}), fields)
    }
}

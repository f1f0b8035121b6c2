//! Certificates, keys, and the account that DNS servers use.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use serde_json::{Value, json};

use super::DNS_ACCOUNT;

/// A new authority and a server certificate from it, in PEM.
pub struct Certificates {
    pub authority: String,
    pub server: String,
    pub server_key: String,
}

impl Certificates {
    /// Makes a certificate for `localhost` and its addresses.
    pub fn generate() -> Result<Self> {
        Self::for_names(&["localhost", "127.0.0.1", "::1"])
    }

    pub fn for_names(names: &[&str]) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Throwaway authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let server = CertificateParams::new(names)?.signed_by(&key, &authority)?;
        Ok(Self {
            authority: authority.pem(),
            server: server.pem(),
            server_key: key.serialize_pem(),
        })
    }
}

#[expect(deprecated, reason = "a throwaway cluster needs no post-quantum key exchange")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// A key to sign service account tokens with, followed by the half that verifies them.
pub(super) fn signing_key() -> Result<String> {
    let key = KeyPair::generate()?;
    Ok(key.serialize_pem() + &key.public_key_pem())
}

/// A ServiceAccount with the rights that clusters give CoreDNS: list and watch, but no get.
pub(super) fn dns_account() -> [Value; 3] {
    let rbac = "rbac.authorization.k8s.io/v1";
    let verbs = ["list", "watch"];
    let core = ["endpoints", "services", "pods", "namespaces"];
    let account = json!({"name": DNS_ACCOUNT, "namespace": "kube-system"});
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}),
        json!({
            "apiVersion": rbac,
            "kind": "ClusterRole",
            "metadata": {"name": DNS_ACCOUNT},
            "rules": [
                {"apiGroups": [""], "resources": core, "verbs": verbs},
                {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": verbs},
            ],
        }),
        json!({
            "apiVersion": rbac,
            "kind": "ClusterRoleBinding",
            "metadata": {"name": DNS_ACCOUNT},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": DNS_ACCOUNT},
            "subjects": [{"kind": "ServiceAccount", "name": DNS_ACCOUNT, "namespace": "kube-system"}],
        }),
    ]
}

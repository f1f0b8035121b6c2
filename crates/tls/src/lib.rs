//! Portolan's TLS. It takes the keys and certificates that Go takes, since they have worked with
//! CoreDNS. `ring` does all that it can, and other crates do the rarer keys.
#![warn(missing_docs)]

mod der;
mod identity;
mod leaf;
mod p521_exchange;
mod server;
mod signing;
mod trust;
mod verification;

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};

pub use identity::{certificates, identity};
pub use server::{Clients, server_config};
pub use trust::Trust;

/// Returns the cryptography that all of Portolan's TLS uses. It becomes the process's default too,
/// since `kube` takes no other.
pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring builds for each architecture with no C library")]
    let mut provider = rustls::crypto::ring::default_provider();
    // A client makes a key for the first group, and P-384 would cost each side a millisecond.
    provider.kx_groups = vec![X25519, SECP256R1, SECP384R1, &p521_exchange::Group];
    provider.signature_verification_algorithms = verification::ALGORITHMS;
    provider.key_provider = &signing::Keys;
    _ = provider.clone().install_default();
    Arc::new(provider)
}

/// Makes the configuration of a client with no certificate.
pub fn client_trusting(trust: Trust) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring has cipher suites for TLS 1.2 and 1.3");
    builder.dangerous().with_custom_certificate_verifier(Arc::new(trust)).with_no_client_auth()
}

/// Makes the configuration of a client with no certificate. If it `verifies` the server's, it
/// trusts the system's authorities.
pub fn client_config(verifies: bool) -> Result<ClientConfig, rustls::Error> {
    Ok(client_trusting(if verifies { Trust::system()? } else { Trust::ANY_ISSUER }))
}

//! A server's side of TLS: its certificate, and what it wants of its clients'.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use crate::any_issuer::AnyIssuer;
use crate::provider;

/// The clients that a server takes.
pub enum Clients<'a> {
    /// It asks for no certificate.
    All,
    /// It wants a certificate, from any issuer.
    WithAnyCertificate,
    /// It verifies their certificates.
    Verified {
        /// The authorities in PEM. With none, they are the system's.
        authorities: Option<&'a str>,
        /// A client may have no certificate at all.
        is_optional: bool,
    },
}

/// Makes a server's configuration from PEM text. The error says which part is at fault.
pub fn server_config(
    chain: &str,
    key: &str,
    clients: &Clients<'_>,
    only_tls13: bool,
) -> Result<ServerConfig, String> {
    let provider = provider();
    let verifier = match *clients {
        Clients::All => WebPkiClientVerifier::no_client_auth(),
        Clients::WithAnyCertificate => {
            Arc::new(AnyIssuer(provider.signature_verification_algorithms))
        }
        Clients::Verified { authorities, is_optional } => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(match authorities {
                Some(text) => {
                    certificates(text).ok_or("the CA file holds no certificate in PEM form")?
                }
                None => rustls_native_certs::load_native_certs().certs,
            });
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            let builder = if is_optional { builder.allow_unauthenticated() } else { builder };
            builder
                .build()
                .map_err(|_| "there is no authority to verify clients with; name a CA file")?
        }
    };
    let chain =
        certificates(chain).ok_or("the certificate file holds no certificate in PEM form")?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| "the key file holds no unencrypted private key in PEM form")?;
    let versions = if only_tls13 { &[&rustls::version::TLS13] } else { rustls::DEFAULT_VERSIONS };
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(versions);
    let config =
        builder.and_then(|it| it.with_client_cert_verifier(verifier).with_single_cert(chain, key));
    config.map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => "the key is not the certificate's".to_owned(),
        other => other.to_string(),
    })
}

fn certificates(text: &str) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    all.ok().filter(|all| !all.is_empty())
}

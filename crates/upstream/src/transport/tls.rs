//! Whom a TLS upstream must prove to be, and how we prove who we are.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use portolan_corefile::{config, read_text};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::{Error, MAX_FILE};

#[derive(Clone)]
pub(crate) struct TlsClient {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

/// One directive has one configuration, so only the name can differ.
impl PartialEq for TlsClient {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl TlsClient {
    pub fn new(config: Arc<ClientConfig>, name: &str) -> Result<Self, Error> {
        let name = ServerName::try_from(name.trim_end_matches('.').to_owned())
            .map_err(|_| Error::ServerName(name.to_owned()))?;
        Ok(Self { config, name })
    }

    pub(super) async fn connect(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        TlsConnector::from(Arc::clone(&self.config)).connect(self.name.clone(), stream).await
    }
}

pub(crate) fn tls_config(tls: &config::Tls) -> Result<Arc<ClientConfig>, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &tls.ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        let invalid = |path| unusable(path, "it holds no valid certificate");
        return Err(tls.ca.as_deref().map_or(Error::NoAuthorities, invalid));
    }
    #[allow(deprecated, reason = "ring is the one provider here, shared with the API client")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring has cipher suites for TLS 1.2 and 1.3")
        .with_root_certificates(roots);
    let Some(config::KeyPair { cert, key }) = &tls.client else {
        return Ok(Arc::new(builder.with_no_client_auth()));
    };
    let secret = PrivateKeyDer::from_pem_slice(&read_pem(key)?).map_err(|e| unusable(key, e))?;
    let config = builder.with_client_auth_cert(certificates(cert)?, secret);
    Ok(Arc::new(config.map_err(|error| unusable(key, error))?))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read_pem(path)?).collect();
    match all.map_err(|error| unusable(path, error))? {
        all if all.is_empty() => Err(unusable(path, "it holds no certificate in PEM form")),
        all => Ok(all),
    }
}

fn read_pem(path: &Path) -> Result<Vec<u8>, Error> {
    let text = read_text(path, MAX_FILE);
    text.map(String::into_bytes).map_err(|cause| Error::File { path: path.to_owned(), cause })
}

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::TlsFile { path: path.to_owned(), cause: cause.to_string() }
}

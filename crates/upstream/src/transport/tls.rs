//! The TLS settings for one upstream: the name to verify, and our own certificate.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use portolan_corefile::config;
use portolan_host::read_text;
use portolan_tls::{Trust, certificates, client_trusting, identity};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::{Error, MAX_FILE};

#[derive(Clone)]
pub(crate) struct TlsClient {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
    /// Present if queries go in HTTP requests.
    pub(super) https: Option<portolan_doh::HttpSettings>,
}

/// Equal files give the same configuration, so comparing pointers is enough.
impl PartialEq for TlsClient {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.https == other.https
            && Arc::ptr_eq(&self.config, &other.config)
    }
}

impl TlsClient {
    pub fn new(config: Arc<ClientConfig>, name: &str) -> Result<Self, Error> {
        let name = ServerName::try_from(name.trim_end_matches('.').to_owned())
            .map_err(|_| Error::ServerName(name.to_owned()))?;
        Ok(Self { config, name, https: None })
    }

    /// Makes it the client of an `https://` upstream on this port.
    pub fn with_https(self, port: u16, uses_get: bool) -> Self {
        let host = self.name.to_str();
        let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
        let authority = if port == 443 { host } else { format!("{host}:{port}") };
        Self { https: Some(portolan_doh::HttpSettings { authority, uses_get }), ..self }
    }

    pub(super) async fn connect(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let protocols = self.https.iter().flat_map(|_| portolan_doh::PROTOCOLS.map(Vec::from));
        TlsConnector::from(Arc::clone(&self.config))
            .with_alpn(protocols.collect())
            .connect(self.name.clone(), stream)
            .await
    }
}

/// The files of a `tls` option, with their text.
#[derive(PartialEq)]
pub(super) struct Files {
    ca: Option<PemFile>,
    /// The certificate and its key.
    client: Option<(PemFile, PemFile)>,
}

#[derive(PartialEq)]
struct PemFile {
    path: PathBuf,
    text: String,
}

impl Files {
    pub fn read(tls: &config::Tls) -> Result<Self, Error> {
        let pair =
            |pair: &config::KeyPair| Ok((PemFile::read(&pair.cert)?, PemFile::read(&pair.key)?));
        Ok(Self {
            ca: tls.ca.as_deref().map(PemFile::read).transpose()?,
            client: tls.client.as_ref().map(pair).transpose()?,
        })
    }

    pub fn client_config(&self) -> Result<ClientConfig, Error> {
        let trust = match &self.ca {
            Some(file) => {
                let roots = certificates(file.text.as_bytes())
                    .ok_or_else(|| file.unusable("it holds no certificate in PEM form"))?;
                Trust::new(&roots).map_err(|_| file.unusable("it holds no valid certificate"))?
            }
            None => Trust::system().map_err(|_| Error::NoAuthorities)?,
        };
        let mut config = client_trusting(trust);
        if let Some((cert, key)) = &self.client {
            config.client_auth_cert_resolver = identity(cert.text.as_bytes(), key.text.as_bytes())
                .map_err(|cause| cert.unusable(format!("with {}, {cause}", key.path.display())))?;
        }
        Ok(config)
    }
}

impl PemFile {
    fn read(path: &Path) -> Result<Self, Error> {
        let text =
            read_text(path, MAX_FILE).map_err(|cause| Error::File(path.to_owned(), cause))?;
        Ok(Self { path: path.to_owned(), text })
    }

    fn unusable(&self, cause: impl Display) -> Error {
        Error::TlsFile(self.path.clone(), cause.to_string())
    }
}

//! The certificate of a TLS port. It follows its files, as when cert-manager renews a Secret.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use portolan_corefile::config::{ClientAuth, ServerTls};
use portolan_host::read_text;
use portolan_tls::{Clients, server_config};
use rustls::ServerConfig;
use tokio::net::TcpStream;

use crate::connections::Slot;
use crate::lock;
use crate::tls_stream::TlsStream;

/// The size limit of a PEM file: four times a bundle of every public certificate authority.
pub const MAX_FILE: usize = 1 << 20;

/// The files are read again by the first handshake after this long. An idle server does not poll.
const REREAD_AFTER: Duration = Duration::from_secs(1);

pub struct Certificate {
    settings: ServerTls,
    state: Mutex<State>,
}

struct State {
    config: Arc<ServerConfig>,
    /// What was last read, so that each change is acted on and logged once.
    files: Result<Files, String>,
    read_at: Instant,
}

#[derive(PartialEq)]
struct Files {
    chain: String,
    key: String,
    authorities: Option<String>,
}

impl Certificate {
    pub fn open(settings: &ServerTls) -> Result<Arc<Self>> {
        let files = Files::read(settings)?;
        let config = files.config(settings)?;
        let state = State { config, files: Ok(files), read_at: Instant::now() }.into();
        Ok(Arc::new(Self { settings: settings.clone(), state }))
    }

    /// Does the handshake, and agrees on the ALPN `protocol` if the client offers it. The caller
    /// limits its time.
    pub async fn accept(
        &self,
        stream: TcpStream,
        slot: &Slot,
        protocol: &[u8],
    ) -> Option<Box<TlsStream>> {
        TlsStream::accept(stream, slot, protocol, || self.current()).await.ok().map(Box::new)
    }

    fn current(&self) -> Arc<ServerConfig> {
        let state = &mut *lock(&self.state);
        if state.read_at.elapsed() >= REREAD_AFTER {
            state.read_at = Instant::now();
            let files = Files::read(&self.settings).map_err(|error| format!("{error:#}"));
            if files != state.files {
                let read = files.as_ref().map_err(|error| anyhow!("{error}"));
                match read.and_then(|files| files.config(&self.settings)) {
                    Ok(config) => {
                        tracing::info!("tls: now serving {}", self.settings.pair.cert.display());
                        state.config = config;
                    }
                    Err(error) => tracing::warn!("tls: the old certificate stays: {error:#}"),
                }
                state.files = files;
            }
        }
        state.config.clone()
    }
}

impl Files {
    fn read(settings: &ServerTls) -> Result<Self> {
        let read = |path: &Path| {
            read_text(path, MAX_FILE).with_context(|| format!("cannot read {}", path.display()))
        };
        Ok(Self {
            chain: read(&settings.pair.cert)?,
            key: read(&settings.pair.key)?,
            authorities: settings.ca.as_deref().map(read).transpose()?,
        })
    }

    fn config(&self, settings: &ServerTls) -> Result<Arc<ServerConfig>> {
        let authorities = self.authorities.as_deref();
        let clients = match settings.client_auth {
            ClientAuth::None => Clients::All,
            ClientAuth::Any => Clients::WithAnyCertificate,
            ClientAuth::VerifyIfGiven => Clients::Verified { authorities, is_optional: true },
            ClientAuth::Verify => Clients::Verified { authorities, is_optional: false },
        };
        let (cert, key) = (settings.pair.cert.display(), settings.pair.key.display());
        let config = server_config(&self.chain, &self.key, &clients, settings.only_tls13);
        config.map(Arc::new).map_err(|why| anyhow!("cannot serve TLS with {cert} and {key}: {why}"))
    }
}

//! Clients that come over TLS, and upstreams that are asked over TLS and HTTPS.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use portolan_load::questions::{Mix, Questions};
use portolan_load::udp::Pace;
use portolan_load::{PATIENCE, zone};
use portolan_wire::frame;
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group::X25519;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use testbed::cluster::{Certificates, crypto_provider};
use testbed::unbound::{TLS_NAME, Unbound};
use testbed::{http, sandbox};

use super::super::servers::Kind;
use super::{ASKED, Features, SAMPLE_TIME, ask, hosts_file, micros_for_each, questions};

/// Enough that queries in flight seldom share a lookup.
const OUTSIDE_NAMES: u32 = 1_000;

impl Features<'_> {
    pub(super) fn tls_clients(&mut self) -> Result<()> {
        let (certificates, mut roots) = (Certificates::generate()?, RootCertStore::empty());
        roots.add(CertificateDer::from_pem_slice(certificates.authority.as_bytes())?)?;
        // Most clients begin with this group.
        let provider = CryptoProvider { kx_groups: vec![X25519], ..(*crypto_provider()).clone() };
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        let (config, mut mix) = (Arc::new(config), questions(ASKED));

        let title = "A TLS client's query, µs";
        self.row(title, [1, 100], "on a connection", |this, who, queries| {
            let address = sandbox::address();
            let corefile = format!("tls://.:{} {{\ntls crt key\nhosts names\n}}", address.port());
            let launch = this.launch(who).corefile(&corefile).file("names", &hosts_file(ASKED));
            let launch =
                launch.file("crt", &certificates.server).file("key", &certificates.server_key);
            let mut server = launch.at(address).spawn()?;
            server.process.wait_ready(|| http::connect(address))?;
            micros_for_each(&server, || {
                let (start, mut count) = (Instant::now(), 0);
                while count == 0 || start.elapsed() < SAMPLE_TIME {
                    converse(address, &config, &mut mix, queries)?;
                    count += u64::from(queries);
                }
                Ok(count)
            })
        })
    }

    pub(super) fn encrypted_upstreams(&mut self) -> Result<()> {
        let records =
            (0..OUTSIDE_NAMES).map(zone::host).map(|(name, ip)| format!("{name}. A {ip}"));
        let records = Vec::from_iter(records);
        let unbound = Unbound::start(&Vec::from_iter(records.iter().map(String::as_str)))?;
        let (authority, mut mix) = (unbound.authority.display(), questions(OUTSIDE_NAMES));
        for (scheme, address) in [("tls", unbound.tls_address), ("https", unbound.https_address)] {
            let options = format!("tls {authority}\ntls_servername {TLS_NAME}");
            let corefile = format!(". {{\nforward . {scheme}://{address} {{\n{options}\n}}\n}}");
            let title = format!("A query forwarded to `{scheme}://`, µs");
            // Unbound takes only ten connections, and CoreDNS needs one for each query.
            self.row(&title, [1, 8], "in flight", |this, who, in_flight| {
                if (scheme, who.kind) == ("https", Kind::CoreDns) {
                    return Ok(None);
                }
                let server = this.launch(who).corefile(&corefile).start()?;
                micros_for_each(&server, || {
                    ask(&server, &mut mix, Pace::Window(in_flight as usize))
                })
            })?;
        }
        Ok(())
    }
}

/// Opens a connection, and asks one question after another on it.
fn converse(to: SocketAddr, config: &Arc<ClientConfig>, mix: &mut Mix, queries: u32) -> Result<()> {
    let socket = TcpStream::connect(to)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let mut stream =
        StreamOwned::new(ClientConnection::new(config.clone(), to.ip().into())?, socket);
    for _ in 0..queries {
        let ((query, expected), mut bytes, mut len) = (mix.next(), Vec::new(), [0; 2]);
        frame(&mut bytes, |out| out.extend_from_slice(query));
        stream.write_all(&bytes)?;
        stream.read_exact(&mut len)?;
        bytes.resize(u16::from_be_bytes(len).into(), 0);
        stream.read_exact(&mut bytes)?;
        ensure!(expected.matches(&bytes), "it answered {}", portolan_load::check::describe(&bytes));
    }
    Ok(())
}

//! The layers under a `kube::Client`. They are built here because `kube`'s own cannot use our
//! [`Trust`].

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use portolan_tls::Trust;
use rustls::sign::SingleCertAndKey;
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

type Dialer = BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>;

/// What may arrive unread over HTTP/2. It bounds memory during a list, and allows 25 MB/s over a
/// round trip of 20 ms.
const WINDOW: u32 = 512 << 10;

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    /// For commands: a port-forward upgrades its connection, which HTTP/2 cannot do.
    Http1,
    /// HTTP/2 with pings if the server offers it, and otherwise HTTP/1.1.
    Http2 { ping_after: Duration, timeout: Duration },
}

pub(super) fn client(config: &kube::Config, protocol: Protocol) -> Result<kube::Client, BoxError> {
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls(config)?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let mut builder = Client::builder(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
    let https = match protocol {
        Protocol::Http1 => https.enable_http1().wrap_connector(dialer(config)?),
        Protocol::Http2 { ping_after, timeout } => {
            builder
                // The pool would close a connection as idle while it carries only open watches.
                .pool_idle_timeout(None)
                .http2_keep_alive_interval(ping_after)
                .http2_keep_alive_timeout(timeout)
                .http2_keep_alive_while_idle(true)
                .http2_initial_stream_window_size(WINDOW)
                .http2_initial_connection_window_size(WINDOW);
            https.enable_all_versions().wrap_connector(dialer(config)?)
        }
    };
    let mut connector = TimeoutConnector::new(https);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    let http: Client<_, Body> = builder.build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}

pub(super) fn tls(config: &kube::Config) -> Result<rustls::ClientConfig, BoxError> {
    // `kube` takes the provider that this installs.
    portolan_tls::provider();
    let mut config = config.clone();
    let identity = take_identity(&mut config.auth_info)?;
    let mut tls = config.rustls_client_config()?;
    // A credential plugin's certificate comes first.
    if let Some(identity) = identity.filter(|_| !tls.client_auth_cert_resolver.has_certs()) {
        tls.client_auth_cert_resolver = identity;
    }
    let roots = config.root_cert.as_deref().unwrap_or_default();
    if !roots.is_empty() && !config.accept_invalid_certs {
        tls.dangerous().set_certificate_verifier(Arc::new(Trust::new(roots)?));
    }
    Ok(tls)
}

/// Takes the user's certificate away from `kube`, which reads fewer forms than client-go does.
fn take_identity(user: &mut AuthInfo) -> Result<Option<Arc<SingleCertAndKey>>, BoxError> {
    let read = |data: Option<&str>, path: Option<String>| -> Result<_, BoxError> {
        Ok(match (data, path) {
            (Some(data), _) => Some(BASE64_STANDARD.decode(data)?),
            (None, Some(path)) => {
                Some(std::fs::read(&path).map_err(|error| format!("cannot read {path}: {error}"))?)
            }
            (None, None) => None,
        })
    };
    let (chain, key) = (user.client_certificate_data.take(), user.client_key_data.take());
    let chain = read(chain.as_deref(), user.client_certificate.take())?;
    let key = read(key.as_ref().map(ExposeSecret::expose_secret), user.client_key.take())?;
    match (chain, key) {
        (Some(chain), Some(key)) => Ok(Some(portolan_tls::identity(&chain, &key)?)),
        (None, None) => Ok(None),
        _ => Err("the user needs both a client certificate and its key, or neither".into()),
    }
}

pub(super) fn dialer(config: &kube::Config) -> Result<Dialer, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // HTTP/2 sends small frames, such as window updates, that a list must not wait for.
    tcp.set_nodelay(true);
    let Some(proxy) = config.proxy_url.clone() else {
        return Ok(Dialer::new(tcp.map_err(BoxError::from)));
    };
    let has_password = proxy.authority().is_some_and(|at| at.as_str().contains('@'));
    match (proxy.scheme_str(), has_password) {
        (Some("http"), false) => Ok(Dialer::new(Tunnel::new(proxy, tcp).map_err(BoxError::from))),
        (Some("socks5" | "socks5h"), false) => {
            Ok(Dialer::new(SocksV5::new(proxy, tcp).map_err(BoxError::from)))
        }
        _ => Err("proxy-url must be http://HOST:PORT or socks5://HOST:PORT, with no user".into()),
    }
}

//! Fetches a list over HTTPS, from a blocking thread.

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Buf, Bytes};
use futures_util::future::{BoxFuture, select_ok};
use http::header::{self, HeaderMap};
use http::{Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_rustls::TlsConnector;

const MAX_REDIRECTS: usize = 5;
/// For a response to begin, and for each further piece of it.
const SILENCE: Duration = Duration::from_secs(20);
const WHOLE_BODY: Duration = Duration::from_secs(600);
/// The next address is tried this long after the one before (RFC 8305, 5).
const STAGGER: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;

/// Finds a host's addresses.
pub type Resolver =
    Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

pub struct Client<'a> {
    pub tls: Arc<ClientConfig>,
    /// With none, the system's is asked.
    pub resolver: Option<&'a Resolver>,
    pub runtime: &'a Handle,
}

/// A response that is arriving.
pub struct Download {
    /// The headers that ask for the list only if it is no longer this version.
    pub conditions: HeaderMap,
    body: Incoming,
    unread: Bytes,
    deadline: Instant,
    runtime: Handle,
    _connection: JoinSet<hyper::Result<()>>,
}

impl Client<'_> {
    /// Returns `None` if the list has not changed.
    pub fn get(&self, url: &str, conditions: &HeaderMap) -> Result<Option<Download>> {
        let mut url: Uri = url.parse().context("its address is not a URL")?;
        for _ in 0..=MAX_REDIRECTS {
            let exchange = async { timeout(SILENCE, self.request(&url, conditions)).await };
            let host = url.host().unwrap_or_default();
            let (response, connection) = (self.runtime.block_on(exchange))
                .map_err(|_| anyhow!("{host} did not answer in {} s", SILENCE.as_secs()))??;
            let (head, body) = response.into_parts();
            match (head.status, head.headers.get(header::LOCATION)) {
                (StatusCode::NOT_MODIFIED, _) if !conditions.is_empty() => return Ok(None),
                (StatusCode::OK, _) => {
                    return Ok(Some(Download {
                        conditions: conditions_from(&head.headers),
                        body,
                        unread: Bytes::new(),
                        deadline: Instant::now() + WHOLE_BODY,
                        runtime: self.runtime.clone(),
                        _connection: connection,
                    }));
                }
                (status, Some(location)) if status.is_redirection() => {
                    let next = location.to_str().ok().and_then(|location| join(&url, location));
                    url = next.with_context(|| format!("{host} redirects to no HTTPS address"))?;
                }
                (status, _) => bail!("{host} answered {status}"),
            }
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    async fn request(
        &self,
        url: &Uri,
        conditions: &HeaderMap,
    ) -> Result<(Response<Incoming>, JoinSet<hyper::Result<()>>)> {
        let authority = url.authority().filter(|_| url.scheme_str() == Some("https"));
        let authority = authority.context("its address must begin with https://")?;
        ensure!(!authority.as_str().contains('@'), "its address may hold no user or password");
        let host = authority.host().trim_matches(['[', ']']);
        let stream = self.connect(host, authority.port_u16().unwrap_or(443)).await?;
        let name = host.trim_end_matches('.').to_owned().try_into()?;
        let stream = TlsConnector::from(self.tls.clone()).connect(name, stream).await;
        let stream = stream.with_context(|| format!("TLS with {host} failed"))?;
        let (mut sender, driver) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let mut connection = JoinSet::new();
        connection.spawn(driver);

        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut request = Request::get(format!("{}{query}", url.path()))
            .header(header::HOST, authority.as_str())
            .header(header::USER_AGENT, concat!("portolan/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT_ENCODING, "gzip")
            .body(Empty::<Bytes>::new())?;
        request.headers_mut().extend(conditions.clone());
        Ok((sender.send_request(request).await?, connection))
    }

    async fn connect(&self, host: &str, port: u16) -> Result<TcpStream> {
        let found = match (host.parse(), self.resolver) {
            (Ok(address), _) => Ok(vec![address]),
            (_, Some(resolver)) => resolver(host.to_owned()).await,
            (_, None) => (tokio::net::lookup_host((host, port)).await)
                .map(|found| found.map(|address| address.ip()).collect()),
        };
        let found = found.with_context(|| format!("cannot resolve {host}"))?;
        ensure!(!found.is_empty(), "{host} has no address");
        let attempts = found.into_iter().take(MAX_ADDRESSES).zip(0..).map(|(address, nth)| {
            Box::pin(async move {
                sleep(STAGGER * nth).await;
                TcpStream::connect(SocketAddr::new(address, port)).await
            })
        });
        Ok(select_ok(attempts).await.with_context(|| format!("cannot connect to {host}"))?.0)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let deadline = self.deadline.min(Instant::now() + SILENCE);
            let next =
                self.runtime.block_on(async { timeout_at(deadline, self.body.frame()).await });
            let next = next.ok().filter(|_| Instant::now() < self.deadline);
            let next = next.ok_or_else(|| io::Error::other("the download stalled"))?;
            let Some(frame) = next else { return Ok(0) };
            let frame = frame.map_err(|_| io::Error::other("the download was cut short"))?;
            self.unread = frame.into_data().unwrap_or_default();
        }
        let len = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..len]);
        Ok(len)
    }
}

fn conditions_from(response: &HeaderMap) -> HeaderMap {
    [(header::ETAG, header::IF_NONE_MATCH), (header::LAST_MODIFIED, header::IF_MODIFIED_SINCE)]
        .into_iter()
        // A copy, since the value would keep the connection's whole buffer.
        .filter_map(|(given, asked)| {
            Some((asked, response.get(given)?.as_bytes().try_into().ok()?))
        })
        .collect()
}

/// The HTTPS address that a `Location` leads to (RFC 3986, 5.2).
fn join(base: &Uri, location: &str) -> Option<Uri> {
    let (authority, path) = (base.authority()?, base.path());
    let has_scheme = location.split(['/', '?', '#']).next()?.contains(':');
    let url = match location.as_bytes() {
        _ if has_scheme => location.to_owned(),
        [b'/', b'/', ..] => format!("https:{location}"),
        [b'/', ..] => format!("https://{authority}{location}"),
        [b'?', ..] => format!("https://{authority}{path}{location}"),
        _ => format!("https://{authority}{}/{location}", path.rsplit_once('/')?.0),
    };
    url.parse().ok().filter(|url: &Uri| url.scheme_str() == Some("https"))
}

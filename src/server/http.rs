//! The `health`, `ready` and `prometheus` endpoints. Any of them may share an address.
//! `top` has a port to itself.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use arc_swap::ArcSwap;
use http::header::{CONTENT_TYPE, HOST};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use portolan_corefile::config::Config;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;

use super::Status;
use super::connections::{self, Connections, Seat};
use crate::{addresses, metrics, top};

/// For all HTTP ports together. Probes and scrapers need a handful.
const MAX_CONNECTIONS: usize = 64;

/// Counted apart, so that readers of `top` never push a probe out.
const MAX_TOP_CONNECTIONS: usize = 16;

/// A connection carries one request, and ends after this however far it has come.
const LIFETIME: Duration = Duration::from_secs(10);

/// The most that a request's head may take.
const MAX_REQUEST: usize = 16 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Health,
    Ready,
    Metrics,
    Top,
}

impl Page {
    fn path(self) -> &'static str {
        match self {
            Self::Health => "/health",
            Self::Ready => "/ready",
            Self::Metrics => "/metrics",
            Self::Top => top::PATH,
        }
    }

    fn render(self, status: &Status, headers: &HeaderMap) -> (StatusCode, String) {
        let verdict = match self {
            Self::Health => status.health(),
            Self::Ready => status.readiness(),
            Self::Metrics => return (StatusCode::OK, metrics::render(status)),
            Self::Top if !is_for_loopback(headers) => {
                return (StatusCode::FORBIDDEN, "ask for localhost or 127.0.0.1\n".to_owned());
            }
            Self::Top => {
                let report = serde_json::to_string(&top::report(status));
                return (StatusCode::OK, report.unwrap_or_default());
            }
        };
        match verdict {
            Ok(()) => (StatusCode::OK, "OK".to_owned()),
            Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason.to_owned()),
        }
    }
}

/// A web page can point its own name at loopback, but the browser then sends that name.
fn is_for_loopback(headers: &HeaderMap) -> bool {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

pub struct Endpoints {
    status: Arc<ArcSwap<Status>>,
    connections: Connections,
    ports: Vec<Arc<Port>>,
}

/// It closes when it is dropped.
pub struct Port {
    address: SocketAddr,
    pages: Arc<ArcSwap<Vec<Page>>>,
    acceptor: AbortHandle,
}

impl Drop for Port {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

/// The ports of a configuration that is not yet in service, and the pages that each will have.
pub type Opened = Vec<(Arc<Port>, Vec<Page>)>;

impl Endpoints {
    pub fn new(status: Arc<ArcSwap<Status>>) -> Self {
        Self { status, connections: Connections::new(MAX_CONNECTIONS), ports: Vec::new() }
    }

    /// New ports serve at once, so that probes are answered during the first sync.
    pub fn open(&self, config: &Config) -> Result<Opened> {
        let open = |(address, pages): (SocketAddr, Vec<Page>)| {
            let kept = self.ports.iter().find(|port| port.address == address).cloned();
            Ok((kept.map_or_else(|| self.bind(address, pages.clone()), Ok)?, pages))
        };
        pages_by_address(config)?.into_iter().map(open).collect()
    }

    pub fn commit(&mut self, opened: Opened) {
        self.ports.clear();
        for (port, pages) in opened {
            port.pages.store(Arc::new(pages));
            self.ports.push(port);
        }
    }

    fn bind(&self, address: SocketAddr, pages: Vec<Page>) -> Result<Arc<Port>> {
        let socket =
            connections::listen(address).map_err(|error| addresses::explain(address, error))?;
        let paths: Vec<_> = pages.iter().map(|page| page.path()).collect();
        tracing::info!("Serving {} on http://{}", paths.join(" "), socket.local_addr()?);
        Ok(Arc::new(self.serve(address, socket, pages, self.connections.clone())))
    }

    pub fn open_top(&self, address: SocketAddr) -> io::Result<Port> {
        let socket = connections::listen_alone(address)?;
        tracing::info!("Serving `portolan top` at {}", socket.local_addr()?);
        Ok(self.serve(address, socket, vec![Page::Top], Connections::new(MAX_TOP_CONNECTIONS)))
    }

    fn serve(
        &self,
        address: SocketAddr,
        socket: TcpListener,
        pages: Vec<Page>,
        connections: Connections,
    ) -> Port {
        let site =
            Site { pages: Arc::new(ArcSwap::from_pointee(pages)), status: self.status.clone() };
        let pages = site.pages.clone();
        let acceptor = tokio::spawn(site.accept(socket, connections)).abort_handle();
        Port { address, pages, acceptor }
    }
}

fn pages_by_address(config: &Config) -> Result<BTreeMap<SocketAddr, Vec<Page>>> {
    let mut ports = BTreeMap::<_, Vec<_>>::new();
    for block in &config.blocks {
        let health = block.health.iter().map(|health| (&health.address, Page::Health));
        let ready = block.ready.iter().map(|ready| (&ready.address, Page::Ready));
        let metrics = block.prometheus.iter().map(|metrics| (&metrics.address, Page::Metrics));
        for (address, page) in health.chain(ready).chain(metrics) {
            let pages = ports.entry(addresses::http(address)?).or_default();
            pages.extend((!pages.contains(&page)).then_some(page));
        }
    }
    Ok(ports)
}

#[derive(Clone)]
struct Site {
    pages: Arc<ArcSwap<Vec<Page>>>,
    status: Arc<ArcSwap<Status>>,
}

impl Site {
    async fn accept(self, socket: TcpListener, connections: Connections) {
        loop {
            let (stream, _, seat) = connections.accept(&socket).await;
            tokio::spawn(self.clone().serve(stream, seat));
            // A burst of connections must not evict a probe before its task has run.
            tokio::task::yield_now().await;
        }
    }

    async fn serve(self, stream: TcpStream, seat: Seat) {
        let service = service_fn(|request: http::Request<_>| {
            seat.touch(Instant::now());
            std::future::ready(Ok::<_, Infallible>(
                self.respond(request.uri().path(), request.headers()),
            ))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_REQUEST)
            .serve_connection(TokioIo::new(stream), service);
        tokio::select! {
            _ = tokio::time::timeout(LIFETIME, connection) => {}
            () = seat.evicted() => {}
        }
    }

    fn respond(&self, path: &str, headers: &HeaderMap) -> Response<String> {
        let page = self.pages.load().iter().copied().find(|page| page.path() == path);
        let (code, body) = match page {
            Some(page) => page.render(&self.status.load(), headers),
            None => (StatusCode::NOT_FOUND, "404 page not found\n".to_owned()),
        };
        let kind = match page {
            Some(Page::Metrics) => "text/plain; version=0.0.4; charset=utf-8",
            Some(Page::Top) if code == StatusCode::OK => "application/json",
            _ => "text/plain; charset=utf-8",
        };
        let mut response = Response::new(body);
        *response.status_mut() = code;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }
}

//! HTTP: the `health`, `ready` and `prometheus` endpoints, any of which may share an address, and
//! the private port of `portolan top`, `tail` and `flush`.

mod page;
mod peer;
mod private;
mod site;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio::task::AbortHandle;

use self::private::Private;
use self::site::Site;
use crate::addresses;
use crate::connections::{self, Connections};

pub use page::{Content, Layout, Subject, layout, web_tls};
pub use peer::Access;

/// The limit for all HTTP ports together. Probes and scrapers need a handful.
const MAX_CONNECTIONS: usize = 64;

/// `top` has its own limit, so that its readers never evict a probe's connection.
const MAX_TOP_CONNECTIONS: usize = 16;

pub struct Endpoints {
    subject: Arc<dyn Subject>,
    connections: Connections,
    ports: Vec<Arc<Port>>,
}

/// One listening HTTP socket, which closes when it is dropped.
pub struct Port {
    address: SocketAddr,
    content: Arc<ArcSwap<Content>>,
    acceptor: AbortHandle,
}

impl Drop for Port {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

/// The ports of a configuration that is not yet in service, and the pages that each will have.
pub type Opened = Vec<(Arc<Port>, Content)>;

impl Endpoints {
    pub fn new(subject: Arc<dyn Subject>) -> Self {
        Self { subject, connections: Connections::new(MAX_CONNECTIONS, None), ports: Vec::new() }
    }

    /// New ports serve at once, so that probes are answered during the first sync.
    /// Those in service are kept, as are those that a superseded configuration has `opened`.
    pub fn open(&self, layout: Layout, opened: &[(Arc<Port>, Content)]) -> Result<Opened> {
        let open = |(address, content): (SocketAddr, Content)| {
            let mut ports = self.ports.iter().chain(opened.iter().map(|(port, _)| port));
            let kept = ports.find(|port| port.address == address).cloned();
            Ok((kept.map_or_else(|| self.bind(address, content.clone()), Ok)?, content))
        };
        layout.into_iter().map(open).collect()
    }

    /// Puts these ports into service, and closes the others.
    pub fn commit(&mut self, opened: Opened) {
        self.ports.clear();
        for (port, content) in opened {
            port.content.store(Arc::new(content));
            self.ports.push(port);
        }
    }

    fn bind(&self, address: SocketAddr, content: Content) -> Result<Arc<Port>> {
        let socket =
            connections::listen(address).map_err(|error| addresses::explain(address, error))?;
        let paths: Vec<_> = content.pages.iter().map(|page| page.path()).collect();
        let scheme = if content.certificate.is_some() { "https" } else { "http" };
        tracing::info!("Serving {} on {scheme}://{}", paths.join(" "), socket.local_addr()?);
        let content = Arc::new(ArcSwap::from_pointee(content));
        let site = Site { content: content.clone(), subject: self.subject.clone() };
        let serve = move |stream, slot| site.clone().serve(stream, slot);
        let acceptor = tokio::spawn(site::accept(socket, self.connections.clone(), serve));
        Ok(Arc::new(Port { address, content, acceptor: acceptor.abort_handle() }))
    }

    /// Opens the private port.
    pub fn open_top(&self, address: SocketAddr, access: Access) -> io::Result<Port> {
        let socket = connections::listen_alone(address)?;
        tracing::info!("Serving `portolan top` at {}", socket.local_addr()?);
        let private = Private::new(self.subject.clone(), access);
        let serve = move |stream, slot| private.clone().serve(stream, slot);
        let connections = Connections::new(MAX_TOP_CONNECTIONS, None);
        let acceptor = tokio::spawn(site::accept(socket, connections, serve)).abort_handle();
        Ok(Port { address, content: Arc::default(), acceptor })
    }
}

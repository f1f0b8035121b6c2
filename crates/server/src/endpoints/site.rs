//! Answers the HTTP requests of one port.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};

use super::page::{Content, Page, Subject};
use crate::connections::{Connections, Duplex, Slot};

/// A connection carries one request, and is closed after this long even if that is unfinished.
pub(super) const LIFETIME: Duration = Duration::from_secs(10);

/// The most that a request's head may take.
const MAX_REQUEST: usize = 16 * 1024;

#[derive(Clone)]
pub(super) struct Site {
    pub content: Arc<ArcSwap<Content>>,
    pub subject: Arc<dyn Subject>,
}

/// Gives each connection to `serve`, in a task of its own.
pub(super) async fn accept<F: Future<Output = ()> + Send + 'static>(
    socket: TcpListener,
    connections: Connections,
    serve: impl Fn(TcpStream, Slot) -> F,
) {
    loop {
        let (stream, _, slot) = connections.accept(&socket).await;
        tokio::spawn(serve(stream, slot));
        // A burst of connections must not evict a probe before its task has run.
        tokio::task::yield_now().await;
    }
}

/// How every port speaks HTTP.
pub(super) fn protocol() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST);
    builder
}

impl Site {
    pub async fn serve(self, stream: TcpStream, slot: Slot) {
        let service = service_fn(|request: http::Request<_>| {
            slot.touch(Instant::now());
            std::future::ready(Ok::<_, Infallible>(self.respond(request.uri().path())))
        });
        let certificate = self.content.load().certificate.clone();
        let connection = async {
            let stream: Box<dyn Duplex> = match certificate {
                Some(certificate) => certificate.accept(stream, &slot, b"http/1.1").await?,
                None => Box::new(stream),
            };
            protocol().serve_connection(TokioIo::new(stream), service).await.ok()
        };
        tokio::select! {
            _ = tokio::time::timeout(LIFETIME, connection) => {}
            () = slot.evicted() => {}
        }
    }

    fn respond(&self, path: &str) -> Response<String> {
        let page = self.content.load().pages.iter().copied().find(|page| page.path() == path);
        let (code, body) = match page {
            Some(page) => page.render(&*self.subject),
            None => (StatusCode::NOT_FOUND, "404 page not found\n".to_owned()),
        };
        let kind = match page {
            Some(Page::Metrics) => "text/plain; version=0.0.4; charset=utf-8",
            _ => "text/plain; charset=utf-8",
        };
        let mut response = Response::new(body);
        *response.status_mut() = code;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }
}

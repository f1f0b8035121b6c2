//! The private port, which `portolan top`, `tail`, `uses` and `flush` use.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream;
use http::header::{CONTENT_TYPE, HOST, ORIGIN};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use portolan_admin::flush::{self, Flushed};
use portolan_admin::selection::Clients;
use portolan_admin::{JSON, tail, top, uses};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Notify};
use tokio::task::spawn_blocking;

use super::page::Subject;
use super::peer::{self, Access};
use super::site::{LIFETIME, protocol};
use crate::connections::Slot;
use crate::observe;

/// Room for the addresses of 20,000 dual-stack pods.
const MAX_BODY: usize = 1 << 20;

type Body = UnsyncBoxBody<Bytes, Infallible>;

type Refusal = (StatusCode, String);

pub(super) struct Private {
    subject: Arc<dyn Subject>,
    access: Access,
    /// Held while the table of sockets is read, so that a flood of connections takes one thread.
    checking: Arc<Mutex<()>>,
}

/// What one connection's request needs to know of it.
struct Link {
    peer: SocketAddr,
    local: SocketAddr,
    /// Notified when the response is a stream, which may outlast the usual limit.
    streams: Notify,
}

impl Private {
    pub fn new(subject: Arc<dyn Subject>, access: Access) -> Arc<Self> {
        Arc::new(Self { subject, access, checking: Arc::default() })
    }

    pub async fn serve(self: Arc<Self>, stream: TcpStream, slot: Slot) {
        let (Ok(peer), Ok(local)) = (stream.peer_addr(), stream.local_addr()) else { return };
        let link = Arc::new(Link { peer, local, streams: Notify::new() });
        let service = service_fn({
            let link = link.clone();
            move |request| self.clone().respond(request, link.clone())
        });
        let mut connection = Box::pin(protocol().serve_connection(TokioIo::new(stream), service));
        slot.touch(Instant::now());
        tokio::select! {
            _ = tokio::time::timeout(LIFETIME, &mut connection) => return,
            () = slot.evicted() => return,
            () = link.streams.notified() => {}
        }
        // Streams have limits of their own, so this one gives up its slot, and no other connection can
        // evict it.
        drop(slot);
        _ = connection.await;
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
        link: Arc<Link>,
    ) -> Result<Response<Body>, Infallible> {
        let (code, kind, body) = match self.route(request, &link).await {
            Ok(body) => (StatusCode::OK, JSON, body),
            Err((code, reason)) => (code, "text/plain; charset=utf-8", whole(reason + "\n")),
        };
        let mut response = Response::new(body);
        *response.status_mut() = code;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        Ok(response)
    }

    async fn route(&self, request: Request<Incoming>, link: &Link) -> Result<Body, Refusal> {
        let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
        if !host.is_some_and(portolan_admin::loopback::is_host) {
            return Err((StatusCode::FORBIDDEN, "ask for localhost or 127.0.0.1".into()));
        }
        self.admit(link).await?;
        match request.uri().path() {
            top::PATH if request.method() == Method::GET => {
                Ok(json(&self.subject.top(&Clients::default())))
            }
            top::PATH => {
                let clients = arguments(request).await?;
                Ok(json(&self.subject.top(&clients)))
            }
            path @ (flush::PATH | flush::PREVIEW_PATH) => {
                let removes = path == flush::PATH;
                let (names, subject) = (arguments(request).await?, self.subject.clone());
                let flushed = spawn_blocking(move || {
                    let found = subject.preview_flush(&names);
                    let entries = if removes { subject.flush(&names) } else { found.entries };
                    Flushed { entries, ..found }
                });
                Ok(json(&flushed.await.map_err(fault)?))
            }
            uses::PATH => {
                let chunks = observe::record::report(arguments(request).await?).await;
                let reason = "this server keeps no record, since --record-size is 0";
                let mut chunks = chunks.ok_or((StatusCode::CONFLICT, reason.into()))?;
                link.streams.notify_one();
                let chunks = stream::poll_fn(move |context| chunks.poll_recv(context));
                let frames = stream::StreamExt::map(chunks, |it| Ok(Frame::data(Bytes::from(it))));
                Ok(StreamBody::new(frames).boxed_unsync())
            }
            tail::PATH => {
                let feed =
                    observe::tail::subscribe(arguments(request).await?).ok_or_else(|| {
                        let reason =
                            format!("{} tails run already; end one", observe::tail::MAX_LISTENERS);
                        (StatusCode::TOO_MANY_REQUESTS, reason)
                    })?;
                link.streams.notify_one();
                Ok(endless(feed))
            }
            tail::UPDATE_PATH => match observe::tail::update(arguments(request).await?) {
                true => Ok(json(&())),
                false => Err((StatusCode::GONE, "that tail has ended".into())),
            },
            _ => Err((StatusCode::NOT_FOUND, "404 page not found".into())),
        }
    }

    async fn admit(&self, link: &Link) -> Result<(), Refusal> {
        if self.access == Access::All {
            return Ok(());
        }
        let (peer, local) = (link.peer, link.local);
        let turn = self.checking.clone().lock_owned().await;
        let checked = spawn_blocking(move || {
            let _turn = turn;
            peer::check(peer, local)
        });
        checked.await.map_err(fault)?.map_err(|reason| (StatusCode::FORBIDDEN, reason))
    }
}

/// Reads a command's arguments. A web page can post to loopback, but the browser names the page's
/// origin, and sends JSON only after a preflight request, which is refused here.
async fn arguments<T: DeserializeOwned>(request: Request<Incoming>) -> Result<T, Refusal> {
    let headers = request.headers();
    let is_json = headers.get(CONTENT_TYPE).is_some_and(|kind| kind == JSON);
    if request.method() != Method::POST || !is_json || headers.contains_key(ORIGIN) {
        return Err((StatusCode::FORBIDDEN, format!("POST {JSON}, and not from a web page")));
    }
    let body = Limited::new(request.into_body(), MAX_BODY).collect().await;
    let body = body.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?.to_bytes();
    serde_json::from_slice(&body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
}

fn fault(error: tokio::task::JoinError) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

fn whole(text: String) -> Body {
    Full::from(text).boxed_unsync()
}

fn json(value: &impl Serialize) -> Body {
    whole(serde_json::to_string(value).unwrap_or_default())
}

fn endless(feed: observe::tail::Feed) -> Body {
    let chunks = stream::unfold(feed, |mut feed| async move {
        Some((Ok(Frame::data(Bytes::from(feed.next_chunk().await))), feed))
    });
    StreamBody::new(chunks).boxed_unsync()
}

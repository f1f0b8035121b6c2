//! The listener, and each connection.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{LocalSet, spawn_blocking, spawn_local};
use tokio::time::{sleep, timeout};

use crate::guard;
use crate::site::{Body, Reply, Site};

/// How long another user's connection is kept, to tell it why it is refused.
const REFUSAL_TIME: Duration = Duration::from_secs(2);

/// Serves `site` on a listener that is bound to loopback, until the future is dropped.
pub async fn serve(listener: std::net::TcpListener, site: Site) -> Result<Infallible> {
    listener.set_nonblocking(true)?;
    let (local, listener) = (listener.local_addr()?, TcpListener::from_std(listener)?);
    let site = Rc::new(site);
    let accepting = async {
        loop {
            let Ok((stream, peer)) = listener.accept().await else {
                sleep(REFUSAL_TIME).await;
                continue;
            };
            match spawn_blocking(move || guard::is_own_user(peer, local)).await? {
                true => drop(spawn_local(converse(stream, Some(site.clone())))),
                false => drop(spawn_local(timeout(REFUSAL_TIME, converse(stream, None)))),
            }
        }
    };
    LocalSet::new().run_until(accepting).await
}

/// Another user's connection gets no `site`.
async fn converse(stream: TcpStream, site: Option<Rc<Site>>) {
    let service = service_fn(|request: Request<Incoming>| {
        let site = site.as_ref().ok_or(guard::OTHER_USER);
        async move {
            let checked = site
                .and_then(|site| Ok((site, guard::check(request.method(), request.headers())?)));
            Ok::<_, Infallible>(response(match checked {
                Ok((site, initiator)) => site.reply(request.uri(), initiator).await,
                Err((status, reason)) => Reply::whole(status, "text/plain", format!("{reason}\n")),
            }))
        }
    });
    let mut protocol = http1::Builder::new();
    _ = protocol.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await;
}

fn response(reply: Reply) -> Response<Body> {
    let mut response = Response::new(reply.body);
    *response.status_mut() = reply.status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(reply.kind));
    for (name, value) in guard::HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if let Some(Ok(location)) = reply.location.map(HeaderValue::try_from) {
        headers.insert(LOCATION, location);
        *response.status_mut() = StatusCode::SEE_OTHER;
    }
    response
}

//! Sends requests with one set of credentials, over one connection where HTTP/2 is offered.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::{ACCEPT, AUTHORIZATION, HeaderValue, USER_AGENT};
use http::{Request, Response, Version};
use kube::client::Body;
use tokio::sync::{Mutex, SemaphorePermit};

use super::credentials::{self, Credentials};
use super::failure::Failure;
use super::reply::{JSON, PROTOBUF, Reply, within};
use super::throttle::Throttle;
use super::transport::Protocol;
use crate::identity::Identity;
use crate::stats::Shared;
use crate::timing::Timing;
use crate::{Connection, Error};

pub(super) struct Session {
    pub identity: Identity,
    pub timing: Timing,
    pub shared: Arc<Shared>,
    /// When etcd's revision was last asked for on behalf of quiet watches, and the result.
    pub last_revision: Mutex<Option<(Instant, Result<u64, Failure>)>>,
    client: kube::Client,
    token_file: Option<String>,
    throttle: Rc<Throttle>,
    /// Held during the first request, so that the others find its connection and share it.
    connecting: Mutex<()>,
    /// Whether the first request got a reply, or else why not.
    connected: OnceCell<Result<(), String>>,
    /// Whether the connection has pings. The next session inherits it, since its first watch is sent
    /// before any reply shows the protocol.
    has_pings: Rc<Cell<bool>>,
}

impl Session {
    pub async fn open(
        connection: &Connection,
        timing: &Timing,
        throttle: Rc<Throttle>,
        has_pings: Rc<Cell<bool>>,
        shared: Arc<Shared>,
    ) -> Result<Self, Error> {
        let (connection, connect) = (connection.clone(), timing.connect);
        let protocol = Protocol::Http2 { ping_after: timing.ping_after, timeout: timing.grace };
        // This may run a kubeconfig's credential plugin, which must not block the cluster's thread.
        let opened = tokio::task::spawn_blocking(move || {
            let mut credentials = Credentials::read(&connection)?;
            credentials.config.connect_timeout = Some(connect);
            let (identity, token_file) = (credentials.identity(), credentials.token_file.clone());
            Ok::<_, Error>((credentials.into_client(protocol)?, identity, token_file))
        });
        let (client, identity, token_file) =
            opened.await.map_err(|error| Error::Connection(error.to_string()))??;
        // Without TLS there is no HTTP/2, and so no connection to wait for.
        let is_plain = identity.address.starts_with("http://");
        shared.count_request(|requests| requests.host = identity.host().to_owned());
        Ok(Self {
            identity,
            timing: timing.clone(),
            shared,
            last_revision: Mutex::default(),
            client,
            token_file,
            throttle,
            connecting: Mutex::default(),
            connected: if is_plain { Ok(()).into() } else { OnceCell::new() },
            has_pings,
        })
    }

    /// Whether the last reply came over HTTP/2, whose pings notice a dead connection.
    pub fn has_pings(&self) -> bool {
        self.has_pings.get()
    }

    /// Waits for the rate limit. The request counts as in flight until the permit is dropped.
    pub async fn admit(&self) -> SemaphorePermit<'_> {
        let began = Instant::now();
        let permit = self.throttle.admit().await;
        self.shared
            .count_request(|requests| requests.throttled.observe(began.elapsed().as_secs_f64()));
        permit
    }

    /// Waits up to `limit` for the start of a successful reply.
    pub async fn send(&self, request: Request<Vec<u8>>, limit: Duration) -> Result<Reply, Failure> {
        let request = self.with_headers(request)?;
        let is_json = request.headers().get(ACCEPT).is_some_and(|format| format == JSON);
        let connecting =
            Some(self.connecting.lock().await).filter(|_| self.connected.get().is_none());
        if let Some(Err(problem)) = self.connected.get() {
            return Err(Failure::Unreachable(problem.clone()));
        }
        let response = within(limit, self.client.send(request))
            .await
            .and_then(|sent| sent.map_err(|error| self.unreachable(&error)));
        self.note(&response);
        drop(connecting);
        Reply::new(response?, is_json, limit).await
    }

    fn note(&self, response: &Result<Response<Body>, Failure>) {
        self.connected.get_or_init(|| response.as_ref().map(drop).map_err(Failure::to_string));
        let response = response.as_ref().ok();
        if let Some(response) = response {
            self.has_pings.set(response.version() == Version::HTTP_2);
        }
        let code = response.map(|response| response.status().as_u16());
        self.shared.count_request(|requests| *requests.codes.entry(code).or_default() += 1);
    }

    /// Names only the innermost cause, since the outer ones are just layers of the HTTP client.
    pub fn unreachable(&self, error: &dyn std::error::Error) -> Failure {
        let cause =
            std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Failure::Unreachable(format!("no reply from {}: {cause}", self.identity.address))
    }

    fn with_headers(&self, request: Request<Vec<u8>>) -> Result<Request<Body>, Failure> {
        let mut request = request.map(|_| Body::empty());
        let headers = request.headers_mut();
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static(PROTOBUF));
        headers.insert(
            USER_AGENT,
            HeaderValue::from_static(concat!("portolan/", env!("CARGO_PKG_VERSION"))),
        );
        if let Some(path) = &self.token_file {
            let token = credentials::token(path).map_err(|error| self.unreachable(&error))?;
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|error| self.unreachable(&error))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        Ok(request)
    }
}

//! Requests to the API server over one connection, none of which waits without a deadline.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, USER_AGENT};
use http::{Request, Response};
use http_body_util::{BodyExt, Limited};
use kube::api::{ListParams, WatchParams};
use kube::client::Body;
use tokio::time::{Instant, timeout};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use super::credentials::{self, Credentials};
use super::failure::Failure;
use crate::protobuf::{Event, Item, ListDecoder, Status, WatchDecoder};
use crate::resource::Resource;
use crate::snapshot::Identity;
use crate::timing::Timing;
use crate::{Connection, Error};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// client-go's page size, which the API server's fairness rules are tuned for.
const PAGE: u32 = 500;
const LONGEST_REFUSAL: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Freshness {
    /// Whatever the API server's cache holds: the cheapest for it.
    Cached,
    /// What etcd holds, so that a lagging replica cannot take us back in time.
    Consistent,
}

pub(super) struct Session {
    client: kube::Client,
    token_file: Option<String>,
    timing: Timing,
    pub identity: Identity,
}

impl Session {
    pub async fn open(connection: &Connection, timing: &Timing) -> Result<Self, Error> {
        let (connection, timing) = (connection.clone(), timing.clone());
        // This may run a kubeconfig's credential plugin, which must not hold up other watches.
        let opened = tokio::task::spawn_blocking(move || {
            let mut credentials = Credentials::read(&connection)?;
            credentials.config.connect_timeout = Some(timing.connect);
            let (identity, token_file) = (credentials.identity(), credentials.token_file.clone());
            Ok(Self { client: credentials.into_client()?, token_file, timing, identity })
        });
        opened.await.map_err(|error| Error::Connection(error.to_string()))?
    }

    /// Passes on every item as it arrives, and returns the version to watch from.
    pub async fn list(
        &self,
        resource: &Resource,
        freshness: Freshness,
        patience: Duration,
        mut each: impl FnMut(Item),
    ) -> Result<String, Failure> {
        let mut params = ListParams {
            label_selector: resource.label_selector(),
            field_selector: resource.field_selector(),
            ..ListParams::default()
        };
        params = match freshness {
            Freshness::Cached => params.at("0"),
            Freshness::Consistent => params.limit(PAGE),
        };
        loop {
            let mut body = self
                .send(kube::core::Request::new(resource.path()).list(&params), patience)
                .await?;
            let mut decoder = ListDecoder::new(resource.kind);
            while let Some(bytes) = next_bytes(&mut body, patience).await? {
                decoder.feed(&bytes, &mut each)?;
            }
            let page = decoder.finish()?;
            if page.next.is_empty() {
                return Ok(page.version);
            }
            params.continue_token = Some(page.next);
        }
    }

    /// Passes on items and bookmarks until the server ends the watch, as it is asked to after `seconds`.
    pub async fn watch(
        &self,
        resource: &Resource,
        version: &str,
        seconds: u32,
        mut each: impl FnMut(Event),
    ) -> Result<(), Failure> {
        let params = WatchParams {
            label_selector: resource.label_selector(),
            field_selector: resource.field_selector(),
            timeout: Some(seconds),
            bookmarks: true,
            ..WatchParams::default()
        };
        let request = kube::core::Request::new(resource.path()).watch(&params, version);
        let mut body = self.send(request, self.timing.longest_silence()).await?;
        let (end, grace) =
            (Instant::now() + Duration::from_secs(seconds.into()), self.timing.grace);
        let mut decoder = WatchDecoder::new(resource.kind);
        while let Some(bytes) =
            next_bytes(&mut body, end.saturating_duration_since(Instant::now()) + grace).await?
        {
            let mut error = None;
            decoder.feed(&bytes, |event| match event {
                Event::Error(status) => error = Some(status),
                event if error.is_none() => each(event),
                _ => {}
            })?;
            if let Some(Status { code, message }) = error {
                return Err(refused(code.try_into().unwrap_or(500), &message, None));
            }
        }
        decoder.finish().map_err(|_| Failure::Broken)
    }

    /// Names only the last cause: the ones before it are the layers of the HTTP client.
    fn unreachable(&self, error: &dyn std::error::Error) -> Failure {
        let cause =
            std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Failure::Unreachable(format!("no reply from {}: {cause}", self.identity.address))
    }

    async fn send(
        &self,
        request: Result<Request<Vec<u8>>, kube::core::request::Error>,
        patience: Duration,
    ) -> Result<Body, Failure> {
        let mut request = request.map_err(|error| self.unreachable(&error))?.map(|_| Body::empty());
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static(PROTOBUF));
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

        let response = patiently(patience, self.client.send(request))
            .await?
            .map_err(|error| self.unreachable(&error))?;
        if !response.status().is_success() {
            return Err(patiently(patience, refusal(response)).await?);
        }
        match response.headers().get(CONTENT_TYPE) {
            Some(sent) if sent.as_bytes().starts_with(PROTOBUF.as_bytes()) => {
                Ok(response.into_body())
            }
            sent => Err(Failure::Unreachable(format!(
                "the reply is {:?}, not protobuf; is this the address of an API server?",
                sent.and_then(|sent| sent.to_str().ok()).unwrap_or("untyped")
            ))),
        }
    }
}

async fn next_bytes(body: &mut Body, patience: Duration) -> Result<Option<Bytes>, Failure> {
    let frame =
        patiently(patience, body.frame()).await?.transpose().map_err(|_| Failure::Broken)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// Also mutes `kube`, which would log an error for every attempt of an outage.
async fn patiently<T>(patience: Duration, work: impl Future<Output = T>) -> Result<T, Failure> {
    timeout(patience, work.with_subscriber(Dispatch::none()))
        .await
        .map_err(|_| Failure::Silent(patience))
}

async fn refusal(response: Response<Body>) -> Failure {
    let (head, body) = response.into_parts();
    let retry_after =
        head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let body = Limited::new(body, LONGEST_REFUSAL)
        .collect()
        .await
        .map(|body| body.to_bytes())
        .unwrap_or_default();
    // The API server's overload filter and any proxy before it answer in text.
    let message = Status::from_body(body.clone())
        .map_or_else(|| String::from_utf8_lossy(&body).into(), |status| status.message);
    refused(head.status.as_u16(), &message, retry_after.map(Duration::from_secs))
}

fn refused(code: u16, message: &str, retry_after: Option<Duration>) -> Failure {
    let one_line =
        message.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(400).collect();
    Failure::Refused { code, message: one_line, retry_after }
}

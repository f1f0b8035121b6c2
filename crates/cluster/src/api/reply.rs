//! Reads the API server's replies, never waiting without a deadline.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::GzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response};
use http_body_util::{BodyExt, Limited};
use k8s_openapi::jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::client::Body;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use super::failure::Failure;
use crate::protobuf::{Malformed, Status};

pub(super) const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
pub(super) const JSON: &str = "application/json";
const LONGEST_REFUSAL: usize = 16 << 10;
/// The API server asks for about half a minute at most. This bounds a proxy's mistake.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The body of a successful reply.
pub(super) struct Reply {
    body: Body,
    gzip: Option<GzDecoder<Vec<u8>>>,
}

impl Reply {
    pub async fn new(
        response: Response<Body>,
        is_json: bool,
        limit: Duration,
    ) -> Result<Self, Failure> {
        if !response.status().is_success() {
            return Err(within(limit, refusal(response)).await?);
        }
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let format = header(CONTENT_TYPE).unwrap_or("untyped");
        let (wanted, name) = if is_json { (JSON, "JSON") } else { (PROTOBUF, "protobuf") };
        if !format.starts_with(wanted) {
            return Err(Failure::Unreachable(format!(
                "the reply is {format:?}, not {name}; is this the address of an API server?"
            )));
        }
        let gzip = (header(CONTENT_ENCODING) == Some("gzip")).then(|| GzDecoder::new(Vec::new()));
        Ok(Self { body: response.into_body(), gzip })
    }

    /// Passes on the next bytes that arrive within `limit`. Returns false at the end.
    pub async fn read(
        &mut self,
        limit: Duration,
        mut each: impl FnMut(&[u8]) -> Result<(), Malformed>,
    ) -> Result<bool, Failure> {
        let frame = within(limit, self.body.frame()).await?.transpose();
        let Some(frame) = frame.map_err(|_| Failure::Broken)? else {
            if let Some(gzip) = &mut self.gzip {
                gzip.try_finish().map_err(|_| Failure::Broken)?;
                each(gzip.get_ref())?;
            }
            return Ok(false);
        };
        let bytes: Bytes = frame.into_data().unwrap_or_default();
        let Some(gzip) = &mut self.gzip else { return Ok(each(&bytes).map(|()| true)?) };
        // Each write inflates at most the decoder's own buffer, however well the input compresses.
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let used = gzip.write(rest).ok().filter(|used| *used > 0).ok_or(Failure::Broken)?;
            rest = &rest[used..];
            each(gzip.get_ref())?;
            gzip.get_mut().clear();
        }
        Ok(true)
    }
}

/// Runs a request with a deadline. It also mutes `kube`, which would log an error for every attempt of
/// an outage.
pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    tokio::time::timeout(limit, work.with_subscriber(Dispatch::none()))
        .await
        .map_err(|_| Failure::Silent(limit))
}

async fn refusal(response: Response<Body>) -> Failure {
    let (head, body) = response.into_parts();
    let wait = head.headers.get(RETRY_AFTER).and_then(retry_after).unwrap_or_default();
    let body = Limited::new(body, LONGEST_REFUSAL)
        .collect()
        .await
        .map(|body| body.to_bytes())
        .unwrap_or_default();
    // The API server's overload filter and any proxy before it answer in text.
    let message = Status::from_body(body.clone())
        .or_else(|| crate::json::refusal(&body))
        .map_or_else(|| String::from_utf8_lossy(&body).into(), |status| status.message);
    Failure::refused(head.status.as_u16(), &message, wait)
}

/// The header holds a number of seconds or a date (RFC 9110, 10.2.3).
fn retry_after(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?;
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        Timestamp::now().duration_until(date).try_into().ok()
    };
    let wait = text.parse().ok().map(Duration::from_secs).or_else(until_date)?;
    Some(wait.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for (text, seconds) in [
            ("45", Some(45)),
            ("18446744073709551615", Some(3600)),
            ("Tue, 31 Dec 2999 23:59:59 GMT", Some(3600)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", None),
            ("soon", None),
        ] {
            let wait = retry_after(&HeaderValue::from_str(text).unwrap());
            assert_eq!(wait, seconds.map(Duration::from_secs), "{text}");
        }
    }
}

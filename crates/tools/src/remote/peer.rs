//! One server's private port, reached directly or through port-forwarding.

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1;
use kube::api::{Api, Portforwarder};
use portolan_admin::JSON;
use portolan_admin::top;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::deadline::in_time;
use super::pods::Pod;
use crate::objects::plainly;
use crate::present::escape;

/// The largest reply that is read whole: several times a report full of the longest names.
const MAX_REPLY: usize = 4 << 20;

/// How much is read of the reason for a refusal.
const MAX_REASON: usize = 1024;

pub enum Peer {
    Local(SocketAddr),
    Pod(kube::Client, Box<Pod>),
}

/// A successful response, whose body is still to be read.
pub struct Reply {
    body: Incoming,
    _tunnel: Option<Tunnel>,
}

/// In a pod, `kubectl exec` gives this command the server's environment.
pub fn address_beside() -> Result<SocketAddr> {
    configured(std::env::var(top::VARIABLE).ok().as_deref())
}

/// Where a server listens that was given `setting` as `--top`.
fn configured(setting: Option<&str>) -> Result<SocketAddr> {
    match setting.unwrap_or(top::DEFAULT_ADDRESS) {
        "off" => bail!("the server has `top` turned off; remove --top off or {}", top::VARIABLE),
        text => top::parse_address(text).map_err(|cure| anyhow!("{}: {cure}", top::VARIABLE)),
    }
}

impl Peer {
    /// Its address, or `namespace/pod`.
    pub fn title(&self) -> String {
        match self {
            Self::Local(address) => address.to_string(),
            Self::Pod(_, pod) => pod.title(),
        }
    }

    /// Sends `arguments` to one of its paths.
    pub async fn post(&self, path: &str, arguments: &impl Serialize) -> Result<Reply> {
        let request = Request::post(path).header(HOST, "localhost").header(CONTENT_TYPE, JSON);
        let request = request.body(serde_json::to_string(arguments)?)?;
        let exchange = async {
            match self {
                Self::Local(address) => {
                    Ok((send(TcpStream::connect(address).await?, request).await?, None))
                }
                Self::Pod(client, pod) => forward(client, pod, request).await,
            }
        };
        let (response, tunnel) = in_time(exchange).await?;
        let status = response.status();
        let reply = Reply { body: response.into_body(), _tunnel: tunnel };
        match status {
            StatusCode::OK => Ok(reply),
            StatusCode::NOT_FOUND => {
                bail!("it answers {status}, so it is not Portolan, or too old")
            }
            _ => {
                let reason = reply.bytes(MAX_REASON).await.unwrap_or_default();
                bail!("it answers {status}: {}", escape(String::from_utf8_lossy(&reason).trim()))
            }
        }
    }
}

impl Reply {
    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        self.json_within(MAX_REPLY).await
    }

    /// Like [`Self::json`], for a body of up to `limit` bytes.
    pub async fn json_within<T: DeserializeOwned>(self, limit: usize) -> Result<T> {
        let body = self.bytes(limit).await?;
        serde_json::from_slice(&body).context("it is not Portolan, or not of this version")
    }

    /// Reads the next piece of a body that should never end.
    pub async fn next_piece(&mut self) -> Result<Bytes> {
        let frame =
            self.body.frame().await.and_then(Result::ok).context("the connection closed")?;
        Ok(frame.into_data().unwrap_or_default())
    }

    /// A long body may take any time over a slow link, as long as it keeps coming.
    async fn bytes(mut self, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(frame) = in_time(async { Ok(self.body.frame().await.transpose()?) }).await? {
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
            ensure!(bytes.len() <= limit, "its reply has over {limit} bytes");
        }
        Ok(bytes)
    }
}

async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<String>,
) -> Result<Response<Incoming>> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    // The task ends once the response has been read or dropped.
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}

async fn forward(
    client: &kube::Client,
    pod: &Pod,
    request: Request<String>,
) -> Result<(Response<Incoming>, Option<Tunnel>)> {
    let port = configured(pod.top_setting())?.port();
    let api = Api::<v1::Pod>::namespaced(client.clone(), &pod.metadata.namespace);
    let opened = api.portforward(&pod.metadata.name, &[port]).await.map_err(|error| {
        anyhow!("{}. It needs `get` and `create` on pods/portforward", plainly(error))
    });
    let mut tunnel = Tunnel(opened?);
    let stream = tunnel.0.take_stream(port).context("the port was not forwarded")?;
    let refusal = tunnel.0.take_error(port).context("the port was not forwarded")?;
    tokio::select! {
        biased;
        Some(reason) = refusal => match reason.contains("connection refused") {
            true => Err(NotListening(port).into()),
            false => Err(anyhow!(reason)),
        },
        response = send(stream, request) => Ok((response?, Some(tunnel))),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("nothing listens on its port {0}")]
pub struct NotListening(u16);

/// Aborts the port forwarder when it is dropped. Its task would otherwise keep running.
struct Tunnel(Portforwarder);

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.0.abort();
    }
}

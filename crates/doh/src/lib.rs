//! DNS over HTTPS (RFC 8484) on one connection, with HTTP/2 or HTTP/1.1.
//!
//! It is a crate of its own so that HTTP's generic code is compiled for size.

use std::io;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{ACCEPT, CONTENT_TYPE, HOST};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::client::TlsStream;

/// The protocols to offer in the TLS handshake, best first.
pub const PROTOCOLS: [&[u8]; 2] = [b"h2", b"http/1.1"];

const MEDIA_TYPE: &str = "application/dns-message";
const MAX_MESSAGE: usize = 65_535;

/// The most that a response's head may take.
const MAX_HEAD: u32 = 16 * 1024;

/// What a connection may hold of replies that have not been read.
const WINDOW: u32 = 256 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpSettings {
    /// The server's host, with its port unless that is 443.
    pub authority: String,
    /// Whether requests use GET instead of POST.
    pub uses_get: bool,
}

/// Why a query got no reply.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server answered this one request with an error.
    #[error("HTTP status {0}")]
    Status(u16),
    /// The connection failed, or what came was no reply to the query.
    #[error(transparent)]
    Connection(#[from] io::Error),
}

/// Sends queries on one connection.
pub struct Session {
    sender: Sender,
    settings: HttpSettings,
}

enum Sender {
    /// HTTP/1.1 takes one request at a time, in the order in which they came.
    Http1(Mutex<http1::SendRequest<Full<Bytes>>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

/// Moves a connection's bytes while it is polled, and ends when the connection does.
pub type Driver = BoxFuture<'static, ()>;

impl Session {
    /// Begins the protocol that the TLS handshake chose.
    pub fn open(
        stream: TlsStream<TcpStream>,
        settings: HttpSettings,
    ) -> BoxFuture<'static, io::Result<(Self, Driver)>> {
        Box::pin(async move {
            let is_http2 = stream.get_ref().1.alpn_protocol() == Some(PROTOCOLS[0]);
            let stream = TokioIo::new(stream);
            let (sender, driver) = if is_http2 {
                let mut builder = http2::Builder::new(TokioExecutor::new());
                builder.max_header_list_size(MAX_HEAD).initial_connection_window_size(WINDOW);
                let (sender, driver) = builder.handshake(stream).await.map_err(io::Error::other)?;
                (Sender::Http2(sender), driver.map(drop).boxed())
            } else {
                let mut builder = http1::Builder::new();
                builder.max_buf_size(MAX_HEAD as usize);
                let (sender, driver) = builder.handshake(stream).await.map_err(io::Error::other)?;
                (Sender::Http1(sender.into()), driver.map(drop).boxed())
            };
            Ok((Self { sender, settings }, driver))
        })
    }

    /// Returns the reply to `query`, with the query's id. It is sent with id 0 (RFC 8484, 4.1).
    pub fn ask(&self, mut query: Vec<u8>) -> BoxFuture<'_, Result<Vec<u8>, Error>> {
        Box::pin(async move {
            let id = query.first_chunk_mut::<2>().map(std::mem::take).unwrap_or_default();
            let request = self.request(query).map_err(io::Error::other)?;
            let mut turn;
            let response = match &self.sender {
                Sender::Http1(sender) => {
                    turn = sender.lock().await;
                    turn.ready().await.map_err(io::Error::other)?;
                    turn.send_request(request).await
                }
                Sender::Http2(sender) => sender.clone().send_request(request).await,
            };
            let (head, body) = response.map_err(io::Error::other)?.into_parts();
            let body = Limited::new(body, MAX_MESSAGE).collect().await;
            if head.status != StatusCode::OK {
                return Err(Error::Status(head.status.as_u16()));
            }
            let mut reply = Vec::from(body.map_err(io::Error::other)?.to_bytes());
            reply.first_chunk_mut::<2>().into_iter().for_each(|place| *place = id);
            Ok(reply)
        })
    }

    fn request(&self, query: Vec<u8>) -> http::Result<Request<Full<Bytes>>> {
        let HttpSettings { authority, uses_get } = &self.settings;
        let builder = Request::builder().header(ACCEPT, MEDIA_TYPE);
        let (builder, uri) = match self.sender {
            Sender::Http1(_) => (builder.header(HOST, authority), "/dns-query".to_owned()),
            Sender::Http2(_) => (builder, format!("https://{authority}/dns-query")),
        };
        if *uses_get {
            builder.uri(uri + "?dns=" + &BASE64_URL_SAFE_NO_PAD.encode(query)).body(Full::default())
        } else {
            builder.method("POST").uri(uri).header(CONTENT_TYPE, MEDIA_TYPE).body(query.into())
        }
    }
}

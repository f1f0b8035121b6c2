//! A client's TLS connection, whose buffers count against the budget of [`Held`].
//!
//! `rustls` keeps up to 64 KiB of an unfinished message, in the handshake or after it, and does not
//! say how much. So the socket under it counts the bytes that have gone in since data last came out.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustls::ServerConfig;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;

use crate::connections::Slot;
use crate::held::Held;

/// What a connection may hold of replies that are encrypted and not yet sent.
pub const SEND_BUFFER: usize = 16 * 1024;

/// `rustls` reads this much at a time, so every connection has room for it. An ordinary handshake
/// fits, and is never turned away.
const READ_BUFFER: usize = 4096;

/// The most that its buffer grows to.
const MAX_BUFFER: usize = 64 * 1024;

pub struct TlsStream(tokio_rustls::server::TlsStream<Metered>);

struct Metered {
    socket: TcpStream,
    /// Bytes that were read since TLS last gave data.
    undelivered: usize,
    /// The size of the client's certificates, which stay for as long as the connection.
    certificates: usize,
    held: Held,
}

impl TlsStream {
    /// Does the handshake, and agrees on the ALPN `protocol` if the client offers it.
    pub async fn accept(
        socket: TcpStream,
        slot: &Slot,
        protocol: &[u8],
        config: impl FnOnce() -> Arc<ServerConfig>,
    ) -> io::Result<Self> {
        // A client that says nothing gets no buffer.
        socket.readable().await?;
        let socket = Metered { socket, undelivered: 0, certificates: 0, held: Held::new(slot) };
        // Each stage is boxed, so that a stalled one holds no room for the others.
        let handshake = {
            let start = Box::pin(LazyConfigAcceptor::new(Acceptor::default(), socket)).await?;
            let mut config = config();
            // With a fixed list, rustls would refuse a client that offers only other protocols.
            if start.client_hello().alpn().is_some_and(|mut all| all.any(|it| it == protocol)) {
                Arc::make_mut(&mut config).alpn_protocols = vec![protocol.into()];
            }
            Box::pin(start.into_stream_with(config, |tls| tls.set_buffer_limit(Some(SEND_BUFFER))))
        };
        let mut stream = handshake.await?;
        let (socket, tls) = stream.get_mut();
        socket.certificates = tls.peer_certificates().into_iter().flatten().map(|c| c.len()).sum();
        Ok(Self(stream))
    }
}

impl Metered {
    /// Returns whether there is room for what TLS holds.
    fn account(&mut self) -> bool {
        let bytes = self.undelivered.min(MAX_BUFFER) + self.certificates;
        // The buffer doubles as it grows.
        self.held.resize(if bytes <= READ_BUFFER { 0 } else { bytes.next_power_of_two() })
    }
}

impl AsyncRead for TlsStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        self.0.get_mut().0.undelivered = 0;
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.socket).poll_read(context, buffer);
        self.undelivered = self.undelivered.saturating_add(buffer.filled().len() - before);
        if read.is_pending() && !self.account() {
            return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
        }
        read
    }
}

macro_rules! write_through {
    ($outer:ty, $inner:tt) => {
        impl AsyncWrite for $outer {
            fn poll_write(
                mut self: Pin<&mut Self>,
                context: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.$inner).poll_write(context, bytes)
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                context: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.$inner).poll_write_vectored(context, slices)
            }

            fn is_write_vectored(&self) -> bool {
                self.$inner.is_write_vectored()
            }

            fn poll_flush(
                mut self: Pin<&mut Self>,
                context: &mut Context<'_>,
            ) -> Poll<io::Result<()>> {
                Pin::new(&mut self.$inner).poll_flush(context)
            }

            fn poll_shutdown(
                mut self: Pin<&mut Self>,
                context: &mut Context<'_>,
            ) -> Poll<io::Result<()>> {
                Pin::new(&mut self.$inner).poll_shutdown(context)
            }
        }
    };
}

write_through!(TlsStream, 0);
write_through!(Metered, socket);

//! A client's connection, with or without TLS, as two halves that can be awaited side by side.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::shared::Shared;
use crate::connections::Slot;
use crate::lock;
use crate::tls_stream::{SEND_BUFFER, TlsStream};

/// Both halves belong to one task, so the lock is never contended.
type Session = Mutex<Box<TlsStream>>;

pub enum Stream {
    Plain(TcpStream),
    Tls(Session),
}

pub enum StreamReader<'a> {
    Plain(ReadHalf<'a>),
    Tls(&'a Session),
}

pub enum Writer<'a> {
    Plain(WriteHalf<'a>),
    /// The session, and the count of bytes that are encrypted, but have not all reached the socket.
    Tls(&'a Session, usize),
}

impl Stream {
    /// Does the handshake if the listener has TLS, within the time allowed for a first query.
    pub async fn accept(stream: TcpStream, listener: &Shared, slot: &Slot) -> Option<Self> {
        let (certificate, timeout) = {
            let service = listener.service.load();
            (service.certificate.clone(), service.timeouts.read)
        };
        let Some(certificate) = certificate else { return Some(Self::Plain(stream)) };
        // Boxed, so that plain connections do not each reserve room for it.
        let handshake =
            Box::pin(tokio::time::timeout(timeout, certificate.accept(stream, slot, b"dot")));
        tokio::select! {
            session = handshake => Some(Self::Tls(session.ok()??.into())),
            () = slot.evicted() => None,
        }
    }

    pub fn split(&mut self) -> (StreamReader<'_>, Writer<'_>) {
        match self {
            Self::Plain(stream) => {
                let (reader, writer) = stream.split();
                (StreamReader::Plain(reader), Writer::Plain(writer))
            }
            Self::Tls(session) => (StreamReader::Tls(session), Writer::Tls(session, 0)),
        }
    }
}

/// Sends TLS's closing alert, if the socket takes it at once.
impl Drop for Stream {
    fn drop(&mut self) {
        if let Self::Tls(session) = self {
            _ = Pin::new(&mut *lock(session))
                .poll_shutdown(&mut Context::from_waker(Waker::noop()));
        }
    }
}

impl StreamReader<'_> {
    /// The socket, for another protocol. It is `None` under TLS.
    pub fn plain(&self) -> Option<&TcpStream> {
        match self {
            Self::Plain(half) => Some(half.as_ref()),
            Self::Tls(_) => None,
        }
    }

    pub fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self {
            Self::Plain(half) => Pin::new(half).poll_read(context, buffer),
            Self::Tls(session) => match Pin::new(&mut *lock(session)).poll_read(context, buffer) {
                // A client that stops sending without TLS's closing alert is still owed its replies.
                Poll::Ready(Err(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                    Poll::Ready(Ok(()))
                }
                other => other,
            },
        }
    }
}

impl Writer<'_> {
    /// Returns how many bytes reached the socket. After a cancelled call, the next call's `bytes` must
    /// start with the same bytes.
    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        poll_fn(|context| match self {
            Self::Plain(half) => Pin::new(half).poll_write(context, bytes),
            Self::Tls(session, unsent) => {
                let session = &mut *lock(session);
                if *unsent == 0 {
                    *unsent = ready!(Pin::new(&mut *session).poll_write(context, bytes))?;
                }
                Pin::new(session).poll_flush(context).map_ok(|()| std::mem::take(unsent))
            }
        })
        .await
    }

    /// The most bytes that TLS holds in encrypted form, while this many bytes are unsent.
    pub fn encrypted_copy(&self, unsent: usize) -> usize {
        match self {
            Self::Plain(_) => 0,
            Self::Tls(..) => unsent.min(SEND_BUFFER),
        }
    }

    /// A shortcut for plain TCP. Under TLS it leaves the bytes to [`Self::write`].
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(half) => half.try_write(bytes),
            Self::Tls(..) => Err(ErrorKind::WouldBlock.into()),
        }
    }
}

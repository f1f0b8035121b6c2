//! Messages on a TCP connection, in both directions at once.

use std::borrow::Borrow;
use std::io::{self, ErrorKind};

use prost::Message;
use prost::bytes::{Buf, BytesMut};
use tokio::io::Interest;
use tokio::net::TcpStream;

/// The largest DNS message, with room for the other fields.
const MAX_MESSAGE: usize = 66 * 1024;

const READ_SIZE: usize = 4096;

/// One end of a relay's connection. Each message follows its length, in four bytes.
pub struct Connection<S = TcpStream> {
    stream: S,
    input: BytesMut,
    output: BytesMut,
}

impl<S: Borrow<TcpStream>> Connection<S> {
    /// `received` has been read from `stream` already.
    pub fn new(stream: S, received: &[u8]) -> Self {
        Self { stream, input: received.into(), output: BytesMut::new() }
    }

    /// Queues a message for [`Self::exchange`] to send.
    pub fn send(&mut self, message: &impl Message) {
        self.output.extend_from_slice(&(message.encoded_len() as u32).to_be_bytes());
        message.encode(&mut self.output).expect("the buffer grows");
    }

    pub fn unsent(&self) -> usize {
        self.output.len()
    }

    /// The next message, if all of it has been read.
    pub fn receive<M: Message + Default>(&mut self) -> io::Result<Option<M>> {
        let Some((len, rest)) = self.input.split_first_chunk() else { return Ok(None) };
        let len = u32::from_be_bytes(*len) as usize;
        if len > MAX_MESSAGE {
            return Err(io::Error::new(ErrorKind::InvalidData, "the peer is no Portolan"));
        }
        let Some(bytes) = rest.get(..len) else { return Ok(None) };
        let message = M::decode(bytes)?;
        consume(&mut self.input, size_of::<u32>() + len);
        Ok(Some(message))
    }

    /// Waits until it has sent something or, if it `may_read`, has read something. Cancelling it
    /// loses nothing. The end of the stream is an error.
    pub async fn exchange(&mut self, may_read: bool) -> io::Result<()> {
        let interest = match (may_read, self.output.is_empty()) {
            (true, true) => Interest::READABLE,
            (true, false) => Interest::READABLE | Interest::WRITABLE,
            (false, _) => Interest::WRITABLE,
        };
        // A socket that is always ready must not keep the thread from its other tasks.
        tokio::task::consume_budget().await;
        let ready = self.stream.borrow().ready(interest).await?;
        if ready.is_writable() {
            self.flush()?;
        }
        if may_read && ready.is_readable() {
            self.input.reserve(READ_SIZE);
            if unless_blocked(self.stream.borrow().try_read_buf(&mut self.input))? == Some(0) {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"));
            }
            consume(&mut self.input, 0);
        }
        Ok(())
    }

    /// Sends as much as the socket takes at once.
    fn flush(&mut self) -> io::Result<()> {
        if let Some(len) = unless_blocked(self.stream.borrow().try_write(&self.output))? {
            consume(&mut self.output, len);
        }
        Ok(())
    }
}

/// A replica may have thousands of idle connections, so an empty buffer is given back.
fn consume(buffer: &mut BytesMut, len: usize) {
    buffer.advance(len);
    if buffer.is_empty() {
        *buffer = BytesMut::new();
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}

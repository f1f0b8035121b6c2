//! Keeps a connection to a receiver, and speaks Frame Streams on it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use portolan_corefile::config::{Dnstap, Host, Receiver};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;

use super::queue::{Frames, Queue};
use crate::connections::Duplex;

/// The time limit for the handshakes together, and for each write.
const TIMEOUT: Duration = Duration::from_secs(10);

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Frames gather for this long after each write, so that workers seldom have to wake the task.
const GATHER_FOR: Duration = Duration::from_millis(5);

// The types of control frame.
const ACCEPT: u32 = 1;
const START: u32 = 2;
const STOP: u32 = 3;
const READY: u32 = 4;
const FINISH: u32 = 5;

/// A control frame's field: its type, its length and its text.
const CONTENT_TYPE: &[u8] = b"\0\0\0\x01\0\0\0\x16protobuf:dnstap.Dnstap";

/// Frame Streams allows no longer control frame.
const MAX_CONTROL: u32 = 512;

type Stream = Box<dyn Duplex>;

/// Runs until the queue is closed.
pub async fn run(directive: Dnstap, queue: Arc<Queue>) {
    let (receiver, mut has_warned) = (&directive.receiver, false);
    loop {
        let session = async {
            let stream = timeout(TIMEOUT, connect(&directive)).await??;
            if std::mem::take(&mut has_warned) {
                tracing::info!("plugin/dnstap: connected to {receiver}");
            }
            send(stream, &queue).await
        };
        let Err(error) = session.await else { return };
        if !std::mem::replace(&mut has_warned, true) {
            tracing::warn!("plugin/dnstap: cannot send to {receiver}, and will retry: {error}");
        }
        if timeout(RETRY_AFTER, queue.closed()).await.is_ok() {
            return;
        }
    }
}

async fn connect(directive: &Dnstap) -> io::Result<Stream> {
    let mut stream: Stream = match &directive.receiver {
        Receiver::Unix(path) => Box::new(UnixStream::connect(path).await?),
        Receiver::Tcp(address) => Box::new(TcpStream::connect(address.to_string()).await?),
        Receiver::Tls(address) => {
            let stream = TcpStream::connect(address.to_string()).await?;
            let name = match &address.host {
                Host::Name(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
                Host::Address(_) | Host::Any => stream.peer_addr()?.ip().into(),
            };
            let config =
                portolan_tls::client_config(!directive.skipverify).map_err(io::Error::other)?;
            Box::new(TlsConnector::from(Arc::new(config)).connect(name, stream).await?)
        }
    };
    write_control(&mut stream, READY, CONTENT_TYPE).await?;
    read_control(&mut stream, ACCEPT).await?;
    write_control(&mut stream, START, CONTENT_TYPE).await?;
    Ok(stream)
}

async fn send(mut stream: Stream, queue: &Queue) -> io::Result<()> {
    let mut frames = Frames::default();
    loop {
        tokio::select! {
            biased;
            // A receiver says nothing until we stop. Noticing that it has gone saves the next frames.
            _ = stream.read_u8() => return Err(io::Error::other("it closed the connection")),
            has_frames = queue.take(&mut frames) => if !has_frames {
                break;
            },
        }
        timeout(TIMEOUT, write(&mut stream, &frames.bytes)).await??;
        frames.clear();
        sleep(GATHER_FOR).await;
    }
    let stop = async {
        write_control(&mut stream, STOP, &[]).await?;
        read_control(&mut stream, FINISH).await
    };
    _ = timeout(TIMEOUT, stop).await;
    Ok(())
}

async fn write(stream: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

/// A length of 0 announces a control frame, whose own length follows.
async fn write_control(stream: &mut Stream, kind: u32, fields: &[u8]) -> io::Result<()> {
    let head = [0, 4 + fields.len() as u32, kind].map(u32::to_be_bytes);
    write(stream, &[head.as_flattened(), fields].concat()).await
}

async fn read_control(stream: &mut Stream, kind: u32) -> io::Result<()> {
    let head = [stream.read_u32().await?, stream.read_u32().await?, stream.read_u32().await?];
    match head {
        [0, len @ 4..=MAX_CONTROL, found] if found == kind => {
            stream.read_exact(&mut vec![0; len as usize - 4]).await.map(drop)
        }
        _ => Err(io::Error::other("it does not speak Frame Streams")),
    }
}

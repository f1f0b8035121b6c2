//! Asks one server, at a pace that it can bear, with no retries and no cache.

mod pace;

use std::cell::RefCell;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use portolan_host::Endpoint;
use portolan_wire::DNS_PORT;
use portolan_wire::{ADVERTISED_SIZE, Answer, Edns, MAX_MESSAGE, Name, Query, Reply, Type, frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use self::pace::Pace;

/// The timeout is short, so that a silent server fails quickly. A single timeout is never reported as a
/// fault.
const TIMEOUT: Duration = Duration::from_millis(900);

/// The most bytes that a cluster record can take, including its owner's name.
const MAX_RECORD: usize = 530;

/// How many queries may wait at once. Each has a socket of its own.
pub const MAX_IN_FLIGHT: usize = 256;

/// The rate for names that the server may forward. Its upstream's limits cannot be seen in the latency,
/// and AWS allows 1,024 packets a second for all of a node's pods.
const OUTSIDE_RATE: u32 = 200;

const CONTACT_ATTEMPTS: usize = 3;

pub fn server_address(text: &str) -> Result<SocketAddr, String> {
    let cure = |error| format!("{error}; write an address such as 10.96.0.10 or [fd00::a]:53");
    let Endpoint { host, scope, port } =
        Endpoint::parse(text).map_err(|_| cure("it is not a host and a port".into()))?;
    let host = scope.map_or(host.to_string(), |scope| format!("{host}%{scope}"));
    let found = (host, port.unwrap_or(DNS_PORT)).to_socket_addrs();
    let found = found.map_err(|error| cure(error.to_string()))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| cure("it has no address".into()))
}

pub struct Asker {
    pub server: SocketAddr,
    pub timeout: Duration,
    pace: Pace,
    /// Absent if a fixed rate covers all names.
    outside_pace: Option<Pace>,
    tcp_only: bool,
    idle: RefCell<Vec<TcpStream>>,
}

pub struct Heard {
    pub answer: Answer,
    /// There were more records than a message holds.
    pub partial: bool,
}

impl Asker {
    /// With no `rate`, the pace follows the server's latency.
    pub fn new(server: SocketAddr, rate: Option<u32>, tcp_only: bool) -> Self {
        let (pace, idle) = (Pace::new(rate), RefCell::default());
        let outside_pace = rate.is_none().then(|| Pace::new(Some(OUTSIDE_RATE)));
        Self { server, timeout: TIMEOUT, pace, outside_pace, tcp_only, idle }
    }

    /// A server that is not there is one error, not a difference for each record.
    pub async fn make_contact(&self, name: Name<'_>, qtype: Type) -> anyhow::Result<()> {
        let mut problem = String::new();
        for _ in 0..CONTACT_ATTEMPTS {
            match self.ask(name, qtype).await {
                Ok(_) => return Ok(()),
                Err(latest) => problem = latest,
            }
        }
        anyhow::bail!(
            "{}: {problem}. Check the address. A cluster IP can be reached only from a node or a \
             pod, and kubectl port-forward needs --tcp",
            self.server
        )
    }

    /// The error is worded for the user.
    pub async fn ask(&self, name: Name<'_>, qtype: Type) -> Result<Heard, String> {
        self.ask_at(&self.pace, name, qtype).await
    }

    /// Asks for a name that the server may forward.
    pub async fn ask_outside(&self, name: Name<'_>, qtype: Type) -> Result<Heard, String> {
        self.ask_at(self.outside_pace.as_ref().unwrap_or(&self.pace), name, qtype).await
    }

    async fn ask_at(&self, pace: &Pace, name: Name<'_>, qtype: Type) -> Result<Heard, String> {
        let edns = Some(Edns { udp_size: ADVERTISED_SIZE, version: 0, dnssec_ok: false });
        let query = Query { edns, ..Query::new(rand::random(), name, qtype) };
        let mut message = Vec::new();
        query.write(&mut message);
        let exchange = async {
            if !self.tcp_only {
                let reply = within(self.timeout, "UDP", self.over_udp(&query, &message)).await?;
                if Reply::parse(&reply).is_ok_and(|reply| !reply.truncated) {
                    return Ok(reply);
                }
            }
            within(self.timeout, "TCP", self.over_tcp(&query, &message)).await
        };
        read(&pace.run(exchange).await?)
    }

    async fn over_udp(&self, query: &Query<'_>, message: &[u8]) -> io::Result<Vec<u8>> {
        let any: IpAddr = match self.server {
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(self.server).await?;
        socket.send(message).await?;
        let mut reply = Vec::with_capacity(MAX_MESSAGE);
        while !answers(&reply, query) {
            reply.clear();
            socket.recv_buf(&mut reply).await?;
        }
        Ok(reply)
    }

    async fn over_tcp(&self, query: &Query<'_>, message: &[u8]) -> io::Result<Vec<u8>> {
        let mut framed = Vec::new();
        frame(&mut framed, |out| out.extend_from_slice(message));
        let exchange = async |mut stream: TcpStream| {
            stream.write_all(&framed).await?;
            let mut reply = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut reply).await?;
            if !answers(&reply, query) {
                return Err(io::Error::other("what came is not a reply to the query"));
            }
            self.idle.borrow_mut().push(stream);
            Ok(reply)
        };
        let kept = self.idle.borrow_mut().pop();
        // A server may close a connection at any time (RFC 7766, 6.2.3).
        if let Some(stream) = kept
            && let Ok(reply) = exchange(stream).await
        {
            return Ok(reply);
        }
        exchange(TcpStream::connect(self.server).await?).await
    }
}

async fn within(
    limit: Duration,
    transport: &str,
    exchange: impl Future<Output = io::Result<Vec<u8>>>,
) -> Result<Vec<u8>, String> {
    match timeout(limit, exchange).await {
        Ok(reply) => reply.map_err(|error| format!("no reply over {transport}: {error}")),
        Err(_) => Err(format!("no reply over {transport} in {limit:?}")),
    }
}

fn answers(message: &[u8], query: &Query<'_>) -> bool {
    Reply::parse(message).is_ok_and(|reply| {
        reply.id == query.id && reply.question.is_none_or(|question| question == query.question)
    })
}

fn read(message: &[u8]) -> Result<Heard, String> {
    let answer = Reply::parse(message).and_then(|reply| reply.read_answer());
    let partial = message.len() + MAX_RECORD > MAX_MESSAGE;
    Ok(Heard { answer: answer.map_err(|_| "the reply is malformed")?, partial })
}

//! Queries without `dig`, for tests that need many, or need to time them.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use portolan_wire::{Answer, NameBuf, Query, Reply, Section, Type};

use crate::http;
use crate::wait::beside;

/// A query that has waited this long was lost, however busy the machine.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Asks one question at a time, with no retries.
pub enum Client {
    Udp(UdpSocket),
    Tcp(TcpStream),
}

impl Client {
    pub fn udp(server: SocketAddr) -> Result<Self> {
        let any = if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" };
        let socket = UdpSocket::bind(any)?;
        socket.connect(server)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        Ok(Self::Udp(socket))
    }

    pub fn tcp(server: SocketAddr) -> Result<Self> {
        http::connect(server).map(Self::Tcp)
    }

    pub fn ask(&mut self, name: &str, qtype: Type) -> Result<Answer> {
        let (name, id): (NameBuf, _) = (name.parse()?, rand::random());
        let mut query = Vec::new();
        Query::new(id, name.as_name(), qtype).write(&mut query);
        let message = match self {
            Self::Udp(socket) => {
                let mut message = [0; 4096];
                socket.send(&query)?;
                let len = socket.recv(&mut message).context("no reply over UDP")?;
                message[..len].to_vec()
            }
            Self::Tcp(stream) => {
                write_framed(stream, &query)?;
                read_framed(stream).context("no reply over TCP")?
            }
        };
        let reply = Reply::parse(&message)?;
        ensure!(reply.id == id, "the reply is to another query");
        Ok(reply.read_answer()?)
    }
}

/// Runs `action` while each of `names` is asked for steadily: from ever new UDP ports, and on
/// one TCP connection. Fails if a single query is lost, or does not get the address beside it.
pub fn while_asking(
    server: SocketAddr,
    names: &[(&str, &str)],
    action: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut tcp = Client::tcp(server)?;
    let mut round = || {
        for &(name, address) in names {
            for client in [&mut Client::udp(server)?, &mut tcp] {
                let answer =
                    client.ask(name, Type::A).with_context(|| format!("asking for {name}"))?;
                let got: Vec<_> =
                    answer.section(Section::Answer).map(|record| record.data_text()).collect();
                ensure!(got == [address], "{name} got {} {got:?}", answer.rcode);
            }
        }
        Ok(())
    };
    round()?;
    let mut keep_asking = |stop: &AtomicBool| {
        while !stop.load(Ordering::Relaxed) {
            round()?;
            thread::sleep(Duration::from_millis(1));
        }
        round()
    };
    let mut asked = Ok(());
    let acted = beside(|stop| asked = keep_asking(stop), action);
    asked.and(acted)
}

/// Reads one message from a TCP stream (RFC 1035, 4.2.2).
pub fn read_framed(stream: &mut impl Read) -> Result<Vec<u8>> {
    let mut len = [0; 2];
    stream.read_exact(&mut len)?;
    let mut message = vec![0; u16::from_be_bytes(len).into()];
    stream.read_exact(&mut message)?;
    Ok(message)
}

pub fn write_framed(stream: &mut impl Write, message: &[u8]) -> Result<()> {
    Ok(stream.write_all(&[&u16::try_from(message.len())?.to_be_bytes(), message].concat())?)
}

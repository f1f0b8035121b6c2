//! A stand-in for the resolver outside the cluster, which answers from a list over UDP and TCP.

use std::net::{Shutdown, SocketAddr, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use portolan_wire::{Answer, MAX_MESSAGE, Name, NameBuf, Query, Rcode, Section, Type};
use socket2::{Domain, Socket};

use crate::lookups::{read_framed, write_framed};
use crate::{dig, sandbox};

/// How long a denial may be cached.
const DENIAL_TTL: u32 = 60;
const LONGEST_ALIAS_CHAIN: usize = 8;

/// Serves until dropped. A name that is not in its list gets NXDOMAIN, and a cycle of
/// aliases SERVFAIL.
pub struct Upstream {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    sockets: [Socket; 2],
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    stopped: AtomicBool,
}

#[derive(Default)]
struct State {
    records: Vec<Record>,
    asked: Vec<String>,
    silent: bool,
    delay: Duration,
}

struct Record {
    owner: NameBuf,
    ttl: u32,
    rtype: Type,
    data: Vec<u8>,
}

impl Upstream {
    /// Listens on a new port. `zone` has a record a line: `www.example. 300 IN A 192.0.2.1`.
    pub fn start(zone: &str) -> Result<Self> {
        Self::start_at(sandbox::address(), zone)
    }

    /// Listens on `address`, such as [`sandbox::NAMESERVER`], even beside a server on `:53`.
    pub fn start_at(address: SocketAddr, zone: &str) -> Result<Self> {
        sandbox::logs()?;
        let sockets = [bind(address, socket2::Type::DGRAM)?, bind(address, socket2::Type::STREAM)?];
        sockets[1].listen(128)?;
        let (udp, tcp) = (sockets[0].try_clone()?, sockets[1].try_clone()?);
        let upstream = Self { address, shared: Arc::default(), sockets };
        upstream.set_zone(zone)?;

        let shared = upstream.shared.clone();
        thread::spawn(move || shared.serve_udp(&udp.into()));
        let shared = upstream.shared.clone();
        thread::spawn(move || {
            while let Ok((stream, _)) = tcp.accept() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve_tcp(stream.into()));
            }
        });
        Ok(upstream)
    }

    pub fn set_zone(&self, zone: &str) -> Result<()> {
        let lines = zone.lines().filter(|line| !line.trim().is_empty());
        let records = lines.map(|line| Record::parse(line).with_context(|| line.to_owned()));
        self.shared.state().records = records.collect::<Result<_>>()?;
        Ok(())
    }

    /// While silent, it takes queries and answers none.
    pub fn set_silent(&self, silent: bool) {
        self.shared.state().silent = silent;
    }

    /// Makes each reply take this long, one after another.
    pub fn set_delay(&self, delay: Duration) {
        self.shared.state().delay = delay;
    }

    /// Every question so far, in lower case but for the type: `www.example. A`.
    pub fn asked(&self) -> Vec<String> {
        self.shared.state().asked.clone()
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        for socket in &self.sockets {
            // Wakes the thread that waits on it.
            let _ = socket.shutdown(Shutdown::Read);
        }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the state panics")
    }

    fn is_running(&self) -> bool {
        !self.stopped.load(Ordering::Relaxed)
    }

    fn reply(&self, message: &[u8], over_tcp: bool) -> Option<Vec<u8>> {
        let reply = self.state().reply(message, over_tcp);
        let delay = self.state().delay;
        thread::sleep(delay);
        reply
    }

    fn serve_udp(&self, socket: &UdpSocket) {
        let mut message = [0; 4096];
        while self.is_running() {
            if socket.peek(&mut [0]).is_ok()
                && self.is_running()
                && let Ok((len, client)) = socket.recv_from(&mut message)
                && let Some(reply) = self.reply(&message[..len], false)
            {
                let _ = socket.send_to(&reply, client);
            }
        }
    }

    fn serve_tcp(&self, mut stream: TcpStream) -> Result<()> {
        loop {
            let message = read_framed(&mut stream)?;
            if !self.is_running() {
                return Ok(());
            }
            if let Some(reply) = self.reply(&message, true) {
                write_framed(&mut stream, &reply)?;
            }
        }
    }
}

impl State {
    fn reply(&mut self, message: &[u8], over_tcp: bool) -> Option<Vec<u8>> {
        let query = Query::parse(message).ok()?;
        let (name, qtype) = (query.question.name, query.question.qtype);
        self.asked.push(format!("{} {qtype}", name.to_lowercase()));
        if self.silent {
            return None;
        }
        let mut answer = Answer::default();
        answer.reset(if over_tcp { MAX_MESSAGE } else { query.udp_size().into() });
        answer.recursion_available = true;
        self.resolve(name, qtype, &mut answer);
        let mut reply = Vec::new();
        query.write_reply(&answer, &mut reply);
        Some(reply)
    }

    fn resolve<'a>(&'a self, mut name: Name<'a>, qtype: Type, answer: &mut Answer) {
        for _ in 0..LONGEST_ALIAS_CHAIN {
            let owned = self.records.iter().filter(|record| record.owner.as_name() == name);
            let found: Vec<_> =
                owned.filter(|record| [qtype, Type::CNAME].contains(&record.rtype)).collect();
            for record in &found {
                answer.push_data(Section::Answer, name, record.rtype, record.ttl, &[&record.data]);
            }
            let Some(first) = found.first() else { return self.deny(name, answer) };
            match Name::split_from(&first.data) {
                Some((target, _)) if first.rtype != qtype => name = target,
                _ => return,
            }
        }
        answer.reset(answer.room());
        answer.rcode = Rcode::SERVFAIL;
    }

    fn deny(&self, name: Name<'_>, answer: &mut Answer) {
        if !self.records.iter().any(|record| record.owner.as_name().is_within(name)) {
            answer.rcode = Rcode::NXDOMAIN;
        }
        let timers = [1, 3600, 600, 86_400, DENIAL_TTL].map(u32::to_be_bytes);
        let soa: [&[u8]; 2] = [b"\x02ns\x00\x03ops\x00", timers.as_flattened()];
        answer.push_data(Section::Authority, Name::ROOT, Type::SOA, DENIAL_TTL, &soa);
    }
}

impl Record {
    fn parse(line: &str) -> Result<Self> {
        let text = dig::Record::parse(line).context("write `name ttl IN type data`")?;
        let rtype = text.rtype.parse()?;
        let data = match rtype {
            Type::A => text.data.parse::<std::net::Ipv4Addr>()?.octets().to_vec(),
            Type::AAAA => text.data.parse::<std::net::Ipv6Addr>()?.octets().to_vec(),
            Type::TXT => {
                let string = text.data.trim_matches('"');
                [&[u8::try_from(string.len())?], string.as_bytes()].concat()
            }
            Type::CNAME | Type::PTR | Type::NS | Type::MX | Type::SRV => {
                let mut words = text.data.split(' ');
                let target: NameBuf = words.next_back().unwrap_or_default().parse()?;
                let numbers = words.map(|word| word.parse().map(u16::to_be_bytes));
                let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
                [numbers.as_flattened(), target.as_name().as_bytes()].concat()
            }
            _ => bail!("the stand-in upstream has no {rtype} records"),
        };
        Ok(Self { owner: text.name.parse()?, ttl: text.ttl, rtype, data })
    }
}

fn bind(address: SocketAddr, kind: socket2::Type) -> Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    socket.set_reuse_port(true)?;
    socket.bind(&address.into()).with_context(|| format!("cannot listen on {address}"))?;
    Ok(socket)
}

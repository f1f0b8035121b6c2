//! The outside names, a pod's lookups of them, and the distant upstream that knows them.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use portolan_wire::{Answer, Name, Query, Rcode, Section, Type};
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const NAMES: u16 = 200;
pub const LOOKUPS_PER_SECOND: f64 = 12.0;
pub const DISTANCE: Duration = Duration::from_millis(20);

/// The kubelet's three domains, and one from the node.
pub const SEARCH: &str = "search shop.svc.cluster.local svc.cluster.local cluster.local node.lan\n";

/// The names take these in turn, from the most popular on.
const TTLS: [u32; 8] = [60, 300, 20, 60, 5, 120, 30, 300];
const DENIAL_TTL: u32 = 300;

#[derive(Clone, Copy)]
pub struct Lookup {
    /// Since the start.
    pub at: Duration,
    /// Those from [`NAMES`] on are asked for only once.
    pub name: u16,
}

impl Lookup {
    /// A line for `replay.c`.
    pub fn line(self, delay: Duration) -> String {
        let Self { at, name } = self;
        format!("{} www.site{name}.example {}\n", (at + delay).as_micros(), address(name))
    }
}

/// Lookups at random times, of names whose popularity follows Zipf's law.
pub fn lookups(length: Duration) -> Vec<Lookup> {
    let weights = (1..=NAMES).map(|rank| 1.0 / f64::from(rank));
    let popularity = WeightedIndex::new(weights).expect("there are names");
    let (mut random, mut at) = (StdRng::seed_from_u64(1), Duration::ZERO);
    let next = || {
        at += Duration::from_secs_f64(-(1.0 - random.random::<f64>()).ln() / LOOKUPS_PER_SECOND);
        (at < length).then(|| Lookup { at, name: random.sample(&popularity) as u16 })
    };
    std::iter::from_fn(next).collect()
}

fn address(name: u16) -> Ipv4Addr {
    let [high, low] = name.to_be_bytes();
    Ipv4Addr::new(198, 18, high, low)
}

/// Answers each query [`DISTANCE`] after it came, with a whole TTL. It ends with the sandbox.
#[derive(Clone, Default)]
pub struct Upstream {
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

impl Upstream {
    /// It serves TCP too, which CoreDNS's `prefetch` uses.
    pub fn start(address: SocketAddr) -> Result<Self> {
        let (socket, listener) = (UdpSocket::bind(address)?, TcpListener::bind(address)?);
        let this = Self::default();
        let (sender, udp, tcp) = (socket.try_clone()?, this.clone(), this.clone());
        let (queue, replies) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = [0; 1500];
            while let Ok((len, peer)) = socket.recv_from(&mut buffer) {
                _ = queue.send((udp.take(&buffer[..len]), peer));
            }
        });
        thread::spawn(move || {
            for ((due, reply), peer) in replies {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                _ = sender.send_to(&reply, peer);
            }
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let tcp = tcp.clone();
                thread::spawn(move || tcp.serve(stream));
            }
        });
        Ok(this)
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        loop {
            let mut len = [0; 2];
            stream.read_exact(&mut len)?;
            let mut query = vec![0; u16::from_be_bytes(len).into()];
            stream.read_exact(&mut query)?;
            let (due, reply) = self.take(&query);
            thread::sleep(due.saturating_duration_since(Instant::now()));
            stream.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat())?;
        }
    }

    /// Counts a query, and gives its reply and when that is due.
    fn take(&self, query: &[u8]) -> (Instant, Vec<u8>) {
        let came = Instant::now();
        self.arrivals.lock().expect("no holder panics").push(came);
        (came + DISTANCE, Query::parse(query).map(|query| reply(&query)).unwrap_or_default())
    }

    pub fn queries(&self, during: std::ops::Range<Instant>) -> usize {
        let arrivals = self.arrivals.lock().expect("no holder panics");
        arrivals.iter().filter(|&came| during.contains(came)).count()
    }
}

fn reply(query: &Query<'_>) -> Vec<u8> {
    let (name, mut answer) = (query.question.name, Answer::default());
    let text = name.to_string().to_ascii_lowercase();
    let number = text.strip_prefix("www.site").and_then(|rest| rest.strip_suffix(".example."));
    let number = number.and_then(|number| number.parse::<u16>().ok());
    answer.recursion_available = true;
    if let Some(number) = number.filter(|_| query.question.qtype == Type::A) {
        let ttl = TTLS[usize::from(number) % TTLS.len()];
        answer.push_address(Section::Answer, name, ttl, address(number).into());
    } else {
        answer.rcode = if number.is_some() { Rcode::NOERROR } else { Rcode::NXDOMAIN };
        let soa: &[&[u8]] = &[b"\x02ns\0\x03ops\0", &[0; 16], &DENIAL_TTL.to_be_bytes()];
        answer.push_data(Section::Authority, Name::ROOT, Type::SOA, DENIAL_TTL, soa);
    }
    let mut reply = Vec::new();
    query.write_reply(&answer, &mut reply);
    reply
}

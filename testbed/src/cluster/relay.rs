//! The network between one server and the API server, so that it can fail while tests still write.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::Result;

/// A TCP relay. Its threads end with the sandbox.
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    closed: bool,
    links: Vec<Arc<Link>>,
    connections: usize,
    bytes: Arc<AtomicU64>,
}

struct Link {
    ends: [TcpStream; 2],
    silent: AtomicBool,
    bytes: Arc<AtomicU64>,
}

impl Relay {
    pub fn start(address: SocketAddr, target: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address)?;
        let state = Arc::<Mutex<State>>::default();
        let relay = Self { address, state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = state.lock().unwrap();
                if !state.closed
                    && let Ok(server) = TcpStream::connect(target)
                {
                    let (ends, bytes) = ([client, server], state.bytes.clone());
                    ends.iter().for_each(|end| drop(end.set_nodelay(true)));
                    let link = Arc::new(Link { ends, silent: false.into(), bytes });
                    state.connections += 1;
                    for (from, link) in [(0, link.clone()), (1, link.clone())] {
                        thread::spawn(move || link.carry(from));
                    }
                    state.links.push(link);
                }
            }
        });
        Ok(relay)
    }

    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().connections
    }

    /// How many bytes it has been sent, from both sides.
    pub fn bytes(&self) -> u64 {
        self.state.lock().unwrap().bytes.load(Ordering::SeqCst)
    }

    /// Breaks every connection, and hangs up on new ones.
    pub fn close(&self) {
        let mut state = self.state.lock().unwrap();
        state.closed = true;
        state.links.drain(..).for_each(|link| link.cut());
    }

    pub fn open(&self) {
        self.state.lock().unwrap().closed = false;
    }

    /// The current connections stay open and carry nothing, as when a NAT forgets them. New ones work.
    pub fn silence(&self) {
        self.state
            .lock()
            .unwrap()
            .links
            .iter()
            .for_each(|link| link.silent.store(true, Ordering::SeqCst));
    }
}

impl Link {
    fn carry(&self, from: usize) {
        let is_silent = || self.silent.load(Ordering::SeqCst);
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = (&self.ends[from]).read(&mut buffer) {
            self.bytes.fetch_add(length as u64, Ordering::SeqCst);
            if !is_silent() && (&self.ends[1 - from]).write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if !is_silent() {
            self.cut();
        }
    }

    fn cut(&self) {
        for end in &self.ends {
            let _ = end.shutdown(Shutdown::Both);
        }
    }
}

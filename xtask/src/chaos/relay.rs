//! Stands between a server and the API server, as a load balancer does, and can hang.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use crate::sandbox;

pub struct Relay {
    pub address: SocketAddr,
    /// Only connections made in the present era carry anything.
    era: Arc<AtomicU32>,
}

impl Relay {
    pub fn start(target: SocketAddr) -> io::Result<Self> {
        let this = Self { address: sandbox::address(), era: Arc::default() };
        let (listener, era) = (TcpListener::bind(this.address)?, this.era.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(target) else { continue };
                let (client, server) = (Arc::new(client), Arc::new(server));
                for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                    let era = era.clone();
                    thread::spawn(move || carry(&from, &to, &era));
                }
            }
        });
        Ok(this)
    }

    /// The connections that exist stay open and carry nothing more. New ones work.
    pub fn hang(&self) {
        self.era.fetch_add(1, SeqCst);
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, era: &AtomicU32) {
    let (made_in, mut buffer) = (era.load(SeqCst), vec![0; 64 << 10]);
    let works = || era.load(SeqCst) == made_in;
    _ = to.set_nodelay(true);
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        if works() && to.write_all(&buffer[..len]).is_err() {
            break;
        }
    }
    if works() {
        _ = to.shutdown(Shutdown::Both);
    }
}

//! Sends one query as fast as a core can, and reads no reply.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use socket2::{MsgHdr, SockRef};

use crate::sender::{MAX_SEGMENTS, push_control};

/// For a client that measures latency beside a flood, which must not wait for a core itself.
pub use portolan_udp::prefer_short_slices;

/// Each flooder uses this many ports, so that its queries reach every worker.
const PORTS: usize = 8;

/// Floods from each of these local addresses in turn until `stop`, and returns how much it sent.
pub fn run(
    server: SocketAddr,
    from: &[IpAddr],
    query: &[u8],
    stop: &AtomicBool,
) -> io::Result<u64> {
    let sockets = from.repeat(PORTS).into_iter().map(|address| UdpSocket::bind((address, 0)));
    let sockets = sockets.collect::<io::Result<Vec<_>>>()?;
    let (train, server, mut control) = (query.repeat(MAX_SEGMENTS), server.into(), Vec::new());
    push_control(
        &mut control,
        libc::SOL_UDP,
        libc::UDP_SEGMENT,
        &(query.len() as u16).to_ne_bytes(),
    );
    let bytes = [IoSlice::new(&train)];
    let header = MsgHdr::new().with_addr(&server).with_buffers(&bytes).with_control(&control);
    let mut sent = 0;
    for socket in sockets.iter().cycle().take_while(|_| !stop.load(Relaxed)) {
        SockRef::from(socket).sendmsg(&header, 0)?;
        sent += MAX_SEGMENTS as u64;
    }
    Ok(sent)
}

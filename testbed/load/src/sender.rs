//! Sends many queries for little more than the cost of one.
//!
//! Queries of equal length go down the stack as one packet, which the kernel cuts up just ahead of
//! the server's socket (`UDP_SEGMENT`). The server gets ordinary datagrams. This is what lets one
//! core outrun a server that pays for every reply.

use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use socket2::{MsgHdr, SockAddr, SockRef};

/// The least `UDP_MAX_SEGMENTS` of any kernel that has it.
pub(crate) const MAX_SEGMENTS: usize = 64;

/// Sends come from this many loopback addresses in turn, as they would from many pods.
const CLIENTS: u32 = 1_024;
const FIRST_CLIENT: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);

/// The addresses that queries come from.
pub fn clients() -> impl Iterator<Item = Ipv4Addr> {
    (0..CLIENTS).map(|number| Ipv4Addr::from_bits(FIRST_CLIENT.to_bits() + number))
}

pub(crate) struct Sender {
    server: SockAddr,
    /// The queued queries, grouped by their length.
    trains: Vec<(usize, Vec<u8>)>,
    control: Vec<u8>,
    client: u32,
}

impl Sender {
    pub fn new(server: SocketAddr) -> Self {
        Self { server: server.into(), trains: Vec::new(), control: Vec::new(), client: 0 }
    }

    pub fn queue(&mut self, id: [u8; 2], query: &[u8]) {
        let known = self.trains.iter().position(|&(len, _)| len == query.len());
        let index = known.unwrap_or_else(|| {
            self.trains.push((query.len(), Vec::new()));
            self.trains.len() - 1
        });
        self.trains[index].1.extend_from_slice(&id);
        self.trains[index].1.extend_from_slice(&query[2..]);
    }

    pub fn send(&mut self, socket: &UdpSocket) -> io::Result<()> {
        for (len, queued) in &mut self.trains {
            for train in queued.chunks(*len * MAX_SEGMENTS) {
                self.client = (self.client + 1) % CLIENTS;
                let source = (FIRST_CLIENT.to_bits() + self.client).to_be_bytes();
                let packet_info = [[0; 4], source, [0; 4]];
                let control = &mut self.control;
                control.clear();
                push_control(control, libc::SOL_IP, libc::IP_PKTINFO, packet_info.as_flattened());
                if train.len() > *len {
                    let segment = (*len as u16).to_ne_bytes();
                    push_control(control, libc::SOL_UDP, libc::UDP_SEGMENT, &segment);
                }
                let bytes = [IoSlice::new(train)];
                let header = MsgHdr::new().with_addr(&self.server).with_buffers(&bytes);
                SockRef::from(socket).sendmsg(&header.with_control(control), 0)?;
            }
            queued.clear();
        }
        Ok(())
    }
}

/// Appends a `cmsghdr` and its data.
pub(crate) fn push_control(control: &mut Vec<u8>, level: i32, kind: i32, data: &[u8]) {
    control.extend_from_slice(&(size_of::<libc::cmsghdr>() + data.len()).to_ne_bytes());
    control.extend_from_slice([level, kind].map(i32::to_ne_bytes).as_flattened());
    control.extend_from_slice(data);
    control.resize(control.len().next_multiple_of(size_of::<usize>()), 0);
}

//! Requests to the kernel over netlink, and its replies (netlink(7)).

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

pub const ACK: u16 = libc::NLM_F_ACK as u16;
pub const APPEND: u16 = libc::NLM_F_APPEND as u16;
pub const CREATE: u16 = libc::NLM_F_CREATE as u16;
pub const DUMP: u16 = libc::NLM_F_DUMP as u16;
pub const EXCLUSIVE: u16 = libc::NLM_F_EXCL as u16;
pub const REPLACE: u16 = libc::NLM_F_REPLACE as u16;

const HEADER: usize = 16;
const NESTED: u16 = libc::NLA_F_NESTED as u16;

/// The kernel fills no datagram beyond this.
const LARGEST_REPLY: usize = 32 * 1024;

/// The kernel replies before `send` returns, so this only keeps a lost reply from being a hang.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

/// A list of attributes under construction. Numbers are big-endian, as netfilter wants them.
#[derive(Clone, Default)]
pub struct Attributes(Vec<u8>);

impl Attributes {
    pub fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.extend((4 + value.len() as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub fn text(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, &[value.as_bytes(), &[0]].concat())
    }

    pub fn number(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub fn nest(self, kind: u16, inner: Self) -> Self {
        self.bytes(kind | NESTED, &inner.0)
    }
}

/// The kind and value of each attribute in a list that the kernel sent.
pub fn attributes(mut list: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let &[a, b, c, d] = list.first_chunk()?;
        let size = usize::from(u16::from_ne_bytes([a, b]));
        let value = list.get(4..size)?;
        list = list.get(size.next_multiple_of(4)..).unwrap_or_default();
        Some((u16::from_ne_bytes([c, d]) & !NESTED, value))
    })
}

pub fn attribute(list: &[u8], wanted: u16) -> Option<&[u8]> {
    attributes(list).find_map(|(kind, value)| (kind == wanted).then_some(value))
}

/// Messages that go to the kernel in one datagram.
#[derive(Default)]
pub struct Request {
    bytes: Vec<u8>,
    /// How many of the messages get an acknowledgement, or a dump with an end.
    replies: usize,
}

impl Request {
    /// `fixed` is the header that this kind of message has before its attributes.
    pub fn push(&mut self, kind: u16, flags: u16, fixed: &[u8], attributes: Attributes) {
        let size = (HEADER + fixed.len() + attributes.0.len()) as u32;
        self.bytes.extend(size.to_ne_bytes());
        self.bytes.extend(kind.to_ne_bytes());
        self.bytes.extend((flags | libc::NLM_F_REQUEST as u16).to_ne_bytes());
        self.bytes.extend([0; 8]);
        self.bytes.extend(fixed);
        self.bytes.extend(attributes.0);
        self.replies += usize::from(flags & ACK != 0 || flags & DUMP == DUMP);
    }
}

/// After an error it may hold unread replies, so use a new one.
pub struct Socket(OwnedFd);

impl Socket {
    /// `None` is the protocol of links, addresses and routes.
    pub fn open(protocol: Option<Protocol>) -> io::Result<Self> {
        let (family, flags) = (AddressFamily::NETLINK, SocketFlags::CLOEXEC);
        let socket = net::socket_with(family, SocketType::RAW, flags, protocol)?;
        set_socket_timeout(&socket, Timeout::Recv, Some(REPLY_TIMEOUT))?;
        Ok(Self(socket))
    }

    /// Gives the body of each reply to `each`, and returns the kernel's first complaint.
    pub fn ask(&self, request: &Request, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        net::send(&self.0, &request.bytes, SendFlags::empty())?;
        let mut buffer = vec![0; LARGEST_REPLY];
        let mut awaited = request.replies;
        while awaited > 0 {
            let receive = || net::recv(&self.0, &mut buffer[..], RecvFlags::empty());
            let (size, _) = rustix::io::retry_on_intr(receive)?;
            let mut rest = &buffer[..size];
            while let Some((kind, body)) = next_message(&mut rest) {
                if !matches!(i32::from(kind), libc::NLMSG_ERROR | libc::NLMSG_DONE) {
                    each(body);
                    continue;
                }
                match body.first_chunk().map_or(0, |code| i32::from_ne_bytes(*code)) {
                    0.. => awaited = awaited.saturating_sub(1),
                    code => return Err(io::Error::from_raw_os_error(-code)),
                }
            }
        }
        Ok(())
    }
}

fn next_message<'a>(rest: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let &[a, b, c, d, e, f] = rest.first_chunk()?;
    let size = u32::from_ne_bytes([a, b, c, d]) as usize;
    let body = rest.get(HEADER..size)?;
    *rest = rest.get(size.next_multiple_of(4)..).unwrap_or_default();
    Some((u16::from_ne_bytes([e, f]), body))
}

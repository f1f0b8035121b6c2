//! A UDP socket that shares its port and learns each datagram's destination.

use std::io;
use std::net::{Shutdown, SocketAddr, UdpSocket};
use std::os::fd::{AsRawFd, RawFd};

use socket2::{Domain, SockRef, Type};

use crate::ReturnPath;
use crate::address::{EMPTY_SLICE, Envelope};

/// Room for a burst of a few thousand queries. The kernel caps it at `net.core.rmem_max`.
pub const BUFFER_BYTES: usize = 2 << 20;

/// One UDP worker's socket, which may share its port with those of other workers.
#[derive(Debug)]
pub struct Socket(UdpSocket);

impl Socket {
    /// Binds with `SO_REUSEPORT`. `[::]` takes IPv6 alone.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let this = Self::unbound(address, address.ip().is_unspecified())?;
        SockRef::from(&this.0).bind(&address.into())?;
        Ok(this)
    }

    /// Opens a socket that takes over from this one, and from all others on its port, whatever the
    /// address of `sender` sends to `local`. Receiving from it never waits.
    ///
    /// Linux prefers a connected socket to any other, and lets one that is connected to port 0
    /// match all of the peer's ports. Unlike a BPF program that picks a socket by its index, this
    /// needs no knowledge of the port's other sockets, which may be another process's.
    pub fn for_sender(&self, mut sender: SocketAddr, mut local: SocketAddr) -> io::Result<Self> {
        sender.set_port(0);
        if let (SocketAddr::V6(sender), SocketAddr::V6(local)) = (sender, &mut local) {
            local.set_scope_id(sender.scope_id());
        }
        // From `bind` until `connect` the socket gets everyone's datagrams, and a failure would lose
        // those. So both calls are first tried on another port.
        let mut elsewhere = local;
        elsewhere.set_port(0);
        let trial = socket2::Socket::new(Domain::for_address(local), Type::DGRAM, None)?;
        trial.bind(&elsewhere.into())?;
        trial.connect(&sender.into())?;

        // Replies name their source, so a broadcast still gets none.
        let own = Self::unbound(local, true)?;
        own.0.set_nonblocking(true)?;
        if self.option(libc::IPPROTO_IP, libc::IP_RECVTTL).is_ok_and(|[on]| on != 0) {
            own.report_hop_limits()?;
        }
        SockRef::from(&own.0).bind(&local.into())?;
        own.0.connect(sender)?;
        Ok(own)
    }

    fn unbound(address: SocketAddr, learns_destinations: bool) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        socket.set_reuse_port(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(address.ip().is_unspecified())?;
        }
        let this = Self(socket.into());
        this.set_buffers(BUFFER_BYTES)?;
        match address {
            _ if !learns_destinations => {}
            SocketAddr::V4(_) => this.enable(libc::IPPROTO_IP, libc::IP_PKTINFO)?,
            SocketAddr::V6(_) => this.enable(libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO)?,
        }
        Ok(this)
    }

    pub fn set_buffers(&self, bytes: usize) -> io::Result<()> {
        SockRef::from(&self.0).set_recv_buffer_size(bytes)?;
        SockRef::from(&self.0).set_send_buffer_size(bytes)
    }

    /// Has each datagram that is received from now on say its IP TTL or hop limit.
    pub fn report_hop_limits(&self) -> io::Result<()> {
        if self.0.local_addr()?.is_ipv6() {
            self.enable(libc::IPPROTO_IPV6, libc::IPV6_RECVHOPLIMIT)?;
        }
        // An IPv6 socket gets IPv4 datagrams too, if it is bound to a mapped address.
        self.enable(libc::IPPROTO_IP, libc::IP_RECVTTL)
    }

    /// Returns the standard socket, for setting timeouts or reading the local address.
    pub fn as_std(&self) -> &UdpSocket {
        &self.0
    }

    /// Sends one datagram, without waiting for room.
    pub fn send(&self, path: ReturnPath, bytes: &[u8]) -> io::Result<()> {
        let (mut envelope, mut slice) = (Envelope::ZERO, EMPTY_SLICE);
        let header = envelope.outgoing(&mut slice, path, bytes);
        // SAFETY: the header points at `envelope`, `slice` and `bytes`, which outlive the call.
        let send = || unsafe { libc::sendmsg(self.fd(), &header.msg_hdr, libc::MSG_DONTWAIT) };
        check_send(send).map(drop)
    }

    /// Hands new datagrams to the port's other sockets, and makes every receive, present and
    /// future, return without waiting. What is queued can still be read and answered.
    pub fn retire(&self) {
        // A connected socket receives only from its peer. Connecting it to its own address, which
        // sends nothing, therefore stops all new datagrams.
        _ = self.0.local_addr().and_then(|own| self.0.connect(own));
        _ = SockRef::from(&self.0).shutdown(Shutdown::Read);
    }

    /// Returns how many datagrams the kernel has dropped, nearly always because the buffer was full.
    pub fn drops(&self) -> io::Result<u32> {
        let [.., drops]: [u32; libc::SK_MEMINFO_DROPS as usize + 1] =
            self.option(libc::SOL_SOCKET, libc::SO_MEMINFO)?;
        Ok(drops)
    }

    pub(crate) fn fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    fn option<const N: usize>(
        &self,
        level: libc::c_int,
        option: libc::c_int,
    ) -> io::Result<[u32; N]> {
        let mut values = [0; N];
        let mut len = size_of_val(&values) as libc::socklen_t;
        // SAFETY: the kernel writes at most `len` bytes, which is the size of `values`.
        let status = unsafe {
            libc::getsockopt(self.fd(), level, option, values.as_mut_ptr().cast(), &mut len)
        };
        check(status as isize).map(|_| values)
    }

    fn enable(&self, level: libc::c_int, option: libc::c_int) -> io::Result<()> {
        let on: libc::c_int = 1;
        let len = size_of_val(&on) as libc::socklen_t;
        // SAFETY: the kernel reads `len` bytes, which is the size of `on`.
        let status =
            unsafe { libc::setsockopt(self.fd(), level, option, (&raw const on).cast(), len) };
        check(status as isize).map(drop)
    }
}

impl From<UdpSocket> for Socket {
    fn from(socket: UdpSocket) -> Self {
        Self(socket)
    }
}

pub(crate) fn check(status: isize) -> io::Result<usize> {
    usize::try_from(status).map_err(|_| io::Error::last_os_error())
}

/// Makes a call that sends. A connected socket reports there that an earlier datagram met a closed
/// port, and sends nothing, so the call is then made again.
#[inline]
pub(crate) fn check_send(mut send: impl FnMut() -> isize) -> io::Result<usize> {
    const ATTEMPTS: usize = 16;
    for _ in 1..ATTEMPTS {
        match check(send()) {
            Err(error) if error.raw_os_error() == Some(libc::ECONNREFUSED) => {}
            outcome => return outcome,
        }
    }
    check(send())
}

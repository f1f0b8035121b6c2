//! The two ends of a datagram, and their form in system calls.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

/// The two ends of a received datagram, between which its reply travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReturnPath {
    pub peer: SocketAddr,
    /// The address that the client sent to, or `None` if the socket has only one.
    pub local: Option<IpAddr>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) union RawAddress {
    v4: libc::sockaddr_in,
    v6: libc::sockaddr_in6,
}

impl RawAddress {
    // SAFETY: both variants are plain integers, for which zero is valid.
    pub const ZERO: Self = unsafe { std::mem::zeroed() };

    /// Returns the length of the address.
    #[inline]
    pub fn set(&mut self, address: SocketAddr) -> libc::socklen_t {
        match address {
            SocketAddr::V4(v4) => {
                self.v4 = libc::sockaddr_in {
                    sin_family: libc::AF_INET as _,
                    sin_port: v4.port().to_be(),
                    sin_addr: libc::in_addr { s_addr: v4.ip().to_bits().to_be() },
                    sin_zero: [0; 8],
                };
                size_of::<libc::sockaddr_in>() as _
            }
            SocketAddr::V6(v6) => {
                self.v6 = libc::sockaddr_in6 {
                    sin6_family: libc::AF_INET6 as _,
                    sin6_port: v6.port().to_be(),
                    sin6_flowinfo: 0,
                    sin6_addr: libc::in6_addr { s6_addr: v6.ip().octets() },
                    sin6_scope_id: v6.scope_id(),
                };
                size_of::<libc::sockaddr_in6>() as _
            }
        }
    }

    #[inline]
    pub fn get(&self) -> SocketAddr {
        // SAFETY: every byte was initialised by `ZERO`, and any bytes are valid for both variants.
        let (v4, v6) = unsafe { (&self.v4, &self.v6) };
        if i32::from(v4.sin_family) == libc::AF_INET {
            let ip = Ipv4Addr::from_bits(u32::from_be(v4.sin_addr.s_addr));
            return (ip, u16::from_be(v4.sin_port)).into();
        }
        let ip = Ipv6Addr::from(v6.sin6_addr.s6_addr);
        SocketAddrV6::new(ip, u16::from_be(v6.sin6_port), 0, v6.sin6_scope_id).into()
    }
}

/// Room for two control messages, in the kernel's order: the packet information of either family,
/// and the hop limit. A received datagram may have either, both or neither.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Control {
    header: libc::cmsghdr,
    info: PacketInfo,
    padding: u32,
    room_for_hop_limit: [u8; HOP_LIMIT_SPACE],
}

// SAFETY: CMSG_SPACE is arithmetic on its argument.
const HOP_LIMIT_SPACE: usize = unsafe { libc::CMSG_SPACE(size_of::<libc::c_int>() as _) } as usize;

#[repr(C)]
struct HopLimit {
    header: libc::cmsghdr,
    hops: libc::c_int,
}

#[repr(C)]
#[derive(Clone, Copy)]
union PacketInfo {
    v4: libc::in_pktinfo,
    v6: libc::in6_pktinfo,
}

const HEADER_LEN: usize = std::mem::offset_of!(Control, info);

// SAFETY: CMSG_LEN is arithmetic on its argument.
const _: () = assert!(HEADER_LEN == unsafe { libc::CMSG_LEN(0) } as usize);

impl Control {
    // SAFETY: every field is a plain integer, for which zero is valid.
    pub const ZERO: Self = unsafe { std::mem::zeroed() };

    /// Returns the length of the message. The routing table chooses the interface.
    #[inline]
    pub fn set_source(&mut self, source: IpAddr) -> usize {
        let (level, kind, len) = match source {
            IpAddr::V4(v4) => {
                self.info.v4 = libc::in_pktinfo {
                    ipi_ifindex: 0,
                    ipi_spec_dst: libc::in_addr { s_addr: v4.to_bits().to_be() },
                    ipi_addr: libc::in_addr { s_addr: 0 },
                };
                (libc::IPPROTO_IP, libc::IP_PKTINFO, size_of::<libc::in_pktinfo>())
            }
            IpAddr::V6(v6) => {
                let ipi6_addr = libc::in6_addr { s6_addr: v6.octets() };
                self.info.v6 = libc::in6_pktinfo { ipi6_addr, ipi6_ifindex: 0 };
                (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, size_of::<libc::in6_pktinfo>())
            }
        };
        self.header.cmsg_level = level;
        self.header.cmsg_type = kind;
        self.header.cmsg_len = (HEADER_LEN + len) as _;
        HEADER_LEN + len
    }

    #[inline]
    pub fn destination(&self) -> Option<IpAddr> {
        // SAFETY: every byte was initialised by `ZERO`, and any bytes are valid for both variants.
        let (v4, v6) = unsafe { (&self.info.v4, &self.info.v6) };
        match (self.header.cmsg_level, self.header.cmsg_type) {
            (libc::IPPROTO_IP, libc::IP_PKTINFO) => {
                // Not `ipi_spec_dst`: nothing can be sent from a broadcast address, so such a
                // datagram gets no reply.
                Some(Ipv4Addr::from_bits(u32::from_be(v4.ipi_addr.s_addr)).into())
            }
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => Some(v6.ipi6_addr.s6_addr.into()),
            _ => None,
        }
    }

    /// `len` is how many bytes the kernel filled.
    #[inline]
    pub fn hop_limit(&self, len: usize) -> Option<u8> {
        #[allow(clippy::unnecessary_cast, reason = "musl's length has 32 bits")]
        let first_len = (self.header.cmsg_len as usize).next_multiple_of(size_of::<usize>());
        let start = if self.destination().is_some() { first_len } else { 0 };
        if start + HOP_LIMIT_SPACE > len.min(size_of::<Self>()) {
            return None;
        }
        // SAFETY: the message lies within `self`, whose every byte was initialised by `ZERO`, and
        // any bytes are valid for it.
        let message =
            unsafe { (&raw const *self).byte_add(start).cast::<HopLimit>().read_unaligned() };
        match (message.header.cmsg_level, message.header.cmsg_type) {
            (libc::IPPROTO_IP, libc::IP_TTL) | (libc::IPPROTO_IPV6, libc::IPV6_HOPLIMIT) => {
                message.hops.try_into().ok()
            }
            _ => None,
        }
    }
}

/// What the kernel reads or fills for one datagram, besides its bytes.
#[derive(Clone, Copy)]
pub(crate) struct Envelope {
    pub address: RawAddress,
    pub control: Control,
}

impl Envelope {
    pub const ZERO: Self = Self { address: RawAddress::ZERO, control: Control::ZERO };

    /// A header that sends `bytes` back along `path`.
    #[inline]
    pub fn outgoing(
        &mut self,
        slice: &mut libc::iovec,
        path: ReturnPath,
        bytes: &[u8],
    ) -> libc::mmsghdr {
        *slice = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let address_len = self.address.set(path.peer);
        let control_len = path.local.map_or(0, |local| self.control.set_source(local));
        self.header(address_len, control_len, slice)
    }

    /// A header that points at this envelope and at `bytes`.
    #[inline]
    pub fn header(
        &mut self,
        address_len: libc::socklen_t,
        control_len: usize,
        bytes: &mut libc::iovec,
    ) -> libc::mmsghdr {
        let mut header = EMPTY_HEADER;
        header.msg_hdr.msg_name = (&raw mut self.address).cast();
        header.msg_hdr.msg_namelen = address_len;
        header.msg_hdr.msg_iov = bytes;
        header.msg_hdr.msg_iovlen = 1;
        if control_len > 0 {
            header.msg_hdr.msg_control = (&raw mut self.control).cast();
            header.msg_hdr.msg_controllen = control_len as _;
        }
        header
    }
}

// SAFETY: every field is an integer or a raw pointer, for which zero is valid.
pub(crate) const EMPTY_HEADER: libc::mmsghdr = unsafe { std::mem::zeroed() };

pub(crate) const EMPTY_SLICE: libc::iovec =
    libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 0 };

//! Receives a batch.

use std::io;

use crate::address::{Control, EMPTY_HEADER, EMPTY_SLICE, Envelope, RawAddress};
use crate::socket::check;
use crate::{BATCH, ReturnPath, Socket};

/// One datagram of the batch that an [`Inbox`] holds.
pub struct Datagram<'a> {
    /// Who sent the datagram, and to which address.
    pub path: ReturnPath,
    /// The payload is cut short if it was larger than the inbox takes.
    pub bytes: &'a [u8],
    /// The IP TTL or hop limit on arrival, after [`Socket::report_hop_limits`].
    pub hop_limit: Option<u8>,
}

/// The buffers for one batch of received datagrams, which are reused for the next.
pub struct Inbox {
    /// These point into the heap buffers below, which never move or resize.
    headers: Vec<libc::mmsghdr>,
    slices: Vec<libc::iovec>,
    envelopes: Vec<Envelope>,
    bytes: Vec<u8>,
    stride: usize,
    received: usize,
    /// Whether the kernel takes `MSG_WAITFORONE`. gVisor does not, and there a batch costs two
    /// calls: one that waits for the first datagram, and one that takes the rest.
    wait_for_one: bool,
}

impl Inbox {
    /// Makes an inbox that keeps the first `max_datagram` bytes of each datagram.
    pub fn new(max_datagram: usize) -> Self {
        // One more cache line each, so that the datagrams do not all start in the same cache set.
        let stride = max_datagram + 64;
        let mut inbox = Self {
            headers: vec![EMPTY_HEADER; BATCH],
            slices: vec![EMPTY_SLICE; BATCH],
            envelopes: vec![Envelope::ZERO; BATCH],
            bytes: vec![0; BATCH * stride],
            stride,
            received: 0,
            wait_for_one: true,
        };
        let buffers = inbox.bytes.chunks_mut(stride).zip(&mut inbox.slices);
        let headers = inbox.headers.iter_mut().zip(&mut inbox.envelopes);
        for ((buffer, slice), (header, envelope)) in buffers.zip(headers) {
            *slice = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: max_datagram };
            *header = envelope.header(size_of::<RawAddress>() as _, size_of::<Control>(), slice);
        }
        inbox
    }

    /// Waits for one datagram, takes those behind it too, and returns how many there are.
    #[inline]
    pub fn receive(&mut self, socket: &Socket) -> io::Result<usize> {
        for header in &mut self.headers[..std::mem::take(&mut self.received)] {
            header.msg_hdr.msg_namelen = size_of::<RawAddress>() as _;
            header.msg_hdr.msg_controllen = size_of::<Control>() as _;
        }
        if self.wait_for_one {
            match self.fill(socket, BATCH, libc::MSG_WAITFORONE) {
                Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                    self.wait_for_one = false
                }
                outcome => return outcome,
            }
        }
        let first = self.fill(socket, 1, 0)?;
        Ok(self.fill(socket, BATCH, libc::MSG_DONTWAIT).unwrap_or(first))
    }

    /// Adds datagrams to the batch until it has `most`, and returns how many it has.
    #[inline]
    fn fill(&mut self, socket: &Socket, most: usize, flags: libc::c_int) -> io::Result<usize> {
        let free = &mut self.headers[self.received..most];
        let (headers, len) = (free.as_mut_ptr(), free.len());
        // SAFETY: there are `len` headers. Each points at buffers of the lengths that it states,
        // which this inbox owns and which nothing else borrows during the call.
        let count = unsafe {
            libc::recvmmsg(socket.fd(), headers, len as _, flags as _, std::ptr::null_mut())
        };
        self.received += check(count as isize)?;
        Ok(self.received)
    }

    /// Returns the datagrams of the last batch, without the empty ones.
    #[inline]
    pub fn datagrams(&self) -> impl Iterator<Item = Datagram<'_>> {
        self.all().filter(|datagram| !datagram.bytes.is_empty())
    }

    /// Returns the path and length of each datagram of the last batch, even of an empty one.
    #[inline]
    pub fn arrivals(&self) -> impl Iterator<Item = (ReturnPath, usize)> {
        self.all().map(|datagram| (datagram.path, datagram.bytes.len()))
    }

    #[inline]
    fn all(&self) -> impl Iterator<Item = Datagram<'_>> {
        let parts = self.envelopes.iter().zip(self.bytes.chunks(self.stride));
        self.headers[..self.received].iter().zip(parts).map(|(header, (envelope, bytes))| {
            let local =
                envelope.control.destination().filter(|_| header.msg_hdr.msg_controllen > 0);
            Datagram {
                path: ReturnPath { peer: envelope.address.get(), local },
                bytes: &bytes[..header.msg_len as usize],
                hop_limit: envelope.control.hop_limit(header.msg_hdr.msg_controllen as _),
            }
        })
    }
}

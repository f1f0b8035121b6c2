//! Receives a batch.

use std::io;

use crate::address::{Control, EMPTY_HEADER, EMPTY_SLICE, Envelope, RawAddress};
use crate::socket::check;
use crate::{BATCH, Route, Socket};

pub struct Datagram<'a> {
    pub route: Route,
    /// Cut short if it was larger than the inbox takes.
    pub bytes: &'a [u8],
}

/// The headers point into the heap buffers, which never move or resize.
pub struct Inbox {
    headers: Vec<libc::mmsghdr>,
    slices: Vec<libc::iovec>,
    envelopes: Vec<Envelope>,
    bytes: Vec<u8>,
    stride: usize,
    received: usize,
}

impl Inbox {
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
        let (headers, flags) = (self.headers.as_mut_ptr(), libc::MSG_WAITFORONE as _);
        // SAFETY: there are BATCH headers. Each points at buffers of the lengths that it states,
        // which this inbox owns and which nothing else borrows during the call.
        let count = unsafe {
            libc::recvmmsg(socket.fd(), headers, BATCH as _, flags, std::ptr::null_mut())
        };
        self.received = check(count as isize)?;
        Ok(self.received)
    }

    /// The last batch. Empty datagrams are left out.
    #[inline]
    pub fn datagrams(&self) -> impl Iterator<Item = Datagram<'_>> {
        let parts = self.envelopes.iter().zip(self.bytes.chunks(self.stride));
        let all = self.headers[..self.received].iter().zip(parts);
        all.filter(|(header, _)| header.msg_len > 0).map(|(header, (envelope, bytes))| {
            let local =
                envelope.control.destination().filter(|_| header.msg_hdr.msg_controllen > 0);
            Datagram {
                route: Route { peer: envelope.address.get(), local },
                bytes: &bytes[..header.msg_len as usize],
            }
        })
    }
}

//! Gathers a batch and sends it.

use std::io;
use std::ops::Range;

use crate::address::{EMPTY_SLICE, Envelope};
use crate::socket::check_send;
use crate::{BATCH, ReturnPath, Socket};

/// Past this a batch is sent early, so that large datagrams cannot grow the buffer for good.
const FULL_BYTES: usize = 64 * 1024;

/// The datagrams that an [`Outbox`] could not send.
#[derive(Debug)]
pub struct SendFailures {
    pub count: u64,
    /// The error of the last one.
    pub last: io::Error,
}

/// Queues datagrams, and sends a batch of them in one system call.
pub struct Outbox {
    queued: Vec<(ReturnPath, Range<usize>)>,
    bytes: Vec<u8>,
    headers: Vec<libc::mmsghdr>,
    slices: Vec<libc::iovec>,
    envelopes: Vec<Envelope>,
    failures: Option<SendFailures>,
}

impl Default for Outbox {
    fn default() -> Self {
        Self {
            queued: Vec::with_capacity(BATCH),
            bytes: Vec::with_capacity(3 * FULL_BYTES),
            headers: Vec::with_capacity(BATCH),
            slices: vec![EMPTY_SLICE; BATCH],
            envelopes: vec![Envelope::ZERO; BATCH],
            failures: None,
        }
    }
}

impl Outbox {
    /// Queues what `write` appends to the buffer, if anything. A full outbox is sent first.
    #[inline]
    pub fn push<T>(
        &mut self,
        socket: &Socket,
        path: ReturnPath,
        write: impl FnOnce(&mut Vec<u8>) -> T,
    ) -> T {
        if self.queued.len() == BATCH || self.bytes.len() >= FULL_BYTES {
            self.send(socket);
        }
        let start = self.bytes.len();
        let result = write(&mut self.bytes);
        if self.bytes.len() > start {
            self.queued.push((path, start..self.bytes.len()));
        }
        result
    }

    /// Sends everything queued. A datagram that the kernel refuses, or has no room for, is skipped,
    /// so that one unreachable peer does not hold up the rest. [`Self::take_failures`] reports it.
    #[inline]
    pub fn send(&mut self, socket: &Socket) {
        let slots = self.envelopes.iter_mut().zip(&mut self.slices);
        self.headers.extend(self.queued.drain(..).zip(slots).map(
            |((path, range), (envelope, slice))| {
                envelope.outgoing(slice, path, self.bytes.get(range).unwrap_or_default())
            },
        ));
        let mut done = 0;
        while let Some(rest @ [_, ..]) = self.headers.get_mut(done..) {
            // SAFETY: each header points at an envelope, a slice and bytes of this outbox, none
            // of which has changed since the header was made.
            let send = || unsafe {
                libc::sendmmsg(
                    socket.fd(),
                    rest.as_mut_ptr(),
                    rest.len() as _,
                    libc::MSG_DONTWAIT as _,
                ) as isize
            };
            match check_send(send) {
                Ok(sent) => done += sent.max(1),
                Err(last) => {
                    let count = self.failures.as_ref().map_or(0, |earlier| earlier.count) + 1;
                    self.failures = Some(SendFailures { count, last });
                    done += 1;
                }
            }
        }
        self.headers.clear();
        self.bytes.clear();
    }

    /// Returns what could not be sent since the last call, if anything.
    #[inline]
    pub fn take_failures(&mut self) -> Option<SendFailures> {
        self.failures.take()
    }
}

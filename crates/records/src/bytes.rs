//! The packed form of numbers, strings and ports. Only bytes that we wrote are ever read.

use std::sync::Arc;

use crate::Protocol;

pub(crate) trait Pack {
    /// Seven bits to a byte, lowest first.
    fn number(&mut self, number: usize);
    fn field(&mut self, bytes: &[u8]);
    fn lowercase(&mut self, text: &str);
}

impl Pack for Vec<u8> {
    #[inline]
    fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    #[inline]
    fn field(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.extend_from_slice(bytes);
    }

    fn lowercase(&mut self, text: &str) {
        self.number(text.len());
        self.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
    }
}

/// `concat`, without a second allocation to move it into.
pub(crate) fn joined(parts: &[&[u8]]) -> Arc<[u8]> {
    let len = parts.iter().map(|part| part.len()).sum();
    let mut all = Arc::from_iter(std::iter::repeat_n(0, len));
    let mut rest = Arc::make_mut(&mut all);
    for part in parts {
        let room;
        (room, rest) = rest.split_at_mut(part.len());
        room.copy_from_slice(part);
    }
    all
}

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(len);
        self.0 = rest;
        taken
    }

    #[inline]
    pub fn byte(&mut self) -> u8 {
        self.take(1)[0]
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        self.take(N).as_chunks().0[0]
    }

    #[inline]
    pub fn number(&mut self) -> usize {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = usize::from(self.byte());
            if byte < 0x80 {
                return number | byte << shift;
            }
            number |= (byte & 0x7f) << shift;
            shift += 7;
        }
    }

    #[inline]
    pub fn field(&mut self) -> &'a [u8] {
        let len = self.number();
        self.take(len)
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.field()).into_owned()
    }

    /// Reads items until the bytes run out.
    #[inline]
    pub fn each<T>(
        mut self,
        read: impl Fn(&mut Self) -> T + Clone,
    ) -> impl Iterator<Item = T> + Clone {
        std::iter::from_fn(move || (!self.0.is_empty()).then(|| read(&mut self)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PortRef<'a> {
    pub number: u16,
    pub protocol: Protocol,
    pub name: &'a [u8],
}

/// A packed list of ports.
#[derive(Clone, Copy)]
pub(crate) struct Ports<'a>(pub &'a [u8]);

impl<'a> Ports<'a> {
    /// Sorts by number, so that ports which would give the same SRV record are neighbours.
    pub fn pack<'p>(ports: impl IntoIterator<Item = PortRef<'p>>) -> Vec<u8> {
        let mut ports = Vec::from_iter(ports);
        ports.sort_unstable();
        ports.dedup();
        let mut bytes = Vec::new();
        for port in ports {
            bytes.extend(port.number.to_be_bytes());
            bytes.push(port.protocol as u8);
            bytes.field(port.name);
        }
        bytes
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = PortRef<'a>> + Clone {
        Cursor(self.0).each(|cursor| PortRef {
            number: u16::from_be_bytes(cursor.array()),
            protocol: Protocol::ALL[usize::from(cursor.byte())],
            name: cursor.field(),
        })
    }
}

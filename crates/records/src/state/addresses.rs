//! Reads the sorted addresses of a compiled Service.

use std::net::IpAddr;

use crate::bytes::Cursor;

/// Sorted addresses, as record data. They are numbered with IPv4 first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Addresses<'a> {
    pub v4: &'a [[u8; 4]],
    pub v6: &'a [[u8; 16]],
}

impl<'a> Addresses<'a> {
    #[inline]
    pub(super) fn new(v4: &'a [u8], v6: &'a [u8]) -> Self {
        Self { v4: v4.as_chunks().0, v6: v6.as_chunks().0 }
    }

    #[inline]
    pub(super) fn read(cursor: &mut Cursor<'a>) -> Self {
        Self::new(cursor.field(), cursor.field())
    }

    pub fn len(self) -> usize {
        self.v4.len() + self.v6.len()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn iter(self) -> impl Iterator<Item = IpAddr> + Clone {
        self.v4.iter().map(|&v4| v4.into()).chain(self.v6.iter().map(|&v6| v6.into()))
    }

    pub fn only(self, at: usize) -> Self {
        match at.checked_sub(self.v4.len()) {
            None => Self { v4: &self.v4[at..=at], v6: &[] },
            Some(at) => Self { v4: &[], v6: &self.v6[at..=at] },
        }
    }

    /// Returns the indexes at which `address` is listed.
    pub fn positions(self, address: IpAddr) -> std::ops::Range<usize> {
        fn run<T, K: Ord>(list: &[T], key: impl Fn(&T) -> K, wanted: K) -> (usize, usize) {
            let start = list.partition_point(|item| key(item) < wanted);
            (start, list[start..].iter().take_while(|item| key(item) == wanted).count())
        }
        let (skipped, (start, len)) = match address {
            IpAddr::V4(v4) => (0, run(self.v4, |&ip| u32::from_be_bytes(ip), v4.to_bits())),
            IpAddr::V6(v6) => {
                (self.v4.len(), run(self.v6, |&ip| u128::from_be_bytes(ip), v6.to_bits()))
            }
        };
        skipped + start..skipped + start + len
    }

    pub fn contains(self, address: IpAddr) -> bool {
        !self.positions(address).is_empty()
    }

    /// Passes on, once each, the addresses that only this list has, and those that only `new` has.
    pub(super) fn compare(
        self,
        new: Addresses<'_>,
        mut gone: impl FnMut(IpAddr),
        mut came: impl FnMut(IpAddr),
    ) {
        compare(self.v4, new.v4, &mut gone, &mut came);
        compare(self.v6, new.v6, &mut gone, &mut came);
    }
}

fn compare<A: Copy + Ord + Into<IpAddr>>(
    old: &[A],
    new: &[A],
    gone: &mut impl FnMut(IpAddr),
    came: &mut impl FnMut(IpAddr),
) {
    let [old, new] = [old, new].map(|list| list.chunk_by(A::eq).map(|same| same[0]));
    let mut old = old.peekable();
    for address in new {
        while let Some(passed) = old.next_if(|&old| old < address) {
            gone(passed.into());
        }
        if old.next_if_eq(&address).is_none() {
            came(address.into());
        }
    }
    old.for_each(|passed| gone(passed.into()));
}

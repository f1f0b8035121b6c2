//! The options of an OPT record (RFC 6891, 6.1.2), and the client subnet among them (RFC 7871).

use std::net::IpAddr;

/// These are EDNS options in wire form, one after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options<'a>(pub &'a [u8]);

impl<'a> Options<'a> {
    /// A query's options take at most this many bytes. Padding, the longest in use, takes under 468.
    pub const MAX_LEN: usize = 1024;

    /// The code of the option that asks a server for its name (RFC 5001).
    pub const NSID: u16 = 3;

    /// The code of the client subnet option.
    pub const SUBNET: u16 = 8;

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Returns each option's code and data, as far as they are whole.
    pub fn iter(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (&[c0, c1, l0, l1], after) = rest.split_first_chunk()?;
            let data;
            (data, rest) = after.split_at_checked(u16::from_be_bytes([l0, l1]).into())?;
            Some((u16::from_be_bytes([c0, c1]), data))
        })
    }

    /// Returns the data of the first option with this code.
    pub fn get(self, code: u16) -> Option<&'a [u8]> {
        self.iter().find(|option| option.0 == code).map(|option| option.1)
    }

    /// Returns the client subnet, if there is a valid one.
    pub fn subnet(self) -> Option<Subnet> {
        Subnet::parse(self.get(Self::SUBNET)?)
    }

    /// Appends an option to `out`, or returns false if that would exceed [`Self::MAX_LEN`].
    pub fn push(out: &mut Vec<u8>, code: u16, data: &[u8]) -> bool {
        let fits = out.len() + 4 + data.len() <= Self::MAX_LEN;
        if fits {
            out.extend_from_slice([code, data.len() as u16].map(u16::to_be_bytes).as_flattened());
            out.extend_from_slice(data);
        }
        fits
    }

    /// Removes from `options` every option with this code.
    pub fn remove(options: &mut Vec<u8>, code: u16) {
        let mut at = 0;
        loop {
            let next = Options(&options[at..]).iter().next();
            match next.map(|(found, data)| (found == code, 4 + data.len())) {
                Some((true, len)) => _ = options.drain(at..at + len),
                Some((false, len)) => at += len,
                None => return,
            }
        }
    }
}

/// The data of a client subnet option. No bit of its address is set past the prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subnet([u8; 20]);

impl Subnet {
    /// Makes the subnet of this length around `address`, with a scope of 0.
    pub fn new(address: IpAddr, prefix: u8) -> Self {
        match address {
            IpAddr::V4(v4) => Self::masked(1, prefix.min(32), &v4.octets()),
            IpAddr::V6(v6) => Self::masked(2, prefix.min(128), &v6.octets()),
        }
    }

    /// Reads an option's data, and sets the scope to 0. Some clients opt out with family 0.
    pub fn parse(data: &[u8]) -> Option<Self> {
        let (&[0, family, prefix, _], address) = data.split_first_chunk()? else { return None };
        let most = *[0, 32, 128].get(usize::from(family))?;
        let is_whole = address.len() >= prefix.div_ceil(8).into();
        (prefix <= most && is_whole).then(|| Self::masked(family, prefix, address))
    }

    fn masked(family: u8, prefix: u8, address: &[u8]) -> Self {
        let mut bytes = [0; 20];
        (bytes[1], bytes[2]) = (family, prefix);
        for ((to, from), start) in bytes[4..].iter_mut().zip(address).zip((0..prefix).step_by(8)) {
            *to = from & (0xff << 8_u8.saturating_sub(prefix - start));
        }
        Self(bytes)
    }

    /// Returns the same subnet as a reply has it: the answer holds for `scope` bits of the address.
    pub fn with_scope(mut self, scope: u8) -> Self {
        self.0[3] = scope.min(if self.0[1] == 2 { 128 } else { 32 });
        self
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..4 + usize::from(self.0[2].div_ceil(8))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subnet_is_masked_and_cut_to_its_prefix() {
        let read = |data: &[u8]| Subnet::parse(data).map(|subnet| subnet.as_bytes().to_vec());
        assert_eq!(read(&[0, 1, 20, 9, 192, 0, 255, 7]), Some(vec![0, 1, 20, 0, 192, 0, 240]));
        assert_eq!(read(&[0, 0, 0, 0]), Some(vec![0; 4]));
        for bad in [&[0, 1, 33, 0, 1, 2, 3, 4, 5][..], &[0, 1, 24, 0, 1], &[0, 3, 0, 0], &[0, 1]] {
            assert_eq!(read(bad), None, "{bad:?}");
        }
        let whole = Subnet::new("2001:db8::1".parse().unwrap(), 128);
        assert_eq!((whole.as_bytes().len(), whole.as_bytes()[19]), (20, 1));
    }

    #[test]
    fn removing_a_code_keeps_the_others_in_order() {
        let mut bytes = Vec::new();
        for (code, data) in [(1, &b"a"[..]), (2, b""), (1, b"bc"), (3, b"d")] {
            assert!(Options::push(&mut bytes, code, data));
        }
        Options::remove(&mut bytes, 1);
        assert_eq!(Vec::from_iter(Options(&bytes).iter()), [(2, &b""[..]), (3, b"d")]);
        assert!(!Options::push(&mut bytes, 4, &[0; Options::MAX_LEN]));
    }
}

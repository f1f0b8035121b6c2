//! A copy of a lookup's EDNS options, which needs no allocation.

use portolan_wire::Options;

/// The options as they were before a change, for the lookups that follow this one.
pub struct Saved([u8; Options::MAX_LEN], usize);

impl Saved {
    pub fn new(options: &[u8]) -> Self {
        let mut bytes = [0; Options::MAX_LEN];
        bytes[..options.len()].copy_from_slice(options);
        Self(bytes, options.len())
    }

    pub fn restore(&self, options: &mut Vec<u8>) {
        options.clear();
        options.extend_from_slice(&self.0[..self.1]);
    }
}

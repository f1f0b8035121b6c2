//! The weights file of `loadbalance weighted`: a name on a line, then `ADDRESS WEIGHT` lines.

use std::collections::HashMap;
use std::net::IpAddr;

use portolan_wire::Name;

use crate::values::{parse_address, parse_name};

/// The weights of each name's addresses.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Weights(HashMap<Box<[u8]>, Vec<(IpAddr, u8)>>);

impl Weights {
    /// A file has at most this many bytes, which is what a ConfigMap holds.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Reads a file's text. The error names the first line that is at fault.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut names, mut current) = (HashMap::<Box<[u8]>, Vec<_>>::new(), None);
        for (line, number) in text.lines().zip(1..) {
            let fault = |why: &str| format!("line {number}: {why}");
            let words = line.split('#').next().unwrap_or_default().split_whitespace();
            match words.collect::<Vec<_>>()[..] {
                [] => {}
                [word] if parse_address(word).is_ok() => {
                    return Err(fault("the address needs a weight"));
                }
                [name] => {
                    let name = parse_name(name)
                        .map_err(|why| fault(&format!("this is not a name: {why}")))?;
                    current = Some(names.entry(name.as_name().as_bytes().into()).or_default());
                }
                [address, weight] => {
                    let address =
                        parse_address(address).map_err(|_| fault("write `ADDRESS WEIGHT`"))?;
                    let weight = weight.parse().ok().filter(|&weight: &u8| weight > 0);
                    let weight = weight.ok_or_else(|| fault("a weight is from 1 to 255"))?;
                    let list = current
                        .as_mut()
                        .ok_or_else(|| fault("a line with a name must come first"))?;
                    list.push((address, weight));
                }
                _ => return Err(fault("write a name alone, or `ADDRESS WEIGHT`")),
            }
        }
        for list in names.values_mut() {
            list.sort_by_key(|&(address, _)| address);
            list.dedup_by_key(|&mut (address, _)| address);
        }
        Ok(Self(names))
    }

    /// Counts the addresses that have a weight.
    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// Returns what gives the weight of each address of `name`, or `None` if the file lacks the
    /// name. An address that is not listed weighs 1.
    pub fn of(&self, name: Name<'_>) -> Option<impl Fn(IpAddr) -> u32 + use<'_>> {
        let list = self.0.get(name.to_lowercase().as_name().as_bytes())?;
        Some(|wanted| {
            let place = list.binary_search_by_key(&wanted, |&(address, _)| address);
            place.map_or(1, |at| list[at].1.into())
        })
    }
}

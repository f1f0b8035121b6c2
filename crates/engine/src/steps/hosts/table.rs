//! Host entries, sorted by name and by address. A blocklist's take about 80 bytes each.

use std::net::IpAddr;

use portolan_corefile::config::Zones;
use portolan_wire::{Name, NameBuf};

const WILDCARD: &[u8] = b"*";

#[derive(Default)]
pub struct Table {
    /// By name, and then in the order written.
    entries: Vec<Entry>,
    /// Places in `entries` by address, and then in the order written. Wildcards are left out.
    by_address: Vec<u32>,
    has_wildcards: bool,
}

struct Entry {
    /// In wire form and lower case.
    name: Box<[u8]>,
    address: IpAddr,
    order: u32,
}

impl Entry {
    fn name(&self) -> Name<'_> {
        Name::split_from(&self.name).map_or(Name::ROOT, |(name, _)| name)
    }

    fn is_wildcard(&self) -> bool {
        self.name().labels().next() == Some(WILDCARD)
    }
}

impl Table {
    /// Keeps the names that are in `zones`, and the first of equal entries.
    pub fn new(hosts: impl IntoIterator<Item = (IpAddr, NameBuf)>, zones: &Zones) -> Self {
        let hosts = hosts.into_iter().filter(|(_, name)| zones.covers(name.as_name()));
        let entry = |((address, name), order): ((_, NameBuf), _)| Entry {
            name: name.as_name().as_bytes().to_ascii_lowercase().into(),
            address,
            order,
        };
        let mut entries: Vec<_> = hosts.zip(0..).map(entry).collect();
        entries.sort_unstable_by(|a, b| {
            (&a.name, a.address, a.order).cmp(&(&b.name, b.address, b.order))
        });
        entries.dedup_by(|a, b| (&a.name, a.address) == (&b.name, b.address));
        for same_name in entries.chunk_by_mut(|a, b| a.name == b.name) {
            same_name.sort_unstable_by_key(|entry| entry.order);
        }
        entries.shrink_to_fit();

        let places = (0..).zip(&entries).filter(|(_, entry)| !entry.is_wildcard());
        let mut by_address: Vec<u32> = places.map(|(at, _)| at).collect();
        by_address.sort_unstable_by_key(|&at| {
            let entry = &entries[at as usize];
            (entry.address, entry.order)
        });
        Self { has_wildcards: by_address.len() < entries.len(), entries, by_address }
    }

    /// Each entry has an address record, and all but wildcards have a PTR record too.
    pub fn records(&self) -> usize {
        self.entries.len() + self.by_address.len()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// `name` is in lower case, here and below.
    #[inline]
    pub fn knows(&self, name: Name<'_>) -> bool {
        !self.exact(name).is_empty() || !self.wildcard(name).is_empty()
    }

    /// Whether the name has an address of one family without a wildcard's help.
    pub fn lists(&self, name: Name<'_>, ipv4: bool) -> bool {
        self.exact(name).iter().any(|entry| entry.address.is_ipv4() == ipv4)
    }

    /// The name's own addresses of one family or, if it has none, those of its wildcard.
    pub fn addresses(&self, name: Name<'_>, ipv4: bool) -> impl Iterator<Item = IpAddr> + Clone {
        let in_family = move |entry: &&Entry| entry.address.is_ipv4() == ipv4;
        let own = self.exact(name);
        let entries = if own.iter().any(|e| in_family(&e)) { own } else { self.wildcard(name) };
        entries.iter().filter(in_family).map(|entry| entry.address)
    }

    pub fn names(&self, address: IpAddr) -> impl Iterator<Item = Name<'_>> {
        let entry = |at: &u32| &self.entries[*at as usize];
        let start = self.by_address.partition_point(|at| entry(at).address < address);
        let from_start = self.by_address[start..].iter().map(entry);
        from_start.take_while(move |entry| entry.address == address).map(Entry::name)
    }

    /// Each name that is no wildcard, and each reverse name.
    pub fn owners(&self) -> impl Iterator<Item = NameBuf> {
        let entries = self.entries.iter().filter(|entry| !entry.is_wildcard());
        entries.flat_map(|entry| [entry.name().to_buf(), NameBuf::reverse(entry.address)])
    }

    #[inline]
    fn exact(&self, name: Name<'_>) -> &[Entry] {
        let name = name.as_bytes();
        let rest = &self.entries[self.entries.partition_point(|entry| *entry.name < *name)..];
        &rest[..rest.iter().take_while(|entry| *entry.name == *name).count()]
    }

    /// A `*` stands for exactly one label.
    #[inline]
    fn wildcard(&self, name: Name<'_>) -> &[Entry] {
        let split = if self.has_wildcards { name.split_first() } else { None };
        let pattern = split.and_then(|(_, parent)| NameBuf::join([WILDCARD], parent).ok());
        pattern.map_or(&[], |pattern| self.exact(pattern.as_name()))
    }
}

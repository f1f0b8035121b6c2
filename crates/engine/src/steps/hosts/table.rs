//! Host entries, sorted by name and by address. A blocklist's take about 35 bytes each.

use std::net::IpAddr;

use portolan_corefile::config::Zones;
use portolan_wire::{Name, NameBuf};

const WILDCARD: &[u8] = b"*";

#[derive(Default)]
pub struct Table {
    /// In the order written, each in wire form and lower case, after its length.
    names: Vec<u8>,
    addresses: Vec<IpAddr>,
    /// By name, and then in the order written.
    entries: Vec<Entry>,
    /// Places in `entries` by address, and then in the order written. Wildcards are left out.
    by_address: Vec<u32>,
    has_wildcards: bool,
}

/// Places in a table's `names` and `addresses`.
#[derive(Clone, Copy)]
struct Entry {
    name: u32,
    address: u32,
}

impl Table {
    /// Keeps the names that are in `zones`, and the first of equal entries.
    pub fn new(hosts: impl IntoIterator<Item = (IpAddr, NameBuf)>, zones: &Zones) -> Self {
        let mut table = Self::default();
        hosts.into_iter().for_each(|(address, name)| table.push(address, name.as_name(), zones));
        table.sorted()
    }

    /// Adds an entry, if its name is in `zones`. The table answers only once it is [`Self::sorted`].
    pub fn push(&mut self, address: IpAddr, name: Name<'_>, zones: &Zones) {
        if !zones.covers(name) {
            return;
        }
        // A blocklist repeats one address, or one of each family.
        let mut recent = self.addresses.iter().enumerate().rev().take(2);
        let known = recent.find(|(_, known)| **known == address).map(|(at, _)| at);
        let at = known.unwrap_or_else(|| {
            self.addresses.push(address);
            self.addresses.len() - 1
        });
        self.entries.push(Entry { name: self.names.len() as u32, address: at as u32 });
        self.names.push(name.as_bytes().len() as u8);
        self.names.extend(name.as_bytes().iter().map(u8::to_ascii_lowercase));
    }

    pub fn sorted(mut self) -> Self {
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_unstable_by(|&a, &b| {
            let rest = |entry: Entry| (self.address(entry), entry.name);
            self.bytes(a).cmp(self.bytes(b)).then_with(|| rest(a).cmp(&rest(b)))
        });
        entries.dedup_by_key(|entry| (self.bytes(*entry), self.address(*entry)));
        for same_name in entries.chunk_by_mut(|&a, &b| self.bytes(a) == self.bytes(b)) {
            same_name.sort_unstable_by_key(|entry| entry.name);
        }
        let places = (0..).zip(&entries).filter(|(_, entry)| !self.is_wildcard(**entry));
        let mut by_address: Vec<u32> = places.map(|(at, _)| at).collect();
        by_address.sort_unstable_by_key(|&at| {
            let entry = entries[at as usize];
            (self.address(entry), entry.name)
        });
        entries.shrink_to_fit();
        self.names.shrink_to_fit();
        Self { has_wildcards: by_address.len() < entries.len(), entries, by_address, ..self }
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
        self.exact(name).iter().any(|&entry| self.address(entry).is_ipv4() == ipv4)
    }

    /// The name's own addresses of one family or, if it has none, those of its wildcard.
    pub fn addresses(&self, name: Name<'_>, ipv4: bool) -> impl Iterator<Item = IpAddr> + Clone {
        let in_family = move |entry: &&Entry| self.address(**entry).is_ipv4() == ipv4;
        let own = self.exact(name);
        let entries = if own.iter().any(|e| in_family(&e)) { own } else { self.wildcard(name) };
        entries.iter().filter(in_family).map(|&entry| self.address(entry))
    }

    pub fn names(&self, address: IpAddr) -> impl Iterator<Item = Name<'_>> {
        let entry = |at: &u32| self.entries[*at as usize];
        let start = self.by_address.partition_point(|at| self.address(entry(at)) < address);
        let from_start = self.by_address[start..].iter().map(entry);
        from_start.take_while(move |&at| self.address(at) == address).map(|at| self.name(at))
    }

    /// Each name that is no wildcard, and each reverse name.
    pub fn owners(&self) -> impl Iterator<Item = NameBuf> {
        let entries = self.entries.iter().filter(|&&entry| !self.is_wildcard(entry));
        entries
            .flat_map(|&entry| [self.name(entry).to_buf(), NameBuf::reverse(self.address(entry))])
    }

    #[inline]
    fn bytes(&self, entry: Entry) -> &[u8] {
        let at = entry.name as usize;
        &self.names[at + 1..][..self.names[at].into()]
    }

    fn name(&self, entry: Entry) -> Name<'_> {
        Name::split_from(self.bytes(entry)).map_or(Name::ROOT, |(name, _)| name)
    }

    fn address(&self, entry: Entry) -> IpAddr {
        self.addresses[entry.address as usize]
    }

    fn is_wildcard(&self, entry: Entry) -> bool {
        self.name(entry).labels().next() == Some(WILDCARD)
    }

    #[inline]
    fn exact(&self, name: Name<'_>) -> &[Entry] {
        let name = name.as_bytes();
        let rest = &self.entries[self.entries.partition_point(|&entry| self.bytes(entry) < name)..];
        &rest[..rest.iter().take_while(|&&entry| self.bytes(entry) == name).count()]
    }

    /// A `*` stands for exactly one label.
    #[inline]
    fn wildcard(&self, name: Name<'_>) -> &[Entry] {
        let split = if self.has_wildcards { name.split_first() } else { None };
        let pattern = split.and_then(|(_, parent)| NameBuf::join([WILDCARD], parent).ok());
        pattern.map_or(&[], |pattern| self.exact(pattern.as_name()))
    }
}

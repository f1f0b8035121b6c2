//! iptables' older back end, in which a table is one run of bytes that is read and replaced whole.
//! The layouts are those of `linux/netfilter_ipv4/ip_tables.h`, on a 64-bit machine.

#![allow(unsafe_code, reason = "no safe wrapper has these socket options")]

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::net::{AddressFamily, SocketType, socket};

use super::decode;
use super::edit::Edit;
use super::opening::{EXTENSION_HEADER, EntryLayout, put};
use crate::family::Family;

const GET_INFO: i32 = 64;
const GET_ENTRIES: i32 = 65;
const SET_REPLACE: i32 = 64;
const SET_ADD_COUNTERS: i32 = 65;

/// Each request begins with the table's name, in this many bytes.
const NAME: usize = 32;
/// Where the entries or counters begin, after the name and their count.
const BODY: usize = 40;
const HOOKS: usize = 5;
/// An entry counts its packets and its bytes.
const COUNTERS: usize = 16;

/// Whoever replaces a table holds this, or else one of two changes would be lost.
const LOCK: &str = "/run/xtables.lock";

pub fn apply(edit: &Edit) -> io::Result<()> {
    let family = Family::of(edit.address);
    // Asking for a table that is not in use would bring it into use.
    let names = family.choose("/proc/net/ip_tables_names", "/proc/net/ip6_tables_names");
    if !fs::read_to_string(names).is_ok_and(|names| names.lines().any(|name| name == edit.table)) {
        return Ok(());
    }
    let _lock = lock()?;
    let kernel = Kernel::open(family, edit.table)?;
    let mut table = kernel.read()?;
    let hook = edit.chain as usize;
    let chain = table.starts[hook]..table.policies[hook];
    let before = table.entries.len();
    let concerns = |entry: &Entry| edit.concerns(decode::from_legacy(&entry.bytes, edit.address));
    table.entries.retain(|entry| !(chain.contains(&entry.offset) && concerns(entry)));
    if before - table.entries.len() == edit.wanted.len() {
        return Ok(());
    }
    let top = table.entries.partition_point(|entry| entry.offset < chain.start);
    let added = edit.wanted.iter().map(|opening| opening.for_legacy());
    table
        .entries
        .splice(top..top, added.map(|bytes| Entry { offset: chain.start, is_new: true, bytes }));
    kernel.replace(&table, before)
}

fn lock() -> io::Result<File> {
    let file = File::options().create(true).append(true).open(LOCK)?;
    for _ in 0..50 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(100)),
            result => return result.map(|()| file).map_err(io::Error::from),
        }
    }
    Err(io::Error::new(io::ErrorKind::WouldBlock, format!("another program holds {LOCK}")))
}

struct Table {
    valid_hooks: u32,
    /// For each hook, the offset of its chain's first entry, and of its last, which is the policy.
    starts: [u32; HOOKS],
    policies: [u32; HOOKS],
    entries: Vec<Entry>,
}

struct Entry {
    /// The entry's offset in the table as it was read. A new entry has the offset of the one that it
    /// goes before.
    offset: u32,
    is_new: bool,
    bytes: Vec<u8>,
}

struct Kernel<'a> {
    socket: OwnedFd,
    family: Family,
    table: &'a str,
}

impl<'a> Kernel<'a> {
    fn open(family: Family, table: &'a str) -> io::Result<Self> {
        let domain = family.choose(AddressFamily::INET, AddressFamily::INET6);
        Ok(Self { socket: socket(domain, SocketType::DGRAM, None)?, family, table })
    }

    fn read(&self) -> io::Result<Table> {
        let mut info = self.request(&[0; 3 + 2 * HOOKS]);
        self.get(GET_INFO, &mut info)?;
        let field = |index: usize| u32::from_ne_bytes(at(&info, NAME + 4 * index));
        let size = field(2 + 2 * HOOKS);
        let mut reply = self.request(&[size, 0]);
        reply.resize(BODY + size as usize, 0);
        self.get(GET_ENTRIES, &mut reply)?;

        let layout = EntryLayout::of(self.family);
        let mut entries = Vec::new();
        let mut rest = &reply[BODY..];
        while !rest.is_empty() {
            let length = usize::from(u16::from_ne_bytes(at(rest, layout.offsets + 2)));
            let split = rest.split_at_checked(length).filter(|_| length >= layout.size);
            let (bytes, after) = split.ok_or(io::ErrorKind::InvalidData)?;
            let offset = size - rest.len() as u32;
            entries.push(Entry { offset, is_new: false, bytes: bytes.into() });
            rest = after;
        }
        Ok(Table {
            valid_hooks: field(0),
            starts: std::array::from_fn(|hook| field(1 + hook)),
            policies: std::array::from_fn(|hook| field(1 + HOOKS + hook)),
            entries,
        })
    }

    fn replace(&self, table: &Table, old_count: usize) -> io::Result<()> {
        let layout = EntryLayout::of(self.family);
        let mut offsets = vec![0];
        for entry in &table.entries {
            offsets.push(offsets[offsets.len() - 1] + entry.bytes.len() as u32);
        }
        // A jump to a removed entry now leads to the entry after it.
        let moved = |old: u32, past_new: bool| {
            let is_before = |e: &Entry| e.offset < old || e.offset == old && e.is_new && past_new;
            offsets[table.entries.partition_point(is_before)]
        };

        let count = table.entries.len() as u32;
        let mut fields = vec![table.valid_hooks, count, offsets[table.entries.len()]];
        fields.extend(table.starts.map(|old| moved(old, false)));
        fields.extend(table.policies.map(|old| moved(old, true)));
        fields.push(old_count as u32);
        let mut request = self.request(&fields);
        let mut old_counters = vec![0u8; COUNTERS * old_count];
        request.extend((old_counters.as_mut_ptr().expose_provenance() as u64).to_ne_bytes());

        // A new table counts from zero, unless it is given the old counts.
        let mut counters = self.request(&[count, 0]);
        for Entry { bytes, .. } in &table.entries {
            let start = request.len();
            request.extend(bytes);
            counters.extend(at::<COUNTERS>(bytes, layout.counters));
            // The target with no name holds a verdict, or else the offset that it jumps to.
            let target = usize::from(u16::from_ne_bytes(at(bytes, layout.offsets)));
            let verdict = i32::from_ne_bytes(at(bytes, target + EXTENSION_HEADER));
            if let (Some(0), Ok(jump)) = (bytes.get(target + 2), u32::try_from(verdict)) {
                let place = start + target + EXTENSION_HEADER;
                put(&mut request, place, &moved(jump, false).to_ne_bytes());
            }
        }
        // SAFETY: the only pointer in it is to `old_counters`, which has room for `old_count`.
        unsafe { self.set(SET_REPLACE, &request) }?;
        // SAFETY: there is no pointer in it.
        unsafe { self.set(SET_ADD_COUNTERS, &counters) }
    }

    fn request(&self, fields: &[u32]) -> Vec<u8> {
        let mut bytes = self.table.as_bytes().to_vec();
        bytes.resize(NAME, 0);
        bytes.extend(fields.iter().flat_map(|field| field.to_ne_bytes()));
        bytes
    }

    fn get(&self, option: i32, bytes: &mut [u8]) -> io::Result<()> {
        let (socket, level) = self.socket_and_level();
        let mut size = bytes.len() as libc::socklen_t;
        // SAFETY: the kernel reads and writes at most `size` bytes, which is the length of `bytes`.
        check(unsafe {
            libc::getsockopt(socket, level, option, bytes.as_mut_ptr().cast(), &mut size)
        })
    }

    /// # Safety
    ///
    /// The kernel must be free to write through any pointer that `bytes` holds for this option.
    unsafe fn set(&self, option: i32, bytes: &[u8]) -> io::Result<()> {
        let (socket, level) = self.socket_and_level();
        let size = bytes.len() as libc::socklen_t;
        // SAFETY: the kernel reads `size` bytes, which is the length of `bytes`.
        check(unsafe { libc::setsockopt(socket, level, option, bytes.as_ptr().cast(), size) })
    }

    fn socket_and_level(&self) -> (i32, i32) {
        (self.socket.as_raw_fd(), self.family.choose(libc::IPPROTO_IP, libc::IPPROTO_IPV6))
    }
}

/// The bytes at `offset`, or zeros past the end.
fn at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

fn check(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

//! Tables, chains and sets of nftables.

pub mod attribute;
mod rule;

use std::io;
use std::time::Duration;

use self::attribute::*;
pub use self::rule::{Key, NETWORK, Rule, TRANSPORT, address_offset, port_offset};
use crate::family::Family;
use crate::netlink::{
    ACK, APPEND, Attributes, CREATE, DUMP, EXCLUSIVE, Request, Socket, attribute,
};

const SUBSYSTEM: u16 = libc::NFNL_SUBSYS_NFTABLES as u16;

/// The table belongs to the socket that made it. No one else may change or flush it, and the
/// kernel removes it when that socket closes.
const OWNER: u32 = 2;

/// Rules add the set's elements, and each expires.
const TIMEOUT_AND_DYNAMIC: u32 = (libc::NFT_SET_TIMEOUT | libc::NFT_SET_EVAL) as u32;

/// An expired element already counts as absent, so sweeping seldom only saves wake-ups.
const SWEEP_MILLISECONDS: u32 = 10_000;

/// Where a base chain sees packets.
#[derive(Clone, Copy)]
pub enum Hook {
    Prerouting,
    Input,
    Output,
    Postrouting,
}

pub fn open() -> io::Result<Socket> {
    Socket::open(Some(rustix::net::netlink::NETFILTER))
}

/// Changes to one table, which take effect together or not at all.
pub struct Batch<'a> {
    family: Family,
    table: &'a str,
    changes: Vec<(i32, u16, Attributes)>,
}

impl<'a> Batch<'a> {
    pub fn new(family: Family, table: &'a str) -> Self {
        Self { family, table, changes: Vec::new() }
    }

    pub fn add_owned_table(&mut self) {
        let table = self.in_table().number(TABLE_FLAGS, OWNER);
        self.changes.push((libc::NFT_MSG_NEWTABLE, CREATE | EXCLUSIVE, table));
    }

    /// Adds a chain that only other rules lead to.
    pub fn add_chain(&mut self, name: &str) {
        self.changes.push((libc::NFT_MSG_NEWCHAIN, CREATE, self.in_table().text(CHAIN_NAME, name)));
    }

    /// Of the chains on a hook, the one with the lowest priority runs first.
    pub fn add_base_chain(&mut self, name: &str, hook: Hook, priority: i32) {
        let number = match hook {
            Hook::Prerouting => libc::NF_INET_PRE_ROUTING,
            Hook::Input => libc::NF_INET_LOCAL_IN,
            Hook::Output => libc::NF_INET_LOCAL_OUT,
            Hook::Postrouting => libc::NF_INET_POST_ROUTING,
        };
        let hook = Attributes::default()
            .number(HOOK_HOOKNUM, number as u32)
            .number(HOOK_PRIORITY, priority as u32);
        let chain = self
            .in_table()
            .text(CHAIN_NAME, name)
            .nest(CHAIN_HOOK, hook)
            .text(CHAIN_TYPE, "filter");
        self.changes.push((libc::NFT_MSG_NEWCHAIN, CREATE, chain));
    }

    /// A rule that adds to a full set does not match.
    pub fn add_set(&mut self, name: &str, key: Key, timeout: Duration, most: u32) {
        let (kind, size) = key.type_and_size(self.family);
        let set = self.in_table().text(SET_NAME, name).number(SET_FLAGS, TIMEOUT_AND_DYNAMIC);
        let set = set.number(SET_KEY_TYPE, kind).number(SET_KEY_LEN, size);
        let set = set.nest(SET_DESC, Attributes::default().number(SET_DESC_SIZE, most));
        let set = set.number(SET_ID, self.changes.len() as u32);
        let set = set.bytes(SET_TIMEOUT, &(timeout.as_millis() as u64).to_be_bytes());
        self.changes.push((
            libc::NFT_MSG_NEWSET,
            CREATE,
            set.number(SET_GC_INTERVAL, SWEEP_MILLISECONDS),
        ));
    }

    pub fn append(&mut self, chain: &str, rule: Rule) {
        self.add_rule(chain, rule, APPEND);
    }

    pub fn prepend(&mut self, chain: &str, rule: Rule) {
        self.add_rule(chain, rule, 0);
    }

    pub fn delete(&mut self, chain: &str, rule: &Handle) {
        let rule = self.in_table().text(RULE_CHAIN, chain).bytes(RULE_HANDLE, &rule.0);
        self.changes.push((libc::NFT_MSG_DELRULE, 0, rule));
    }

    pub fn commit(self, socket: &Socket) -> io::Result<()> {
        let Some(last) = self.changes.len().checked_sub(1) else { return Ok(()) };
        let [high, low] = SUBSYSTEM.to_be_bytes();
        let bound = [0, 0, high, low];
        let mut request = Request::default();
        request.push(libc::NFNL_MSG_BATCH_BEGIN as u16, 0, &bound, Attributes::default());
        for (index, (kind, flags, attributes)) in self.changes.into_iter().enumerate() {
            // The kernel reports errors without `ACK` too, and sends them before this one
            // acknowledgement.
            let flags = if index == last { flags | ACK } else { flags };
            request.push(message(kind), flags, &header(self.family), attributes);
        }
        request.push(libc::NFNL_MSG_BATCH_END as u16, 0, &bound, Attributes::default());
        socket.ask(&request, |_| ())
    }

    fn add_rule(&mut self, chain: &str, rule: Rule, place: u16) {
        let rule =
            self.in_table().text(RULE_CHAIN, chain).nest(RULE_EXPRESSIONS, rule.into_expressions());
        self.changes.push((libc::NFT_MSG_NEWRULE, CREATE | place, rule));
    }

    /// Chains, sets and rules all name their table in the same attribute that holds a table's own name.
    fn in_table(&self) -> Attributes {
        Attributes::default().text(TABLE_NAME, self.table)
    }
}

/// What the kernel calls one of its rules.
pub struct Handle(Vec<u8>);

/// Lists the rules of a chain that `is_wanted` picks by their attributes. `None` means no such chain.
pub fn list(
    family: Family,
    table: &str,
    chain: &str,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> io::Result<Option<Vec<Handle>>> {
    let socket = open()?;
    let in_table = || Attributes::default().text(TABLE_NAME, table);
    let mut request = Request::default();
    request.push(
        message(libc::NFT_MSG_GETCHAIN),
        ACK,
        &header(family),
        in_table().text(CHAIN_NAME, chain),
    );
    match socket.ask(&request, |_| ()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result?,
    }
    let mut request = Request::default();
    request.push(
        message(libc::NFT_MSG_GETRULE),
        DUMP,
        &header(family),
        in_table().text(RULE_CHAIN, chain),
    );
    let mut rules = Vec::new();
    socket.ask(&request, |body| {
        let bytes = body.get(header(family).len()..).unwrap_or_default();
        let handle = attribute(bytes, RULE_HANDLE).filter(|_| is_wanted(bytes));
        rules.extend(handle.map(|handle| Handle(handle.into())));
    })?;
    Ok(Some(rules))
}

fn message(kind: i32) -> u16 {
    SUBSYSTEM << 8 | kind as u16
}

fn header(family: Family) -> [u8; 4] {
    [family.number(), 0, 0, 0]
}

//! `header` sets and clears flags in queries and replies.

use super::Block;
use crate::line::{Line, Options};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// For the query. Only RD means anything there.
    pub query: Flags,
    /// For the reply.
    pub response: Flags,
}

/// What becomes of each flag. `None` leaves it as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// The AA flag.
    pub authoritative: Option<bool>,
    /// The RA flag.
    pub recursion_available: Option<bool>,
    /// The RD flag.
    pub recursion_desired: Option<bool>,
}

const OPTIONS: &Options<Header> = &[
    ("query", |header, line| rule(&mut header.query, line)),
    ("response", |header, line| rule(&mut header.response, line)),
];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut header = Header::default();
    line.options(&mut header, OPTIONS);
    if header == Header::default() {
        line.conflict("`header` needs a rule in braces, such as `response set ra`");
    }
    block.header = Some(header);
}

fn rule(flags: &mut Flags, line: &mut Line<'_, '_>) {
    let state = line.choice(&[("set", true), ("clear", false)]);
    for name in line.each(|line| line.choice(&["aa", "ra", "rd"].map(|name| (name, name)))) {
        match name {
            "aa" => flags.authoritative = state,
            "ra" => flags.recursion_available = state,
            _ => flags.recursion_desired = state,
        }
    }
}

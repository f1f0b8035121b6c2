//! What steps decide about a client, recorded so that `explain` need not judge again.

use std::cell::RefCell;

use portolan_corefile::config::{AclRule, Directive};
use portolan_wire::{NameBuf, Type};

/// One rule's part in an answer.
#[derive(Clone)]
pub enum Decision {
    /// `acl` judged a name.
    Acl {
        /// The name of the question, or one that an alias led to.
        name: NameBuf,
        /// The type that was judged.
        qtype: Type,
        /// The rules that some client would meet, in order.
        rules: Vec<AclRule>,
    },
    /// A name exists, but `isolate` hid it.
    Hidden(Hidden),
    /// A rule of a ClusterDNSPolicy matched a name.
    Policy(PolicyMatch),
    /// Policies exist, but the client is no pod that they could select.
    NoSubject,
}

/// A rule that matched a name that would go upstream, or one that an upstream's alias led to.
#[derive(Clone)]
pub struct PolicyMatch {
    /// The name that was judged.
    pub name: NameBuf,
    /// The policy's name.
    pub policy: String,
    /// The rule's place in it, from 1.
    pub rule: u16,
    /// What came of the match.
    pub ruling: Ruling,
}

/// What a rule did with a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    /// It let the name go upstream.
    Allowed,
    /// It denied the name.
    Denied,
    /// It denied an allowed name with a search domain appended.
    DeniedInPassing,
    /// It is in `Audit`.
    WouldDeny,
    /// One of its lists has never loaded.
    Undecided,
}

/// A name that `isolate` hid from the client.
#[derive(Clone)]
pub struct Hidden {
    /// The name that was looked up.
    pub name: NameBuf,
    /// The directive that has the name.
    pub directive: Directive,
    /// Who the client was taken to be.
    pub client: Outsider,
    /// The label of `isolate by`.
    pub label: Option<String>,
}

/// A client that may not see a name.
#[derive(Clone)]
pub enum Outsider {
    /// A pod in this namespace.
    Pod(String),
    /// An address that several pods claim.
    Contested,
    /// An address that is no pod's.
    NoPod,
}

thread_local! {
    /// A run never leaves its thread. This is `None` in a server, which records nothing.
    static RECORDED: RefCell<Option<Vec<Decision>>> = const { RefCell::new(None) };
}

/// Calls `decide` and keeps its result, but only while a question is being explained.
#[inline]
pub(crate) fn record(decide: impl FnOnce() -> Option<Decision>) {
    if RECORDED.with_borrow(Option::is_some) {
        let decision = decide();
        RECORDED.with_borrow_mut(|all| all.get_or_insert_default().extend(decision));
    }
}

/// Gives what the steps decide during `run`.
pub(crate) fn collect<T>(run: impl FnOnce() -> T) -> (T, Vec<Decision>) {
    let outer = RECORDED.replace(Some(Vec::new()));
    let result = run();
    (result, RECORDED.replace(outer).unwrap_or_default())
}

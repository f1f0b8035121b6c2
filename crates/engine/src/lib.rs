//! Takes a DNS request through the directives to its outcome, with no socket and no file.
//! `clippy.toml` holds it to that: the I/O is that of `upstream`, `relay`, `zone` and `host`.
//!
//! A configuration becomes [`Blocks`], and each listener gets a [`Pipeline`] of the blocks that it
//! serves. A [`Batch`] picks the block for each query, and the block's steps answer in CoreDNS's
//! order. When a step needs an upstream, the run ends in a [`Waiting`] query, which fetches and
//! then runs the same steps again. Each message ends in one [`Outcome`], for an [`Observer`].

mod admission;
mod asker;
mod blocks;
mod chain;
mod decision;
mod doubt;
mod event;
mod explain;
mod fetches;
mod held_back;
mod identity;
mod local_names;
mod lookup;
mod metadata;
mod options;
mod outcome;
mod own_query;
mod pipeline;
mod policy_gate;
mod relay;
mod request;
mod router;
mod rule_index;
mod saved_options;
mod source;
mod steps;
mod transfer;
mod view;
mod zone_gauges;

pub use blocks::{Block, Blocks};
pub use decision::{Decision, Hidden, Outsider, PolicyMatch, Ruling};
pub use event::{Event, Gauge, Occurrence, Series};
pub use explain::{Explainer, Explanation, Hop, ServedZone, hidden};
pub use fetches::Forwarded;
pub use held_back::{HeldBack, Limit, held_back};
pub use identity::Pods;
pub use outcome::{
    Answered, CacheUse, Ending, Malformed, Outcome, PolicyDecision, PolicyEffect, Reason,
};
pub use own_query::own_addresses;
pub use pipeline::{Batch, Observer, Pipeline, Waiting, Worker};
pub use portolan_upstream::lock;
pub use relay::{NodeMode, Relay, is_newer};
pub use request::{Client, PerTransport, Transport};
pub use router::Route;
pub use source::Source;
pub use steps::{cluster_zones, file_faults};
pub use transfer::Transfer;

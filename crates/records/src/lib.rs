//! Turns Kubernetes objects into DNS answers for Portolan.
//!
//! One [`Store`] takes [`Change`]s and publishes immutable [`State`]s, which share everything that
//! did not change. [`Zones`] answers a question from a state, and allocates nothing to do so.

mod bytes;
mod dashed;
mod gateway;
mod model;
mod packed;
mod search;
mod state;
mod store;
mod trie;
mod zones;

pub use dashed::Dashed;
pub use gateway::{Claim, GatewayRules, Owner, Owners, Rebuild, Standing, Tables};
pub use model::*;
pub use portolan_policy::{Requirement, parse_selector};
pub use search::Search;
pub use state::{
    AddressOwner, ClientPod, Counts, Newcomer, Piece, Pieces, Pinned, State, StateReader,
};
pub use store::Store;
pub use zones::{
    Conformance, ExternalOptions, ExternalZones, GatewayOptions, GatewayZones, Isolation, Listed,
    Options, PodMode, RecordSet, Sequel, Verdict, Viewer, Zones,
};

//! Decides which object has each name in the zones of `k8s_gateway`, and with which records.
//!
//! Every host name of every object becomes a [`Claim`] with a [`Standing`]. The served ones make the
//! table that queries read, and `explain` shows them all.

mod claim;
mod data;
mod hostname;
mod judge;
mod rebuild;
mod routes;
mod rules;
mod table;

pub use claim::{Claim, Standing};
pub(crate) use judge::judge;
pub use rebuild::{Rebuild, Tables};
pub use rules::{GatewayRules, Owner, Owners};
pub(crate) use table::{Holding, Table};

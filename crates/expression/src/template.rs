//! The records of `template`, with Go's `{{ }}` actions in them.
//!
//! A record is split into its fields when the Corefile is loaded. What a client sends can only
//! fill in part of one field, so it cannot add a field or a record.

mod field;
mod fill;
mod record;
mod split;

pub use field::{Field, Piece};
pub use fill::{Fault, Match};
pub use record::RecordTemplate;

//! Decides which outside names a pod may resolve. It is plain data, with no I/O and no clock.
//!
//! [`Policies`] is compiled from every [`Policy`]. It gives each pod a [`Selection`], which gives
//! each name a [`Verdict`]. Both steps use indexes, so neither grows with the number of policies.

#![warn(missing_docs)]

mod model;
mod policies;
mod rules;
mod selection;
mod selector;
mod subjects;

pub use model::{Action, DomainPattern, Mode, Policy, Rule, Subject};
pub use policies::Policies;
pub use rules::{NameLists, RuleId};
pub use selection::{Denial, Selection, Verdict};
pub use selector::{Requirement, parse_selector};
pub use subjects::Labels;

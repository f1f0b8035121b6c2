//! The commands that inspect a cluster, a Corefile or a running server. Each has its own module.
//! They share only `portolan-admin` with the server.

mod asker;
mod check;
mod cluster_copy;
mod config_flags;
mod diff;
mod explain;
mod flush;
mod inspect;
mod mounted;
mod objects;
mod present;
mod records;
mod remote;
mod serving;
mod source;
mod tail;
mod top;
mod traffic_distribution;
mod uses;
mod verify;

pub use check::{Check, FileCheck};
pub use config_flags::ConfigFlags;
pub use diff::Diff;
pub use explain::{Explain, explain_report};
pub use flush::Flush;
pub use present::{Format, print};
pub use records::Records;
pub use source::{Source, SourceArgs, find_log_lines};
pub use tail::{Tail, TailEvent, TailFilter};
pub use top::Top;
pub use traffic_distribution::TrafficDistribution;
pub use uses::Uses;
pub use verify::Verify;

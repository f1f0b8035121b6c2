//! Zone transfers in both directions (RFC 5936), and the notifications that prompt them (RFC 1996).

mod incoming;
mod notify;
mod outgoing;
mod secondary;

pub use incoming::Incoming;
pub use notify::notify;
pub use outgoing::Outgoing;
pub use secondary::Secondary;

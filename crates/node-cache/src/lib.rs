//! All that Portolan needs in NodeLocal DNSCache's place: its flags, its Corefile's template, the
//! link and the packet rules.
//!
//! It speaks to the kernel directly, so the image needs no `nft`, `iptables` or `ip`. That takes
//! the NET_ADMIN capability, and may block. Linux only.

mod family;
mod flags;
mod iptables;
pub mod lease;
mod link;
mod netlink;
mod nftables;
mod placement;
mod setup_error;
mod takeover;
mod template;
mod upkeep;

pub use flags::{GO_FLAGS, NodeCacheFlags};
pub use placement::Placement;
pub use setup_error::SetupError;
pub use upkeep::NodeCache;

//! The binary, through real sockets on loopback.

mod support;

mod acl;
mod aliases;
mod completions;
mod diff;
mod floods;
mod flush;
mod forwarding;
mod fresh;
mod hosts;
mod https;
mod identity;
mod lifecycle;
mod limits;
mod manifests;
mod messages;
mod metrics;
mod options;
mod record;
mod relay;
mod reload;
mod syscalls;
mod tail;
mod tls;
mod top;
mod transport;
mod uses;
mod verify;
mod zones;

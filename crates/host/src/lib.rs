//! This machine's files and addresses.
//!
//! It reads text as users save it, follows files that change, reads `HOST:PORT`, and lists the
//! interfaces. The engine has no I/O of its own, and gets these things from here.

#![warn(missing_docs)]

mod endpoint;
pub mod interfaces;
mod lines;
mod poll;
mod polled_file;
mod text;

pub use endpoint::{Endpoint, EndpointError, Host, is_host_name};
pub use lines::{Bounded, for_each_line};
pub use poll::{Stamps, poll};
pub use polled_file::{Content, PolledFile, read_with};
pub use text::{decode_text, read_text, read_text_bytes};

/// This machine's name, which in a pod is the pod's.
pub fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.as_deref().unwrap_or("localhost").trim().to_owned()
}

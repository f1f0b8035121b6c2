//! `portolan ui`: a page, served on the operator's own machine, that shows who uses which name.
//!
//! Each view is drawn here, from what a [`Source`] gives, and its address says all that it shows.

mod chart;
mod example;
mod gather;
mod guard;
mod health;
mod http;
mod map;
mod pages;
mod site;
mod source;
mod view;
mod words;

pub use example::Example;
pub use http::serve;
pub use site::Site;
pub use source::{Pending, Servers, Source, TailEvent, TailFilter, Upstream};

/// It is the same for everyone, so that a colleague's link opens on one's own page.
pub const DEFAULT_PORT: u16 = 9554;

//! One module for each page, and the parts that they share.

mod coverage;
pub mod explain;
pub mod find;
pub mod frame;
pub mod servers;
mod table;
pub mod tail;
mod troubles;
pub mod unused;
pub mod uses;

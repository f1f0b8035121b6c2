//! Records and names as text, as zone files and templates write them.

mod data;
mod field;
mod layout;
mod location;
mod name;
mod numbers;
mod part;
mod service;
mod words;

pub use data::{DataForm, encode_whole};
pub use field::FieldKind;
pub use name::NameText;
pub use numbers::{parse_hex, parse_network, parse_unsigned};
pub use words::{DataWord, parse_relative_name, parse_type, shown};

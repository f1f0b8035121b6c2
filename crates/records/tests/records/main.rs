//! The rules of docs/reference/records.md, as tables of questions and zone-file text.

mod allocation;
mod changes;
mod external;
mod gateway;
mod hostnames;
mod listing;
mod model;
mod objects;
mod rebuild;
mod reverse;
mod sampling;
mod services;
mod table;
mod zone;

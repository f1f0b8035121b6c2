//! What the command line says of the record.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use portolan_admin::uses::Role;
use portolan_records::Key;

#[derive(Default)]
pub struct RecordOptions {
    /// The record's size limit, in bytes. With 0 there is no record.
    pub budget: usize,
    /// Where it is saved.
    pub directory: Option<PathBuf>,
    /// How often it is written to the log.
    pub log_period: Option<Duration>,
    pub role: Role,
    /// Who gets it when this server stops.
    pub heirs: Vec<Heir>,
    /// The Services whose endpoints may hand their records to this server.
    pub replicas: Option<Key>,
    pub nodes: Option<Key>,
}

#[derive(Clone)]
pub enum Heir {
    /// A Service, whose cluster IP leads to a ready replica. A pod's own address could have passed to a tenant.
    Service(Key),
    Address(SocketAddr),
}

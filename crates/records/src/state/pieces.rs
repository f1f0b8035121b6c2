//! Walks a state in small pieces, so that a zone can be listed without a copy of it.

use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;

use super::{Compiled, State};

/// A large Service is listed this many endpoints at a time.
const HOSTS_PER_PIECE: usize = 128;

/// Stands for a few of a zone's records. It shares the state's memory.
pub struct Piece(pub(crate) Subject);

/// Gives each piece of a zone, the one with the SOA record first.
pub type Pieces = Box<dyn Iterator<Item = Piece> + Send>;

pub(crate) enum Subject {
    /// The zone's own names.
    Apex,
    /// These hosts of a compiled Service. The range that begins at 0 has its other names too.
    Service(Arc<[u8]>, Range<usize>),
    /// The names of the pods that have this address.
    Pods(IpAddr),
    /// The reverse name of this address.
    Pointers(IpAddr),
}

impl State {
    pub(crate) fn service_pieces(&self) -> impl Iterator<Item = Subject> + use<> {
        self.services.entries().flat_map(|(_, bytes)| {
            let hosts = Compiled::read(&bytes).details().endpoints.hosts().count();
            let starts = (0..hosts.max(1)).step_by(HOSTS_PER_PIECE);
            starts.map(move |start| Subject::Service(bytes.clone(), start..start + HOSTS_PER_PIECE))
        })
    }

    pub(crate) fn pod_pieces(&self) -> impl Iterator<Item = Subject> + use<> {
        self.pods.addresses().map(Subject::Pods)
    }

    /// One for each address of a Service or a ServiceImport.
    pub(crate) fn pointer_pieces(&self) -> impl Iterator<Item = Subject> + use<> {
        let own = self.owners.clone();
        let imported = self.imports.as_ref().map(|imports| imports.owners.addresses());
        let others = imported.into_iter().flatten().filter(move |&ip| own.get(ip).next().is_none());
        self.owners.addresses().chain(others).map(Subject::Pointers)
    }
}

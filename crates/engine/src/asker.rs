//! Who asks, as views and templates see it.

use std::borrow::Cow;
use std::cell::Cell;
use std::time::Instant;

use portolan_expression::{Labels, MetaLabel, Request};
use portolan_wire::{Name, Query, Question};

use crate::doubt::Doubt;
use crate::identity::Identifier;
use crate::metadata::Labeller;
use crate::{Client, Pods};

/// What an expression may read, beside the question.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub query: &'a Query<'a>,
    pub client: &'a Client,
    pub size: usize,
    pub pods: Pods<'a>,
    pub now: Instant,
    /// The query has time left to wait for its pod.
    pub may_wait: bool,
    /// Whether the central replicas can still be asked in this node's place.
    pub may_relay: bool,
}

impl Asker<'_> {
    /// For an answer that depends on who asks: a node leaves it to the central replicas unless the
    /// client is one of its own.
    pub fn relay_if_foreign(self, identifier: &Identifier) -> Result<(), Doubt> {
        let is_foreign = self.may_relay
            && identifier.node.is_some()
            && !identifier.owner_of(self.pods, self.client.address.ip()).is_settled();
        if is_foreign { Err(Doubt::new(portolan_relay::Reason::Client)) } else { Ok(()) }
    }
}

/// What an [`Asker`] shows to the expressions of one block.
pub(crate) struct LabelledAsker<'a> {
    asker: Asker<'a>,
    port: u16,
    /// What gives the metadata labels, and the name that they describe.
    labeller: Option<(&'a Labeller, Name<'a>)>,
    read_client: Cell<bool>,
}

impl<'a> LabelledAsker<'a> {
    pub fn new(asker: Asker<'a>, port: u16, labeller: Option<(&'a Labeller, Name<'a>)>) -> Self {
        Self { asker, port, labeller, read_client: false.into() }
    }

    pub fn request(&'a self, question: Question<'a>) -> Request<'a> {
        let Asker { query, client, size, .. } = self.asker;
        Request {
            question,
            query,
            size,
            client: client.address,
            server: (client.local, self.port).into(),
            transport: client.transport.name(),
            is_stream: client.transport.is_stream(),
            labels: self,
        }
    }

    /// Whether a label of the client's pod has been read.
    pub fn read_client(&self) -> bool {
        self.read_client.get()
    }
}

impl Labels for LabelledAsker<'_> {
    fn value(&self, label: &MetaLabel) -> Option<Cow<'_, str>> {
        self.read_client.update(|read| read || label.is_of_client());
        let ((labeller, name), Asker { client, pods, now, .. }) = (self.labeller?, self.asker);
        labeller.value(label, name, client.address.ip(), pods, now)
    }
}

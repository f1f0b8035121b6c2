//! Reads the records of a cluster's zone from the shared state, a few at a time.

use std::sync::Arc;

use portolan_records::{ExternalZones, Piece, Pieces, State, Zones};
use portolan_wire::{Class, Name, NameBuf, Record, Section, Type};
use portolan_zone::{RecordSource, Soa};

/// The record logic that lists a zone from a state.
pub enum Lister {
    Kubernetes(Zones),
    External(ExternalZones),
}

impl Lister {
    pub(super) fn pieces(&self, state: &State, zone: Name<'_>) -> Pieces {
        match self {
            Self::Kubernetes(zones) => zones.pieces(state, zone),
            Self::External(zones) => zones.pieces(state, zone),
        }
    }

    pub(super) fn each_record(
        &self,
        state: &State,
        zone: Name<'_>,
        piece: &Piece,
        visit: &mut dyn FnMut(Record<'_>),
    ) {
        match self {
            Self::Kubernetes(zones) => zones.each_record(state, zone, piece, visit),
            Self::External(zones) => zones.each_record(state, zone, piece, visit),
        }
    }
}

/// One version of a zone, part of which has been sent.
pub(super) struct ClusterRecords {
    lister: Arc<Lister>,
    state: Arc<State>,
    origin: NameBuf,
    pieces: Pieces,
    soa: Option<Kept>,
    /// What is left of the current piece.
    waiting: std::vec::IntoIter<Kept>,
}

struct Kept {
    rtype: Type,
    ttl: u32,
    owner_and_data: Vec<u8>,
}

impl Kept {
    fn new(Record { owner, rtype, ttl, data, .. }: Record<'_>) -> Self {
        Self { rtype, ttl, owner_and_data: [owner.as_bytes(), data].concat() }
    }

    fn record(&self) -> Record<'_> {
        let (owner, data) = Name::split_from(&self.owner_and_data).expect("the owner comes first");
        let Self { rtype, ttl, .. } = *self;
        Record { section: Section::Answer, owner, rtype, class: Class::IN, ttl, data }
    }
}

impl ClusterRecords {
    /// Returns `None` if the zone has no SOA record.
    pub fn new(
        lister: Arc<Lister>,
        state: Arc<State>,
        origin: Name<'_>,
        serial: u32,
    ) -> Option<Self> {
        let (pieces, waiting) = (lister.pieces(&state, origin), Default::default());
        let mut all = Self { lister, state, origin: origin.to_buf(), pieces, soa: None, waiting };
        all.read_piece()?;
        let mut soa = all.waiting.next().filter(|first| first.rtype == Type::SOA)?;
        Soa { serial, ..Soa::read(&soa.owner_and_data)? }.write(&mut soa.owner_and_data);
        Some(Self { soa: Some(soa), ..all })
    }

    fn read_piece(&mut self) -> Option<()> {
        let (piece, mut records) = (self.pieces.next()?, Vec::new());
        let mut keep = |record: Record<'_>| records.push(Kept::new(record));
        self.lister.each_record(&self.state, self.origin.as_name(), &piece, &mut keep);
        self.waiting = records.into_iter();
        Some(())
    }
}

impl RecordSource for ClusterRecords {
    fn soa(&self) -> Record<'_> {
        self.soa.as_ref().expect("`new` has found it").record()
    }

    fn feed(&mut self, take: &mut dyn FnMut(Record<'_>) -> bool) -> bool {
        loop {
            match self.waiting.as_slice().first() {
                Some(next) if take(next.record()) => _ = self.waiting.next(),
                Some(_) => return true,
                None => {
                    let Some(()) = self.read_piece() else { return false };
                }
            }
        }
    }
}

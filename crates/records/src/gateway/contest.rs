//! Settles the claims to one name.

use std::sync::Arc;

use super::claim::{Bid, Standing};
use super::rules::GatewayRules;
use crate::Claimant;

/// Gives a name to the namespace of its oldest claimant, and its addresses to one kind there.
pub(super) struct Ruling {
    winner: Arc<Claimant>,
    /// Objects of the same kind as this one give the name's addresses.
    locator: Option<Arc<Claimant>>,
}

impl Ruling {
    /// An object with no address keeps its name, or else a newer one would take it during a fault.
    pub fn on<'a>(
        rules: &GatewayRules,
        bids: impl Iterator<Item = &'a Bid> + Clone,
    ) -> Option<Self> {
        let winner = &bids.clone().min_by_key(|bid| (bid.basis, bid.object.seniority()))?.object;
        let own = bids.filter(|bid| bid.object.key.namespace == winner.key.namespace);
        let locator = own.filter(|bid| bid.locates()).map(|bid| &bid.object).min_by_key(|object| {
            (rules.kinds.iter().position(|kind| *kind == object.kind), object.seniority())
        });
        Some(Self { winner: winner.clone(), locator: locator.cloned() })
    }

    pub fn standing(&self, bid: &Bid) -> Standing<'static> {
        match &self.locator {
            _ if bid.object.key.namespace != self.winner.key.namespace => {
                Standing::Lost(self.winner.clone())
            }
            Some(first) if bid.locates() && bid.object.kind != first.kind => {
                Standing::Shadowed(first.clone())
            }
            _ if !bid.locates() && bid.data.records.is_empty() => Standing::NoAddress,
            _ => Standing::Served,
        }
    }
}

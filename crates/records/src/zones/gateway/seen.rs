//! The table of `k8s_gateway`, as one client sees it.

use std::iter::successors;

use portolan_wire::{Name, NameBuf};

use crate::State;
use crate::gateway::{Holding, Table};
use crate::state::Addresses;
use crate::zones::isolation::Viewer;
use crate::zones::reply::join;
use crate::zones::zone::{Zone, ZoneList};

/// A longer cycle of aliases is not looked for. The lookup that follows them fails instead.
const LONGEST_CYCLE: usize = 8;

/// Every name that it is given is in lower case.
#[derive(Clone, Copy)]
pub(super) struct Seen<'s, 'v> {
    pub state: &'s State,
    pub table: Option<&'s Table>,
    pub viewer: Option<&'v Viewer<'v>>,
    pub zones: &'v ZoneList,
    pub search_domains: &'v [NameBuf],
}

impl<'s> Seen<'s, '_> {
    fn sees(&self, namespace: &str) -> bool {
        let sees = |viewer: &Viewer<'_>| viewer.sees(self.state, namespace.as_bytes());
        namespace.is_empty() || self.viewer.is_none_or(sees)
    }

    /// The name's own records, with no wildcard.
    pub fn holding(&self, name: Name<'_>) -> Option<&'s Holding> {
        self.table?.get(name).filter(|holding| self.sees(&holding.namespace))
    }

    /// What the name has, or else the closest wildcard that stands for it.
    pub fn find(&self, zone: &Zone, name: Name<'_>) -> Option<&'s Holding> {
        self.holding(name).or_else(|| {
            // A missing name waits for a new pod as a hidden one does, so the two look alike.
            _ = self.viewer.map(|viewer| viewer.sees(self.state, b""));
            self.wildcard(zone, name).filter(|_| name != zone.server.as_name())
        })
    }

    pub fn has_names_below(&self, name: Name<'_>) -> bool {
        self.table.is_some_and(|table| table.has_names_below(name, |own| self.sees(own)))
    }

    /// The holding's lists of addresses, which may overlap.
    pub fn addresses(
        &self,
        holding: &'s Holding,
    ) -> impl Iterator<Item = Addresses<'s>> + Clone + use<'s> {
        let state = self.state;
        let services = holding.services.iter().filter_map(move |key| state.service(key));
        let endpoints = services.map(|service| service.details().endpoints.rows());
        holding.sets().map(|(v4, v6)| Addresses { v4, v6 }).chain(endpoints)
    }

    pub fn has_addresses(&self, holding: &'s Holding) -> bool {
        self.addresses(holding).any(|addresses| !addresses.is_empty())
            || holding.records.iter().any(|datum| datum.is_address())
    }

    /// Whether `alias` is `name`, or leads to it through the table's other aliases.
    pub fn leads_to(&self, alias: Name<'s>, name: Name<'_>) -> bool {
        let next = |alias: &Name<'s>| self.find(self.zones.find(*alias)?.0, *alias)?.alias();
        successors(Some(alias), next).take(LONGEST_CYCLE).any(|alias| alias == name)
    }

    /// Whether the name is such as `_8443._https.HOST` (RFC 9460, 2.3), and an object says where
    /// that host is.
    pub fn is_port_of_host(&self, zone: &Zone, name: Name<'_>) -> bool {
        let without_prefix = |name: &Name<'_>| name.as_bytes().get(1) != Some(&b'_');
        let mut ancestors = name.suffixes();
        let host = ancestors.find(without_prefix).filter(|host| host.is_within(zone.name()));
        let holding = host.filter(|host| *host != name).and_then(|host| self.find(zone, host));
        holding.is_some_and(|holding| holding.alias().is_some() || self.has_addresses(holding))
    }

    fn wildcard(&self, zone: &Zone, name: Name<'_>) -> Option<&'s Holding> {
        let (mut below, mut is_deep) = (name, false);
        while below != zone.name() && !self.table?.is_owned_zone(below) {
            let (_, parent) = below.split_first()?;
            // A pod asks for `example.org.corp.example` before `example.org`, if it searches there.
            let is_searched = || {
                self.search_domains.iter().any(|domain| {
                    let ahead = name.strip_suffix(domain.as_name());
                    domain.as_name().is_within(parent)
                        && ahead.is_some_and(|ahead| ahead.count() > 1)
                })
            };
            let found = join(&[b"*"], parent).and_then(|wildcard| self.holding(wildcard.as_name()));
            if found.is_some_and(|holding| !is_deep || (holding.is_deep && !is_searched())) {
                return found;
            }
            (below, is_deep) = (parent, true);
        }
        None
    }
}

//! One module for each directive that touches a query, with the events that it counts.

pub mod acl;
pub mod any;
pub mod autopath;
pub mod cache;
pub mod chaos;
pub mod dns64;
pub mod dns_policy;
pub mod forward;
pub mod hosts;
pub mod k8s_external;
pub mod k8s_gateway;
pub mod kubernetes;
pub mod loadbalance;
pub mod local;
pub mod minimal;
pub mod rewrite;
pub mod template;
pub mod transfer;
pub mod tsig;
pub mod whoami;
pub mod zone;

use std::sync::Arc;

use anyhow::Result;
use portolan_corefile::{BlockNeeds, config};
use portolan_host::read_with;
use portolan_upstream::{Cache, Resolver};
use portolan_wire::Name;
use portolan_zone::BlockZones;
use tokio::runtime::Handle;

pub use self::kubernetes::cluster_zones;
use crate::identity::{Identifier, Isolator};
use crate::lookup::Step;
use crate::metadata::Labeller;
use crate::policy_gate::PolicyGate;
use crate::rule_index::{Needs, RuleIndex};
use crate::source::{Source, SourceId};

/// What a block's steps are built from.
pub struct Parts<'a> {
    pub config: &'a config::Block,
    pub needs: &'a BlockNeeds,
    /// The block's `kubernetes` directive, with its cluster.
    pub cluster: Option<(&'a config::Kubernetes, SourceId)>,
    /// Present with `cluster`.
    pub identifier: Option<Identifier>,
    /// Present with `cluster`, for work outside any query.
    pub source: Option<Arc<dyn Source>>,
    pub zones: Arc<BlockZones>,
    /// The cluster of the block's `k8s_gateway`, if it has one.
    pub gateway: Option<Identifier>,
    /// Present if the block has `metadata`.
    pub labeller: Option<Arc<Labeller>>,
    /// Some block has `acl`, whose rules hold for the aliases that any block gives.
    pub has_policy: bool,
    /// Present if any block has `dns_policy`.
    pub policy_gate: Option<Arc<PolicyGate>>,
    pub cache: Option<Arc<Cache>>,
    pub resolver: Option<Arc<Resolver>>,
    /// For background work, which must end when its step is dropped.
    pub runtime: &'a Handle,
}

impl Parts<'_> {
    /// Present if the block's `kubernetes` has `isolate`.
    fn isolator(&self) -> Option<Isolator> {
        Some(Isolator::new(self.cluster?.0.isolate.as_ref()?, self.identifier.clone()?))
    }
}

/// A directive's step, or `None` if the block does not have that directive.
pub type Built = Result<Option<Box<dyn Step>>>;

/// Reads the block's hosts and weights files, and returns the faults in their text.
pub fn file_faults(block: &config::Block) -> Vec<String> {
    let hosts =
        block.hosts.iter().map(|one| (&one.path, read_with(&one.path, &hosts::parser(one)).err()));
    let weighted = block.loadbalance.iter().filter_map(|one| one.weighted.as_ref());
    let weights =
        weighted.map(|one| (&one.path, read_with(&one.path, &loadbalance::parse_weights).err()));
    let faults = hosts.chain(weights).filter_map(|(path, error)| {
        let error = error.filter(|error| error.raw_os_error().is_none())?;
        Some(format!("cannot read {}: {error}", path.display()))
    });
    faults.collect()
}

fn built(step: Option<impl Step + 'static>) -> Built {
    Ok(step.map(|step| Box::new(step) as _))
}

/// A value for each of a directive's zones, such as the events that have the zone as a label.
struct PerZone<T>(Vec<(portolan_wire::NameBuf, T)>, RuleIndex);

impl<T> PerZone<T> {
    /// `make` is given each zone as text.
    fn new(zones: &config::Zones, make: impl Fn(&str) -> T) -> Self {
        let mut all: Vec<_> =
            zones.iter().map(|zone| (zone.to_buf(), make(&zone.to_string()))).collect();
        all.sort_by_key(|(zone, _)| std::cmp::Reverse(zone.as_name().as_bytes().len()));
        let index = RuleIndex::new(all.iter().map(|(zone, _)| [Needs::Zone(zone.as_name())]));
        Self(all, index)
    }

    /// The longest zone that holds `name`, with its value.
    #[inline]
    fn closest(&self, name: Name<'_>) -> Option<(Name<'_>, &T)> {
        let mut all = self.1.candidates(name).map(|at| (self.0[at].0.as_name(), &self.0[at].1));
        all.find(|(zone, _)| name.is_within(*zone))
    }
}

//! One object's claim to one name, and how it stands.

use std::fmt;
use std::sync::Arc;

use portolan_wire::{Name, Type};

use super::budget::MOST_NAMES;
use super::data::{Data, excerpt, locating_type};
use super::hostname::matches;
use crate::{Claimant, Parent};

/// One object's claim to one name. It is displayed as a sentence, with no full stop.
#[derive(Clone)]
pub struct Claim<'a> {
    /// The name is in lower case with no final dot, and may be a wildcard.
    pub name: String,
    /// This object makes the claim.
    pub object: Arc<Claimant>,
    /// A route's addresses are those of this Gateway.
    pub gateway: Option<Arc<Claimant>>,
    /// Under `in_cluster`, this Service is behind the load balancer.
    pub service: Option<Arc<Claimant>>,
    /// Whether the claim gives records, or why not.
    pub standing: Standing<'a>,
    pub(super) basis: Basis,
    pub(super) data: Data,
}

/// How an object got its claim to a name. An earlier variant wins over a later one, whatever the
/// objects' ages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Basis {
    Listed,
    /// The route has no host name of its own, and takes this one from a listener.
    Inherited,
    /// A more specific listener keeps the name, but is on another port or in another ListenerSet.
    Bypassing,
}

/// The part of a claim that is needed to settle a name and to serve it.
pub(super) struct Bid {
    pub object: Arc<Claimant>,
    pub basis: Basis,
    pub data: Data,
}

impl Bid {
    /// Whether it gives the name's location: an address, an alias or the like.
    pub fn locates(&self) -> bool {
        self.object.resolves_endpoints || self.data.locates()
    }
}

/// Whether a claim gives records, or why not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// It gives records.
    Served,
    /// The name is its namespace's, but it has no address yet.
    NoAddress,
    /// This object of its own namespace gives the name its addresses instead.
    Shadowed(Arc<Claimant>),
    /// The name belongs to the namespace of this object.
    Lost(Arc<Claimant>),
    /// The name is in none of the zones.
    Outside,
    /// The name is in this zone, which other namespaces own.
    NotOwner(&'a str),
    /// Its namespace owns this zone, and the name is not in it.
    Confined(&'a str),
    /// Older objects have used up its namespace's budget of names.
    OverBudget,
    /// This parent has not accepted the route.
    NotAccepted(Arc<Parent>),
    /// The route is on this ListenerSet, which its Gateway does not allow or has not accepted.
    SetNotAccepted(Arc<Claimant>),
    /// The route names no parent, or this one, which does not exist.
    NoParent(Option<Arc<Parent>>),
    /// No listener of its parent takes the name.
    NoListener,
    /// The route is attached to none of the listeners that take the name.
    NotAttached,
    /// The more specific listener of this name gets the requests for the name.
    OtherListener(String),
    /// This option or label leaves out the object, or its Gateway.
    Filtered(&'static str),
    /// The name or its records are not valid, for this reason.
    Invalid(String),
}

impl<'a> Claim<'a> {
    pub(super) fn new(object: &Arc<Claimant>, name: String) -> Self {
        let (object, standing, data) = (object.clone(), Standing::Served, Data::default());
        Self { name, object, gateway: None, service: None, standing, basis: Basis::Listed, data }
    }

    pub(super) fn bid(&self) -> Bid {
        Bid { object: self.object.clone(), basis: self.basis, data: self.data.clone() }
    }

    pub(super) fn with(self, standing: Standing<'a>) -> Self {
        Self { standing, ..self }
    }

    /// Returns whether the claim is to `name`, or is a wildcard that stands for it.
    pub fn concerns(&self, name: &str) -> bool {
        let parent = name.split_once('.').map(|(_, parent)| parent);
        let is_near = self.object.has_deep_wildcards() || parent == self.name.get(2..);
        self.name == name || (is_near && matches(&self.name, name))
    }

    /// Returns the name that the claim points to, if it has no address of its own.
    pub fn alias(&self) -> Option<Name<'_>> {
        let alias = self.data.records.first().filter(|datum| datum.rtype == Type::CNAME)?;
        Some(Name::split_from(&alias.data)?.0)
    }

    /// Returns whether the claim decides the answer for this type, which then does not fall through.
    pub fn takes(&self, rtype: Type) -> bool {
        (locating_type(rtype) && self.bid().locates())
            || self.data.records.iter().any(|datum| datum.rtype == rtype)
    }

    /// Whether the claim was turned down in a way that its author would not expect.
    pub(crate) fn is_refused(&self) -> bool {
        use Standing::*;
        matches!(self.standing, Lost(_) | NotOwner(_) | Confined(_) | OverBudget | Invalid(_))
    }
}

impl fmt::Display for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (object, name) = (&self.object, excerpt(&self.name).escape_debug());
        let named = |parent: &Parent| Claimant::new(parent.kind, parent.key.clone());
        if self.standing == Standing::Served {
            write!(f, "{name} comes from {object}")?;
            self.gateway.iter().try_for_each(|gateway| write!(f, ", through {gateway}"))?;
            return self
                .service
                .iter()
                .try_for_each(|own| write!(f, ", with the cluster IP of {own}"));
        }
        write!(f, "{object} gives {name} no record: ")?;
        let holder = self.gateway.as_deref().map_or("it".to_owned(), Claimant::to_string);
        match &self.standing {
            Standing::Served => Ok(()),
            Standing::NoAddress => write!(f, "{holder} has no address yet"),
            Standing::Shadowed(other) => write!(f, "{other} comes first in `resources`"),
            Standing::Lost(other) => write!(f, "it lost the name to {other}, of another namespace"),
            Standing::Outside => write!(f, "the name is outside the zones of `k8s_gateway`"),
            Standing::NotOwner(zone) => write!(f, "its namespace is no `owner` of {zone}"),
            Standing::Confined(zone) => {
                write!(f, "its namespace is an `owner` of {zone}, and has names only there")
            }
            Standing::OverBudget => {
                write!(f, "its namespace would have over {MOST_NAMES} names; remove some")
            }
            Standing::NotAccepted(parent) => {
                write!(f, "{} has not accepted it", named(parent))?;
                let refusal = excerpt(&parent.refusal);
                if refusal.is_empty() { Ok(()) } else { write!(f, " ({})", refusal.escape_debug()) }
            }
            Standing::SetNotAccepted(set) => write!(f, "the Gateway has not accepted {set}"),
            Standing::NoParent(None) => write!(f, "it names no Gateway"),
            Standing::NoParent(Some(parent)) => write!(f, "there is no {}", named(parent)),
            Standing::NoListener => write!(f, "no listener of {holder} takes the name"),
            Standing::NotAttached => {
                write!(f, "it is attached to no listener of {holder} that takes the name")
            }
            Standing::OtherListener(listener) => {
                write!(f, "the listener {:?} of {holder} gets the name first", excerpt(listener))
            }
            Standing::Filtered(option) => write!(f, "`{option}` leaves {holder} out"),
            Standing::Invalid(problem) => f.write_str(problem),
        }
    }
}

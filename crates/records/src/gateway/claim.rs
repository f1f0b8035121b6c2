//! One object's claim to one name, and how it stands.

use std::fmt;

use portolan_wire::{Name, Type};

use super::data::{Data, excerpt};
use super::hostname::matches;
use crate::{Claimant, Key, Kind, Parent};

/// This is one object's claim to one name. It is displayed as a sentence, with no full stop.
#[derive(Clone)]
pub struct Claim<'a> {
    /// The name is in lower case with no final dot, and may be a wildcard.
    pub name: String,
    /// This object makes the claim.
    pub object: &'a Claimant,
    /// A route's addresses are those of this Gateway.
    pub gateway: Option<&'a Claimant>,
    /// Under `in_cluster`, this Service is behind the load balancer.
    pub service: Option<&'a Claimant>,
    /// This says whether the claim gives records, or why not.
    pub standing: Standing<'a>,
    /// The route has no host name of its own, and takes this one from a listener.
    pub(super) is_inherited: bool,
    pub(super) data: Data,
}

/// This says whether a claim gives records, or why not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// It gives records.
    Served,
    /// The name is its namespace's, but it has no address yet.
    NoAddress,
    /// This object of its own namespace gives the name its addresses instead.
    Shadowed(&'a Claimant),
    /// The name belongs to the namespace of this object.
    Lost(&'a Claimant),
    /// The name is in none of the zones.
    Outside,
    /// The name is in this zone, which other namespaces own.
    NotOwner(&'a str),
    /// Its namespace owns this zone, and the name is not in it.
    Confined(&'a str),
    /// This Gateway has not accepted the route.
    NotAccepted(&'a Parent),
    /// The route names no Gateway, or this one, which does not exist.
    NoGateway(Option<&'a Key>),
    /// No listener of its Gateway takes the name.
    NoListener,
    /// This option or label leaves out the object, or its Gateway.
    Filtered(&'static str),
    /// The name or its records are not valid, for this reason.
    Invalid(String),
}

impl<'a> Claim<'a> {
    pub(super) fn new(object: &'a Claimant, name: String) -> Self {
        let (standing, data) = (Standing::Served, Data::default());
        Self { name, object, gateway: None, service: None, standing, is_inherited: false, data }
    }

    pub(super) fn with(self, standing: Standing<'a>) -> Self {
        Self { standing, ..self }
    }

    /// Returns whether the claim is to `name`, or is a wildcard that stands for it.
    pub fn concerns(&self, name: &str) -> bool {
        let parent = name.split_once('.').map(|(_, parent)| parent);
        self.name == name
            || (matches(&self.name, name) && (self.is_deep() || parent == self.name.get(2..)))
    }

    /// Returns the name that the claim points to, if it has no address of its own.
    pub fn alias(&self) -> Option<Name<'_>> {
        let is_alias = self.data.iter().all(|datum| datum.rtype == Type::CNAME);
        Some(Name::split_from(&self.data.first().filter(|_| is_alias)?.data)?.0)
    }

    /// Whether a wildcard stands for several labels. An Ingress's stands for exactly one.
    pub(super) fn is_deep(&self) -> bool {
        self.object.kind.is_route() || self.object.kind == Kind::DnsEndpoint
    }

    /// Whether the claim was turned down in a way that its author would not expect.
    pub(crate) fn is_refused(&self) -> bool {
        use Standing::*;
        matches!(self.standing, Lost(_) | NotOwner(_) | Confined(_) | Invalid(_))
    }
}

impl fmt::Display for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (object, name) = (self.object, excerpt(&self.name).escape_debug());
        let key = |key: &Key| format!("{}/{}", key.namespace, key.name).escape_debug().to_string();
        if self.standing == Standing::Served {
            write!(f, "{name} comes from {object}")?;
            self.gateway.iter().try_for_each(|gateway| write!(f, ", through {gateway}"))?;
            return self
                .service
                .iter()
                .try_for_each(|own| write!(f, ", with the cluster IP of {own}"));
        }
        write!(f, "{object} gives {name} no record: ")?;
        let holder = self.gateway.map_or("it".to_owned(), Claimant::to_string);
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
            Standing::NotAccepted(Parent { gateway, refusal, .. }) => {
                write!(f, "Gateway {} has not accepted it", key(gateway))?;
                if refusal.is_empty() { Ok(()) } else { write!(f, " ({})", refusal.escape_debug()) }
            }
            Standing::NoGateway(None) => write!(f, "it names no Gateway"),
            Standing::NoGateway(Some(gateway)) => write!(f, "there is no Gateway {}", key(gateway)),
            Standing::NoListener => write!(f, "no listener of {holder} takes the name"),
            Standing::Filtered(option) => write!(f, "`{option}` leaves {holder} out"),
            Standing::Invalid(problem) => f.write_str(problem),
        }
    }
}

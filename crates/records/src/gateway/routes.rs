//! The host names that a route has through one of its parents, as the Gateway API defines them.

use std::sync::Arc;

use super::claim::{Basis, Claim, Standing};
use super::hostname::{matches, normalized};
use super::listener_sets::gateway_of;
use super::objects::Objects;
use crate::{Claimant, Kind, Listener, Parent};

/// A listener, as one route sees it.
struct Candidate<'a> {
    listener: &'a Listener,
    /// Its host name, or empty for any.
    pattern: String,
    /// It allows the route's namespace.
    is_open: bool,
    is_attached: bool,
    /// The listener belongs to the Gateway, and the route is on a ListenerSet.
    is_senior: bool,
}

impl Candidate<'_> {
    fn matches(&self, name: &str) -> bool {
        self.pattern.is_empty() || matches(&self.pattern, name)
    }

    /// Of the listeners on one port that match a name, the highest gets its requests.
    fn precedence(&self) -> (bool, usize, bool) {
        let is_exact = !self.pattern.is_empty() && !self.pattern.starts_with('*');
        (is_exact, self.pattern.len(), self.is_senior)
    }
}

/// A route, and a parent that has accepted it.
pub(super) struct Attachment<'a> {
    objects: &'a Objects,
    route: &'a Arc<Claimant>,
    pub gateway: &'a Arc<Claimant>,
    /// The Gateway itself, or one of its ListenerSets.
    pub parent: &'a Arc<Claimant>,
    candidates: Vec<Candidate<'a>>,
}

impl<'a> Attachment<'a> {
    /// The error says why the route gets no name through `reference`.
    pub fn new(
        objects: &'a Objects,
        route: &'a Arc<Claimant>,
        reference: &Parent,
    ) -> Result<Self, Standing<'static>> {
        let parent = accepted_by(objects, reference)?;
        let gateway = match (parent.kind, gateway_of(parent)) {
            (Kind::Gateway, _) => parent,
            (_, None) => return Err(Standing::NoParent(None)),
            (_, Some(reference)) => {
                let gateway = objects.get(Kind::Gateway, &reference.key);
                let gateway = gateway.ok_or_else(|| missing(reference))?;
                if !reference.is_accepted
                    || !objects.allows(&gateway.listener_sets, gateway, parent)
                {
                    return Err(Standing::SetNotAccepted(parent.clone()));
                }
                gateway
            }
        };
        let candidate = |owner: &'a Arc<Claimant>, listener: &'a Listener| {
            let is_senior = owner.kind != parent.kind;
            let is_open = objects.allows(&listener.namespaces, owner, route);
            let is_chosen = (reference.section.is_empty() || reference.section == listener.name)
                && [0, listener.port].contains(&reference.port);
            let is_attached = is_open && is_chosen && !is_senior && takes(listener, route.kind);
            let pattern = normalized(&listener.hostname);
            Candidate { listener, pattern, is_open, is_attached, is_senior }
        };
        // A ListenerSet's listeners yield to its Gateway's.
        let owners = [Some(parent), (parent.kind != Kind::Gateway).then_some(gateway)];
        let candidates = owners.into_iter().flatten().flat_map(|owner| {
            let working = owner.listeners.iter().filter(|listener| !listener.is_conflicted);
            working.map(move |listener| candidate(owner, listener))
        });
        Ok(Self { objects, route, gateway, parent, candidates: candidates.collect() })
    }

    /// Their addresses are still to be filled in.
    pub fn claims(&self) -> impl Iterator<Item = Claim<'static>> {
        // A route with no name of its own is often a redirect to HTTPS. It must not turn a listener's
        // wildcard into an answer for every name.
        let mut inherited = self.patterns(|pattern| !pattern.starts_with('*'));
        inherited.retain(|_| self.route.hostnames.is_empty());
        let inherited = inherited.into_iter().map(|name| self.claim(name, Basis::Inherited));
        let own = self.route.hostnames.iter().flat_map(|name| {
            let name = normalized(name);
            let whole = self.claim(&name, Basis::Listed);
            let narrower = match whole.standing {
                Standing::Served => Vec::new(),
                _ => self.patterns(|pattern| pattern != name && matches(&name, pattern)),
            };
            match narrower.is_empty() {
                true => vec![whole],
                false => narrower.into_iter().map(|name| self.claim(name, Basis::Listed)).collect(),
            }
        });
        inherited.chain(own)
    }

    /// The host names of the attached listeners that pass `test`, each once.
    fn patterns(&self, test: impl Fn(&str) -> bool) -> Vec<&str> {
        let attached = self.candidates.iter().filter(|one| one.is_attached);
        let mut patterns = Vec::from_iter(attached.map(|one| one.pattern.as_str()));
        patterns.retain(|pattern| !pattern.is_empty() && test(pattern));
        patterns.sort_unstable();
        patterns.dedup();
        patterns
    }

    /// The listeners that match `name` in the Gateway's ListenerSets, other than the route's parent.
    fn neighbours(&self, name: &str) -> Vec<Candidate<'a>> {
        let Self { objects, route, gateway, parent, .. } = *self;
        let listeners = objects.listener_sets.matching(&gateway.key, name).into_iter();
        let allowed = listeners.filter(|(set, _)| {
            !Arc::ptr_eq(set, parent) && objects.allows(&gateway.listener_sets, gateway, set)
        });
        let candidates = allowed.map(|(set, listener)| Candidate {
            listener,
            pattern: normalized(&listener.hostname),
            is_open: objects.allows(&listener.namespaces, set, route),
            is_attached: false,
            is_senior: false,
        });
        candidates.collect()
    }

    fn claim(&self, name: &str, basis: Basis) -> Claim<'static> {
        let gateway = Some(self.gateway.clone());
        let claim = Claim { gateway, basis, ..Claim::new(self.route, name.into()) };
        // Only a manifest can have a Gateway with no listeners.
        if self.gateway.listeners.is_empty() && self.parent.kind == Kind::Gateway {
            return claim;
        }
        let matching = Vec::from_iter(self.candidates.iter().filter(|one| one.matches(name)));
        let above = |own: &Candidate<'_>| {
            let precedence = own.precedence();
            matching.iter().filter(move |other| other.precedence() > precedence)
        };
        let isolator =
            |own: &Candidate<'_>| above(own).find(|other| other.listener.port == own.listener.port);
        let mut attached = matching.iter().filter(|one| one.is_attached);
        let reached = attached.clone().filter(|own| isolator(own).is_none());
        // Another set's listener only lowers the route's rank. Otherwise a tenant's set could
        // remove anyone's name.
        let neighbours = self.neighbours(name);
        let closer = |own: &Candidate<'_>| {
            let precedence = own.precedence();
            neighbours.iter().filter(move |other| other.precedence() > precedence)
        };
        let is_clear =
            |own: &Candidate<'_>| closer(own).all(|other| other.listener.port != own.listener.port);
        match reached
            .map(|own| (is_clear(own), own))
            .max_by_key(|(is_clear, own)| (*is_clear, own.precedence()))
        {
            Some((true, own))
                if above(own).all(|other| other.is_open)
                    && closer(own).all(|other| other.is_open) =>
            {
                claim
            }
            Some(_) => Claim { basis: Basis::Bypassing, ..claim },
            None => claim.with(match attached.find_map(|own| isolator(own)) {
                Some(other) => Standing::OtherListener(other.listener.name.clone()),
                None if matching.iter().any(|one| !one.is_senior) => Standing::NotAttached,
                None => Standing::NoListener,
            }),
        }
    }
}

fn missing(reference: &Parent) -> Standing<'static> {
    Standing::NoParent(Some(Arc::new(reference.clone())))
}

fn accepted_by<'a>(
    objects: &'a Objects,
    reference: &Parent,
) -> Result<&'a Arc<Claimant>, Standing<'static>> {
    let parent = objects.get(reference.kind, &reference.key).ok_or_else(|| missing(reference))?;
    match reference.is_accepted {
        true => Ok(parent),
        false => Err(Standing::NotAccepted(Arc::new(reference.clone()))),
    }
}

/// Whether the listener's protocol, and its list of kinds if it has one, admit such a route.
fn takes(listener: &Listener, route: Kind) -> bool {
    let fits = match listener.protocol.as_str() {
        "HTTP" | "HTTPS" => route != Kind::TlsRoute,
        "TLS" => route == Kind::TlsRoute,
        // Only its controller knows what a protocol with a domain prefix carries.
        other => other.is_empty() || other.contains('/'),
    };
    fits && (listener.kinds.is_empty() || listener.kinds.iter().any(|kind| kind == route.name()))
}

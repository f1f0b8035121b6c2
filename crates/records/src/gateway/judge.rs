//! Turns objects into claims, and settles those that are to the same name.

use super::claim::{Claim, Standing};
use super::data::{self, Data, Datum};
use super::hostname::{joined, normalized, parsed};
use super::routes;
use super::rules::{GatewayRules, Owner, Owners};
use crate::{Claimant, Kind};

/// The most claims of one object. The Gateway API allows a route 16 names on 32 Gateways.
const MOST_CLAIMS: usize = 5000;

/// The most labels in a name, each of which costs an entry in the table.
const MOST_LABELS: usize = 20;

const IGNORE_LABEL: &str = "k8s-gateway.dns/ignore";
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Gives the value that a namespace has for a label.
type NamespaceLabel<'a> = dyn Fn(&str, &str) -> Option<&'a str> + 'a;

/// Every claim of `objects`, in order of name. The objects are in order of kind and key.
pub(crate) fn judge<'a>(
    rules: &'a GatewayRules,
    objects: &[&'a Claimant],
    label: &NamespaceLabel<'a>,
) -> Vec<Claim<'a>> {
    let mut balanced = foldhash::HashMap::<_, Vec<_>>::default();
    for &service in objects.iter().filter(|one| rules.in_cluster && one.kind == Kind::Service) {
        // Only the status counts: anyone may write another's address in `externalIPs`.
        for address in service.balancer.iter().filter(|_| !service.internal_ips.is_empty()) {
            balanced.entry(address).or_default().push(service);
        }
    }
    let judge = Judge { rules, objects, label, balanced };
    let mut claims = Vec::new();
    for &object in objects.iter().filter(|object| rules.kinds.contains(&object.kind)) {
        let mut own = judge.claims_of(object);
        let is_excessive = own.len() > MOST_CLAIMS;
        own.truncate(if is_excessive { 1 } else { MOST_CLAIMS });
        for claim in &mut own {
            if is_excessive {
                let problem = format!("it has over {MOST_CLAIMS} names; split it");
                claim.standing = Standing::Invalid(problem);
            } else if let Some(objection) = judge.objection(claim) {
                claim.standing = objection;
            }
        }
        claims.append(&mut own);
    }
    claims.sort_by(|a, b| a.name.cmp(&b.name));
    claims.chunk_by_mut(|a, b| a.name == b.name).for_each(|rivals| settle(rules, rivals));
    claims
}

struct Judge<'a, 'b> {
    rules: &'a GatewayRules,
    objects: &'b [&'a Claimant],
    label: &'b NamespaceLabel<'a>,
    /// The Services behind each load balancer address, under `in_cluster`.
    balanced: foldhash::HashMap<&'a crate::Address, Vec<&'a Claimant>>,
}

impl<'a> Judge<'a, '_> {
    /// It may stop once it has more than [`MOST_CLAIMS`].
    fn claims_of(&self, object: &'a Claimant) -> Vec<Claim<'a>> {
        if object.kind.is_route() {
            return self.route_claims(object);
        }
        let mut claims = Vec::new();
        for records in object.records.iter().take(MOST_CLAIMS + 1) {
            let claim = Claim::new(object, normalized(&records.name));
            claims.push(match data::of_declared(records) {
                Ok(data) => Claim { data, ..claim },
                Err(problem) => claim.with(Standing::Invalid(problem)),
            });
        }
        let (data, service) = self.addresses_of(object);
        let names = self.names_of(object).into_iter();
        claims.extend(names.map(|name| Claim {
            data: data.clone(),
            service,
            ..Claim::new(object, name)
        }));
        claims
    }

    fn names_of(&self, object: &Claimant) -> Vec<String> {
        let in_each_zone =
            |name: &str| Vec::from_iter(self.rules.zones.iter().map(|zone| joined(name, zone)));
        if object.kind == Kind::Service && object.hostnames.is_empty() {
            return in_each_zone(&format!("{}.{}", object.key.name, object.key.namespace));
        }
        let names = object.hostnames.iter().map(|name| normalized(name)).flat_map(|name| {
            let is_short = object.is_relative || !name.contains('.');
            if is_short && !self.rules.covers(&name) { in_each_zone(&name) } else { vec![name] }
        });
        names.take(MOST_CLAIMS + 1).collect()
    }

    fn route_claims(&self, route: &'a Claimant) -> Vec<Claim<'a>> {
        let all = |standing: Standing<'a>| {
            let names = route.hostnames.iter().take(MOST_CLAIMS + 1);
            names.map(move |name| Claim::new(route, normalized(name)).with(standing.clone()))
        };
        let mut claims = Vec::new();
        if route.parents.is_empty() {
            claims.extend(all(Standing::NoGateway(None)));
        }
        for parent in &route.parents {
            let wanted = (Kind::Gateway, &parent.gateway);
            match self.objects.binary_search_by(|one| (one.kind, &one.key).cmp(&wanted)) {
                _ if claims.len() > MOST_CLAIMS => break,
                Err(_) => claims.extend(all(Standing::NoGateway(Some(&parent.gateway)))),
                Ok(_) if !parent.is_accepted => claims.extend(all(Standing::NotAccepted(parent))),
                Ok(at) => {
                    let (data, service) = self.addresses_of(self.objects[at]);
                    let own =
                        routes::attached(route, parent, self.objects[at]).take(MOST_CLAIMS + 1);
                    claims.extend(own.map(|claim| Claim { data: data.clone(), service, ..claim }));
                }
            }
        }
        claims
    }

    /// Also returns the Service whose cluster IPs they are, under `in_cluster`.
    fn addresses_of(&self, object: &'a Claimant) -> (Data, Option<&'a Claimant>) {
        let Claimant { balancer, external_ips, internal_ips, .. } = object;
        let data = match object.kind {
            _ if object.resolves_endpoints => Data::default(),
            Kind::Node if self.rules.external_node_addresses => data::of_ips(external_ips),
            Kind::Node => data::of_ips(internal_ips),
            Kind::Service if self.rules.in_cluster && !internal_ips.is_empty() => {
                return (data::of_ips(internal_ips), Some(object));
            }
            _ if !external_ips.is_empty() => data::of_ips(external_ips),
            _ => match self.service_behind(object) {
                Some(service) => return (data::of_ips(&service.internal_ips), Some(service)),
                None => data::of_balancer(balancer),
            },
        };
        (data, None)
    }

    /// Services may share an address, each with its own ports. The one with the object's counts.
    fn service_behind(&self, object: &Claimant) -> Option<&'a Claimant> {
        let is_wanted = |port: u16| match &object.listeners[..] {
            [] => matches!(port, 80 | 443),
            listeners => listeners.iter().any(|listener| listener.port == port),
        };
        let services = object.balancer.iter().filter_map(|address| self.balanced.get(address));
        let fitting = services
            .flatten()
            .copied()
            .filter(|service| service.listeners.iter().any(|listener| is_wanted(listener.port)));
        fitting.min_by_key(|service| service.seniority())
    }

    /// What rules the claim out, whatever other objects claim.
    fn objection(&self, claim: &Claim<'a>) -> Option<Standing<'a>> {
        let Claim { name, object, gateway, .. } = claim;
        let filter = || {
            [Some(*object), *gateway]
                .into_iter()
                .flatten()
                .find_map(|one| self.rules.filter_against(one))
        };
        if !self.rules.covers(name) {
            Some(Standing::Outside)
        } else if let Some(option) = object.is_ignored.then_some(IGNORE_LABEL).or_else(filter) {
            Some(Standing::Filtered(option))
        } else if parsed(name).is_none() || name.split('.').count() > MOST_LABELS {
            let rule =
                format!("a name has up to {MOST_LABELS} labels of letters, digits, `-` and `_`");
            Some(Standing::Invalid(rule))
        } else {
            self.trespass(name, &object.key.namespace)
        }
    }

    fn trespass(&self, name: &str, namespace: &'a str) -> Option<Standing<'a>> {
        let label = |key: &str| match key {
            NAME_LABEL => Some(namespace),
            _ => (self.label)(namespace, key),
        };
        let is_owner = |owner: &&Owner| match &owner.namespaces {
            Owners::Named(names) => names.iter().any(|name| name == namespace),
            Owners::Labelled(terms) => {
                !namespace.is_empty() && terms.iter().all(|t| t.holds(&label))
            }
        };
        let mut owned = self.rules.owners.iter().filter(is_owner).map(|owner| owner.zone.as_str());
        match self.rules.owned_zone(name) {
            Some(zone) => (!owned.any(|own| own == zone)).then_some(Standing::NotOwner(zone)),
            None => owned.next().map(Standing::Confined),
        }
    }
}

/// Gives a name to the namespace of its oldest claimant, and its addresses to one kind there.
///
/// An object with no address keeps its name, or else a newer one would take it during a fault.
fn settle(rules: &GatewayRules, rivals: &mut [Claim<'_>]) {
    let stands = |claim: &Claim<'_>| claim.standing == Standing::Served;
    let standing = rivals.iter().filter(|claim| stands(claim));
    let oldest = standing.min_by_key(|claim| (claim.is_inherited, claim.object.seniority()));
    let Some(winner) = oldest.map(|claim| claim.object) else { return };
    for claim in rivals.iter_mut().filter(|claim| stands(claim)) {
        if claim.object.key.namespace != winner.key.namespace {
            claim.standing = Standing::Lost(winner);
        } else if claim.data.is_empty() && !claim.object.resolves_endpoints {
            claim.standing = Standing::NoAddress;
        }
    }
    let locates = |claim: &Claim<'_>| {
        stands(claim) && (claim.object.resolves_endpoints || claim.data.iter().any(Datum::locates))
    };
    let rank = |object: &&Claimant| rules.kinds.iter().position(|kind| *kind == object.kind);
    let located = rivals.iter().filter(|claim| locates(claim)).map(|claim| claim.object);
    let Some(first) = located.min_by_key(rank) else { return };
    for claim in rivals.iter_mut().filter(|claim| locates(claim) && claim.object.kind != first.kind)
    {
        claim.standing = Standing::Shadowed(first);
    }
}

//! The host names that a route has on one of its Gateways.

use super::claim::{Claim, Standing};
use super::hostname::{matches, normalized};
use crate::{Claimant, Parent};

/// The claims of a route that `gateway` has accepted. Their addresses are still to be filled in.
///
/// A name counts as far as it meets a listener's, as the Gateway API says under `hostnames`.
pub(super) fn attached<'a>(
    route: &'a Claimant,
    parent: &Parent,
    gateway: &'a Claimant,
) -> impl Iterator<Item = Claim<'a>> {
    let listeners = gateway.listeners.iter();
    let chosen = listeners.filter(|one| parent.section.is_empty() || one.name == parent.section);
    let mut patterns: Vec<_> = chosen.map(|listener| normalized(&listener.hostname)).collect();
    if gateway.listeners.is_empty() {
        patterns.push(String::new());
    }
    let claim =
        move |name: &str| Claim { gateway: Some(gateway), ..Claim::new(route, name.into()) };

    // A route with no name of its own is often a redirect to HTTPS. It must not turn a listener's
    // wildcard into an answer for every name.
    let is_exact = |pattern: &&String| !pattern.is_empty() && !pattern.starts_with('*');
    let inherited = patterns.iter().filter(is_exact).filter(|_| route.hostnames.is_empty());
    let inherited =
        Vec::from_iter(inherited.map(|name| Claim { is_inherited: true, ..claim(name) }));

    let own = route.hostnames.iter().flat_map(move |name| {
        let name = normalized(name);
        if patterns.iter().any(|pattern| pattern.is_empty() || matches(pattern, &name)) {
            return vec![claim(&name)];
        }
        let narrower = patterns.iter().filter(|pattern| matches(&name, pattern));
        let mut claims: Vec<_> = narrower.map(|pattern| claim(pattern)).collect();
        if claims.is_empty() {
            claims.push(claim(&name).with(Standing::NoListener));
        }
        claims
    });
    inherited.into_iter().chain(own)
}

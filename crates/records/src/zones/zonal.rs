//! `zonal`: `<topology zone>.pin._zone` and `<topology zone>.prefer._zone` below a headless Service.

use portolan_wire::Labels;

use super::reply::{Found, Reply};
use super::service::{Below, Site};
use super::zone::{Zone, service_key};
use super::{Viewer, Zones};
use crate::State;
use crate::state::Form;

pub(super) const ANCHOR: &[u8] = b"_zone";
pub(super) const PIN: &[u8] = b"pin";
pub(super) const PREFER: &[u8] = b"prefer";

impl Zones {
    /// `labels` are those ahead of `zone`.
    pub(super) fn zonal(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
        zone: &Zone,
        labels: Labels<'_>,
    ) -> Option<Found<'static>> {
        let ahead = labels.clone().count().checked_sub(4)?;
        let mut tail = labels.clone().skip(ahead);
        let [anchor, name, namespace, svc] =
            [tail.next()?, tail.next()?, tail.next()?, tail.next()?];
        let is_ours = anchor.eq_ignore_ascii_case(ANCHOR) && svc.eq_ignore_ascii_case(b"svc");
        if !is_ours || !self.exposure.allows(state, viewer, namespace) {
            return None;
        }
        let wire = labels.as_bytes();
        let key = service_key(&wire[..wire.len() - 1 - svc.len()], name, namespace);
        let service = state.service(key).filter(|service| service.form == Form::Headless)?;

        // `_zone`, `pin._zone` and `prefer._zone` exist, since there are names below them (RFC 8020).
        let Some(depth) = ahead.checked_sub(1) else { return Some(Found::Name) };
        let mode = labels.clone().nth(depth)?;
        let prefers = mode.eq_ignore_ascii_case(PREFER);
        if !prefers && !mode.eq_ignore_ascii_case(PIN) {
            return None;
        }
        // A topology zone may have dots in its name.
        let is_wanted = |zone: &[u8]| {
            let mut parts = zone.split(|&byte| byte == b'.');
            let mut wanted = labels.clone().take(depth);
            wanted.all(|label| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(label)))
                && parts.next().is_none()
        };
        let local = service.details().zones().find(|(zone, _)| is_wanted(zone));
        let fallback = (prefers && depth > 0).then_some(service);
        if let Some(service) = local.map(|(_, part)| part).or(fallback) {
            Site { service, suffix: zone.services(), hasher: state.hasher }
                .answer(reply, Below(&[]));
        }
        Some(Found::Name)
    }
}

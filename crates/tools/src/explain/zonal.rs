//! Explains `<topology zone>.pin._zone.<service>`, and the same with `prefer`.

use std::collections::BTreeSet;

use portolan_records::{Service, ServiceKind};

use super::case::Case;
use super::catalog::who;
use super::finding::{Cause, Finding, key_text, listed};
use super::service;

pub fn explain(case: &Case<'_>, service: &Service, zone: &str, prefers: bool) -> Finding {
    let (catalog, key, subject) = (case.catalog, &service.key, key_text(&service.key));
    if !catalog.served.directive.zonal {
        return Cause::NoSuchName
            .because("Names under `_zone` are turned off, as they are by default.")
            .cure("Write `zonal` in the `kubernetes` directive.");
    }
    if service.kind != ServiceKind::Headless {
        return Cause::NoSuchName
            .because(format!(
                "Service {subject} is not headless, so it has no names under `_zone`."
            ))
            .cure(
                "Use its own name. Its `trafficDistribution` can keep connections within a zone.",
            );
    }
    if !case.exists {
        return service::explain(case, service, &[]);
    }
    let ready = catalog.endpoints_of(key).filter(|endpoint| catalog.is_ready(key, endpoint));
    let local = listed(ready.clone().filter(|one| one.zone.as_deref() == Some(zone)).map(who));
    let none = format!("Service {subject} has no ready endpoint in the topology zone {zone}");
    if local.is_empty() && !prefers {
        let zones: BTreeSet<_> = ready.filter_map(|endpoint| endpoint.zone.as_ref()).collect();
        Cause::NoReadyEndpoints.because(format!("{none}.")).cure(match listed(zones) {
            none if none.is_empty() => "Its EndpointSlices name no zones. They take them from the \
                                        label topology.kubernetes.io/zone of each node."
                .to_owned(),
            zones => {
                format!("It has some in {zones}. With `prefer` for `pin`, the name gives those.")
            }
        })
    } else if !case.answered {
        case.other_types()
    } else if local.is_empty() {
        Cause::Found.because(format!("{none}, so `prefer` gives all of its endpoints."))
    } else {
        Cause::Found.because(format!("In the topology zone {zone}, Service {subject} has {local}."))
    }
}

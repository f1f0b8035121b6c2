//! Explains a name in a cluster zone, down to the Service or pod that it is about.

use portolan_records::Key;
use portolan_wire::{Name, Rcode, Section, Type};

use super::case::Case;
use super::catalog::Catalog;
use super::finding::{Cause, Finding, label_texts};
use super::{import, reverse, service, zonal};
use crate::present::bare;

/// `None` if the name is in none of the catalog's zones.
pub fn explain(catalog: &Catalog<'_>, name: Name<'_>, qtype: Type) -> Option<Finding> {
    let zone = catalog.served.zones.zone_of(name)?;
    let (_, answer) = catalog.served.ask(name, qtype);
    let exists = answer.rcode != Rcode::NXDOMAIN;
    let answered = answer.section(Section::Answer).next().is_some() || exists && qtype == Type::ANY;
    let case = Case { catalog, name, qtype, zone: bare(zone), exists, answered };
    if let Some(finding) = import::explain(&case, &answer) {
        return Some(finding);
    }
    if let Some(address) = name.reverse_address() {
        return Some(reverse::explain(&case, address));
    }
    if !answered && name.is_reverse() {
        return Some(reverse::partial(exists));
    }
    let labels = label_texts(name.strip_suffix(zone)?);
    Some(match &Vec::from_iter(labels.iter().map(String::as_str))[..] {
        [below @ .., name, namespace, "svc"] if below.len() <= 2 => {
            let key = Key { namespace: namespace.to_string(), name: name.to_string() };
            match catalog.all.services.get(&key) {
                Some(found) => service::explain(&case, found, below).about([&key]),
                None => case.no_service(&key, below),
            }
        }
        [zone @ .., mode @ ("pin" | "prefer"), "_zone", name, namespace, "svc"] => {
            let key = Key { namespace: namespace.to_string(), name: name.to_string() };
            match catalog.all.services.get(&key) {
                Some(found) => {
                    zonal::explain(&case, found, &zone.join("."), *mode == "prefer").about([&key])
                }
                None => case.no_service(&key, &[]),
            }
        }
        [label, namespace, "pod"] => case.pod(label, namespace),
        [namespace, "svc"] if !exists => {
            let hidden = catalog.hidden_namespace(namespace);
            hidden
                .or_else(|| catalog.no_such_namespace(namespace))
                .unwrap_or_else(|| case.no_name())
        }
        _ if answered => Cause::Found.because("The server has this record in every cluster."),
        _ if exists => case.other_types(),
        _ => case.typo().unwrap_or_else(|| case.no_name()),
    })
}

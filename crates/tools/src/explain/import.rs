//! Explains a name that comes from a ServiceImport.

use portolan_records::{Key, ServiceKind};
use portolan_wire::{Answer, Section, Type};

use super::case::Case;
use super::finding::{Cause, Finding, key_text, label_texts, listed, port_text};

/// `None` unless the name, or the target of its PTR record, is a Service's in a `multicluster` zone.
pub fn explain(case: &Case<'_>, answer: &Answer) -> Option<Finding> {
    let (catalog, served) = (case.catalog, &case.catalog.served);
    let pointer = answer.section(Section::Answer).find(|record| record.rtype == Type::PTR);
    let name = pointer.and_then(|record| record.target()).unwrap_or(case.name);
    let zone = served
        .zones
        .zone_of(name)
        .filter(|zone| served.directive.multicluster.0.contains(&zone.to_buf()))?;
    let labels = label_texts(name.strip_suffix(zone)?);
    let [below @ .., name, namespace, svc] = &labels[..] else { return None };
    let key = (svc == "svc").then(|| Key { namespace: namespace.clone(), name: name.clone() })?;
    let subject = format!("ServiceImport {}", key_text(&key));
    let Some(import) = catalog.all.imports.get(&key) else {
        let cure = "Export the Service with a ServiceExport. Your multi-cluster controller then imports it.";
        return Some(Cause::NoSuchService.because(format!("There is no {subject}.")).cure(cure));
    };
    let is_own = |(slice, _): &&(portolan_records::Slice, String)| {
        slice.key.namespace == key.namespace && slice.service == key.name
    };
    let ready = catalog.all.import_slices.iter().filter(is_own).flat_map(|(slice, cluster)| {
        slice.endpoints.iter().filter(|endpoint| endpoint.ready).map(move |one| (one, cluster))
    });
    let hosts = ready
        .clone()
        .filter_map(|(one, cluster)| Some(format!("{}.{cluster}", catalog.label(one)?)));

    Some(match (&import.kind, below.first()) {
        _ if case.answered => {
            let clusters = listed(ready.map(|(_, cluster)| cluster));
            let place = if clusters.is_empty() { String::new() } else { format!(" It has ready endpoints in {clusters}.") };
            Cause::Found.because(format!("The answer comes from {subject}.{place}"))
        }
        _ if case.exists => case.other_types(),
        _ if let Some(hidden) = catalog.hidden_namespace(namespace) => hidden,
        (ServiceKind::ClusterIp(ips), _) if ips.is_empty() => Cause::NoAddress
            .because(format!("{subject} has no address yet."))
            .cure("Your multi-cluster controller writes it in spec.ips."),
        (_, Some(first)) if first.starts_with('_') => Cause::NoSuchPort
            .because(format!("{subject} has no such port, or no ready endpoint with it."))
            .cure(format!("Its ports are: {}.", listed(import.ports.iter().map(port_text)))),
        (_, Some(_)) if ready.clone().next().is_some() => Cause::NoSuchHost
            .because(format!("No ready endpoint of {subject} has the name {}.", below.join(".")))
            .cure(format!("Use HOSTNAME.CLUSTER: {}.", listed(hosts))),
        _ => Cause::NoReadyEndpoints.because(format!("{subject} has no ready endpoints.")).cure(
            "Its EndpointSlices need the label multicluster.kubernetes.io/service-name, and a ready endpoint.",
        ),
    })
}

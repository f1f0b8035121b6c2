//! Explains a name at or below a Service that exists.

use std::net::IpAddr;

use portolan_records::{Key, Service, ServiceKind};
use portolan_wire::{NameBuf, Section, Type};

use super::case::Case;
use super::catalog::{Catalog, who};
use super::finding::{Cause, Finding, key_text, listed};
use super::nearest::service_name;
use super::{host, port};
use crate::present::bare;

pub fn explain(case: &Case<'_>, service: &Service, below: &[&str]) -> Finding {
    let (catalog, key) = (case.catalog, &service.key);
    let below = if below == ["_", "_"] { &[] } else { below };
    if let Some(hidden) = catalog.hidden_service(key) {
        return hidden;
    }
    if let Some(alias) = alias(case, service, below) {
        return alias;
    }
    if service.kind == ServiceKind::ClusterIp(Vec::new()) {
        return Cause::NoClusterIp
            .because(format!("Service {} has no cluster IP yet, so it has no records.", key_text(key)))
            .cure("An API server assigns one. In manifests, set spec.clusterIP to an address, or to None.");
    }
    let needs_endpoints =
        service.kind == ServiceKind::Headless || catalog.served.directive.ignore_empty_service;
    let is_host = matches!(below, [label] if !(label.starts_with('_') && port::is_protocol(label)));
    if !case.exists && (needs_endpoints || is_host) {
        if let Some(hidden) = catalog.hidden_endpoints(key) {
            return hidden;
        }
        let rule = match service.kind {
            ServiceKind::Headless => "A headless Service has names only for its ready endpoints.",
            _ if needs_endpoints => "With `ignore empty_service`, such a Service has no name.",
            _ => "Only ready endpoints have names below a Service.",
        };
        if let Some(idle) = idle(catalog, key, rule) {
            return idle;
        }
    }
    match below {
        _ if case.exists && !case.answered && case.qtype != Type::SRV => case.other_types(),
        [label] if is_host => host::explain(case, service, label),
        [_] if case.exists => case.other_types(),
        [protocol] => port::explain(case, service, None, protocol),
        [name, protocol] => port::explain(case, service, Some(name), protocol),
        _ if case.answered => found(catalog, service),
        _ => case.other_types(),
    }
}

fn found(catalog: &Catalog<'_>, service: &Service) -> Finding {
    let (key, subject) = (&service.key, key_text(&service.key));
    if let ServiceKind::ClusterIp(addresses) = &service.kind {
        let rule = "Its name resolves all the same, but connections to it will fail.";
        return idle(catalog, key, rule).unwrap_or_else(|| {
            let addresses = listed(addresses);
            Cause::Found.because(format!("Service {subject} has the cluster IP {addresses}."))
        });
    }
    let unready = catalog.endpoints_of(key).filter(|endpoint| !catalog.is_ready(key, endpoint));
    let left_out = match listed(unready.map(who)) {
        none if none.is_empty() => none,
        some => format!(" Not ready, and so left out: {some}."),
    };
    Cause::Found.because(format!(
        "Service {subject} is headless, so its name stands for its ready endpoints.{left_out}"
    ))
}

/// Why a Service has no ready endpoint, if so. `rule` says what follows from that.
fn idle(catalog: &Catalog<'_>, key: &Key, rule: &str) -> Option<Finding> {
    let (endpoints, subject, Key { namespace, name }) =
        (catalog.endpoints_of(key), key_text(key), key);
    if endpoints.clone().any(|endpoint| catalog.is_ready(key, endpoint)) {
        return None;
    }
    let Some(first) = endpoints.clone().next() else {
        return Some(Cause::NoEndpoints.because(format!("Service {subject} has no endpoints at all. {rule}")).cure(
            format!(
                "Check that its selector matches the labels of running pods. With no selector, it \
                 needs an EndpointSlice of its own. Compare: kubectl -n {namespace} get service \
                 {name} -o wide; kubectl -n {namespace} get pods --show-labels"
            ),
        ));
    };
    let reason = format!(
        "Service {subject} has no ready endpoints. Not ready: {}. {rule}",
        listed(endpoints.clone().map(who))
    );
    let cure = host::readiness_cure(key, first);
    Some(Cause::NoReadyEndpoints.because(reason).cure(cure).blaming(endpoints))
}

/// For an ExternalName, and for a headless Service of FQDN endpoints.
fn alias(case: &Case<'_>, service: &Service, below: &[&str]) -> Option<Finding> {
    let (subject, own) = (key_text(&service.key), service_name(&service.key, &case.zone));
    let (_, answer) = case.catalog.served.ask(own.parse::<NameBuf>().ok()?.as_name(), Type::CNAME);
    let target = answer.section(Section::Answer).find_map(|record| record.target()).map(bare);
    let written = match &service.kind {
        ServiceKind::ExternalName(written) => written.trim_end_matches('.'),
        _ => target.as_deref()?,
    };
    Some(if written.parse::<IpAddr>().is_ok() {
        Cause::ExternalNameIsAddress
            .because(format!(
                "Service {subject} has an IP address, {written}, as its externalName. That makes an \
                 alias for a name of digits, which does not resolve."
            ))
            .cure(format!(
                "Make it a Service with no selector, and add an EndpointSlice with the address \
                 {written} and the label kubernetes.io/service-name: {}.",
                service.key.name
            ))
    } else if target.is_none() {
        Cause::ExternalNameInvalid
            .because(format!("The externalName of Service {subject}, {written}, is no valid name."))
            .cure("Use labels of 1 to 63 characters.")
    } else if below.is_empty() {
        Cause::Alias.because(format!("Service {subject} is an alias for {written}."))
    } else {
        Cause::BelowAlias
            .because(format!(
                "Service {subject} is an alias for {written}, and nothing exists below an alias."
            ))
            .cure(format!("Use {own} itself, or {}.{written}.", below.join(".")))
    })
}

//! Explains `<host>.<service>`: the name of one endpoint.

use portolan_records::{Address, Dashed, Endpoint, Key, Service};

use super::case::Case;
use super::catalog::who;
use super::finding::{Cause, Finding, key_text, listed};
use super::nearest::{self, service_name};

pub fn explain(case: &Case<'_>, service: &Service, label: &str) -> Finding {
    let (catalog, key) = (case.catalog, &service.key);
    let (subject, own) = (key_text(key), service_name(key, &case.zone));
    let endpoints = catalog.endpoints_of(key);
    let is_ready = |endpoint: &&Endpoint| catalog.is_ready(key, endpoint);
    let named = endpoints.clone().filter(|found| catalog.label(found).as_deref() == Some(label));
    if case.answered {
        let ready = listed(named.filter(is_ready).map(who));
        return Cause::Found
            .because(format!("This is {ready}, a ready endpoint of Service {subject}."));
    }
    if case.exists {
        return case.other_types();
    }

    let address = Dashed::parse(label.as_bytes()).map(Address::Ip);
    let is_meant = |endpoint: &&Endpoint| {
        endpoint.pod.as_deref() == Some(label) || Some(&endpoint.address) == address.as_ref()
    };
    let meant =
        named.chain(endpoints.clone().filter(is_meant)).min_by_key(|found| !is_ready(found));
    let Some((endpoint, its_label)) = meant.and_then(|found| Some((found, catalog.label(found)?)))
    else {
        let labels = endpoints.filter(is_ready).filter_map(|endpoint| catalog.label(endpoint));
        let missing = format!("No endpoint of Service {subject} has the name {label}.");
        return match nearest::word(label, labels.clone()) {
            Some(near) => Cause::NoSuchHost
                .because(missing)
                .cure(format!("The nearest name is {near}.{own}.")),
            None => Cause::NoSuchHost
                .because(missing)
                .cure(format!("Its ready endpoints are named {}.", listed(labels))),
        };
    };
    let (who, its_name) = (who(endpoint), format!("{its_label}.{own}"));
    if !is_ready(&endpoint) {
        let later = if its_label == label {
            String::new()
        } else {
            format!(" Its name will be {its_name}.")
        };
        return Cause::EndpointNotReady
            .because(format!(
                "Service {subject} has {who} as an endpoint, but it is not ready.{later}"
            ))
            .cure(readiness_cure(key, endpoint))
            .blaming([endpoint]);
    }
    if address.is_some() || endpoint.hostname.as_ref() == Some(&its_label) {
        return Cause::OtherHostname
            .because(format!(
                "Service {subject} has {who} as a ready endpoint, but under the name {its_label}."
            ))
            .cure(format!("Use {its_name}."));
    }
    let finding = Cause::NoHostname.because(format!(
        "Pod {label} is a ready endpoint of Service {subject}, but has no hostname there. Its name \
         is {its_name}."
    ));
    let elsewhere = catalog.endpoints().find_map(|(other, twin)| {
        let is_twin = other.namespace == key.namespace && twin.pod == endpoint.pod;
        Some((other, twin.hostname.as_ref().filter(|_| is_twin)?))
    });
    match elsewhere {
        Some((other, hostname)) => finding.cure(format!(
            "A pod has its hostname only under the Service that is its subdomain. Use {hostname}.{}.",
            service_name(other, &case.zone)
        )),
        None => finding.cure(format!(
            "A StatefulSet with `serviceName: {0}` gives each pod a hostname. So does `hostname` with \
             `subdomain: {0}` in the pod's spec.",
            key.name
        )),
    }
}

pub fn readiness_cure(service: &Key, endpoint: &Endpoint) -> String {
    let first = match &endpoint.pod {
        Some(pod) => format!("See why with `kubectl -n {} describe pod {pod}`.", service.namespace),
        None => "Whatever writes the EndpointSlice has to set `conditions.ready`.".to_owned(),
    };
    format!(
        "{first} If pods must find each other before they are ready, set \
         `publishNotReadyAddresses: true` on the Service."
    )
}

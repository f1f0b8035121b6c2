//! Explains the PTR records of an address.

use std::net::IpAddr;

use portolan_records::{Address, ServiceKind};

use super::case::Case;
use super::catalog::who;
use super::finding::{Cause, Finding, key_text, listed};
use super::host::readiness_cure;

pub fn explain(case: &Case<'_>, address: IpAddr) -> Finding {
    let catalog = case.catalog;
    if case.exists && !case.answered {
        return case.other_types();
    }
    let mut services = catalog.all.services.values();
    let fronted = services.clone().find(|service| {
        matches!(&service.kind, ServiceKind::ClusterIp(addresses) if addresses.contains(&address))
    });
    if let Some(service) = fronted {
        let reason = format!("{address} is the cluster IP of Service {}.", key_text(&service.key));
        let hidden = catalog.hidden_service(&service.key);
        return hidden.unwrap_or_else(|| Cause::Found.because(reason)).about([&service.key]);
    }

    let wanted = Address::Ip(address);
    let holders: Vec<_> =
        catalog.endpoints().filter(|(_, found)| found.address == wanted).collect();
    let keys = holders.iter().map(|&(key, _)| key);
    if case.answered {
        let ready = holders.iter().filter(|(key, endpoint)| {
            catalog.all.services.contains_key(key) && catalog.is_ready(key, endpoint)
        });
        let pods = ready.clone().filter_map(|(_, endpoint)| endpoint.pod.as_ref());
        let pods = Some(listed(pods)).filter(|pods| !pods.is_empty());
        let pods = pods.map(|pods| format!(" (pod {pods})")).unwrap_or_default();
        let rule = match ready.clone().count() {
            1 => "",
            _ => {
                " If a headless Service gives it a name, that namespace's other Services are left out."
            }
        };
        let services = listed(ready.map(|(key, _)| key_text(key)));
        let reason = format!("{address}{pods} is a ready endpoint of Service {services}.{rule}");
        return Cause::Found.because(reason).about(keys);
    }
    if let Some(&(key, endpoint)) = holders.first() {
        let subject = key_text(key);
        let finding = if !catalog.all.services.contains_key(key) {
            Cause::SliceWithoutService
                .because(format!(
                    "{address} is in an EndpointSlice of {subject}, but there is no such Service."
                ))
                .cure(format!("Create the Service {subject}."))
        } else if let Some(hidden) =
            catalog.hidden_service(key).or_else(|| catalog.hidden_endpoints(key))
        {
            hidden
        } else if catalog.is_ready(key, endpoint) {
            Cause::UnknownAddress.because(format!(
                "{address} is an endpoint of Service {subject}, which gives its endpoints no names."
            ))
        } else {
            Cause::EndpointNotReady
                .because(format!(
                    "Service {subject} has {} at this address, but it is not ready.",
                    who(endpoint)
                ))
                .cure(readiness_cure(key, endpoint))
                .blaming([endpoint])
        };
        return finding.about(keys);
    }
    match services.find(|service| service.external.contains(&wanted)) {
        Some(service) => Cause::UnknownAddress
            .because(format!(
                "{address} is an external address of Service {}.",
                key_text(&service.key)
            ))
            .cure("Only `k8s_external` gives such addresses a name.")
            .about([&service.key]),
        None => Cause::UnknownAddress
            .because(format!("{address} is neither a cluster IP nor an endpoint of any Service."))
            .cure("A pod has a PTR record only while it is a ready endpoint of a Service."),
    }
}

pub fn partial(exists: bool) -> Finding {
    let finding = match exists {
        true => Cause::OnlyNamesBelow
            .because("The name stands for a range that the cluster has addresses in."),
        false => Cause::NoSuchName
            .because("The name stands for no address or range that the cluster has."),
    };
    finding.cure("Give a whole address, as in: portolan explain 10.96.0.1")
}

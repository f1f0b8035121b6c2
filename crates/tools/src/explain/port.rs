//! Explains `_<port>._<protocol>.<service>`.

use portolan_records::{Port, Protocol, Service, ServiceKind};

use super::case::Case;
use super::finding::{Cause, Finding, key_text, listed, port_text};
use super::nearest::{self, service_name};

fn plain(label: &str) -> &str {
    label.strip_prefix('_').unwrap_or(label)
}

pub fn is_protocol(label: &str) -> bool {
    label == "_" || Protocol::ALL.iter().any(|protocol| protocol.label() == plain(label))
}

pub fn explain(case: &Case<'_>, service: &Service, name: Option<&str>, protocol: &str) -> Finding {
    if !is_protocol(protocol) && !name.is_some_and(|name| name.starts_with('_')) {
        return case.no_name();
    }
    let (catalog, key) = (case.catalog, &service.key);
    let (subject, own) = (key_text(key), service_name(key, &case.zone));
    let (name, protocol) = (plain(name.unwrap_or_default()), plain(protocol));
    let headless = service.kind == ServiceKind::Headless;
    let live = catalog
        .slices_of(key)
        .iter()
        .filter(|slice| slice.endpoints.iter().any(|endpoint| catalog.is_ready(key, endpoint)));
    let ports: Vec<&Port> = match headless {
        true => live.flat_map(|slice| &slice.ports).collect(),
        false => service.ports.iter().collect(),
    };
    let named = ports.iter().copied().filter(|port| !port.name.is_empty());
    let full_name = |port: &Port| format!("_{}._{}.{own}", port.name, port.protocol.label());
    // A bare `_` has left an empty word, which stands for any.
    let is_asked = |port: &&Port| {
        ["", &port.name].contains(&name) && ["", port.protocol.label()].contains(&protocol)
    };

    if case.answered {
        let found = listed(ports.iter().copied().filter(is_asked).map(port_text));
        return Cause::Found.because(match headless {
            true => format!(
                "The ready endpoints of the headless Service {subject} have the port {found}."
            ),
            false => format!("Service {subject} has the port {found}."),
        });
    }
    if let Some(port) = named.clone().find(|port| port.name == name) {
        return Cause::WrongProtocol
            .because(format!(
                "Service {subject} has the port {}, with another protocol.",
                port_text(port)
            ))
            .cure(format!("Use {}.", full_name(port)));
    }
    if let Some(port) = ports.iter().find(|port| port.name.is_empty() && !name.is_empty()) {
        let wanted = if name.starts_with(char::is_alphabetic) { name } else { "NAME" };
        return Cause::UnnamedPort
            .because(format!(
                "The port {} of Service {subject} has no name, and only named ports have SRV names.",
                port_text(port)
            ))
            .cure(format!("Give it `name: {wanted}` in the Service, or ask for SRV at {own}, which has every port."));
    }
    if service.ports.iter().any(|port| is_asked(&port)) {
        let which = if name.is_empty() { "such a port".into() } else { format!("the port {name}") };
        return Cause::NoSuchPort
            .because(format!("Service {subject} has {which}, but no ready endpoint does."))
            .cure("Check that its targetPort names a port of the pods' containers.");
    }
    let near = nearest::word(name, named.clone().map(|port| port.name.clone()));
    let is_meant =
        |port: &&Port| Some(&port.name) == near.as_ref() || port.number.to_string() == name;
    let reason = match name {
        "" => format!("Service {subject} has no port with this protocol."),
        _ => format!("Service {subject} has no port named {name}."),
    };
    Cause::NoSuchPort.because(reason).cure(match named.clone().find(is_meant) {
        Some(port) => {
            format!("The nearest is the port {}: use {}.", port_text(port), full_name(port))
        }
        None if ports.is_empty() => {
            "It has no ports at all. Add a named one to the Service.".into()
        }
        None if named.clone().next().is_none() => {
            format!("Ask for SRV at {own}, which has every port.")
        }
        None => format!("Use {}.", listed(named.map(full_name))),
    })
}

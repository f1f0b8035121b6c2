//! Converts the Gateway API's Gateways, ListenerSets and routes to the records' model.

use std::collections::BTreeSet;

use portolan_records::{Address, Allowed, Claimant, Key, Kind, Listener, Parent, Requirement};

use super::Tree;
use super::values::{ip, present};

const GROUP: &str = "gateway.networking.k8s.io";

/// These are the Gateway API's own limits, which a manifest or a loose definition does not enforce.
const MOST_PARENTS: usize = 32;
const MOST_LISTENERS: usize = 64;
const LONGEST_NAME: usize = 253;

pub(super) fn gateway(own: &mut Claimant, spec: &Tree, status: &Tree, odd: &mut Vec<String>) {
    own.class = spec.text("gatewayClassName").to_owned();
    own.listeners = listeners(spec, status);
    own.listener_sets = allowed(spec.get("allowedListeners"), Allowed::None);
    let address = |address: &Tree| match (address.text("type"), address.text("value")) {
        ("" | "IPAddress", text) => ip(text, odd).map(Address::Ip),
        ("Hostname", text) => Some(Address::Fqdn(text.to_owned())),
        _ => None,
    };
    own.balancer = status.list("addresses").iter().filter_map(address).collect();
}

pub(super) fn listener_set(own: &mut Claimant, spec: &Tree, status: &Tree) {
    own.listeners = listeners(spec, status);
    let parent = reference(spec.get("parentRef"), &own.key).filter(|one| one.kind == Kind::Gateway);
    own.parents.extend(parent.map(|parent| judged(parent, status.list("conditions").iter())));
}

pub(super) fn route(own: &mut Claimant, spec: &Tree, status: &Tree) {
    own.hostnames = spec.texts("hostnames");
    let entries = status.list("parents").iter();
    let entries = Vec::from_iter(entries.filter_map(|entry| {
        Some((reference(entry.get("parentRef"), &own.key)?, entry.list("conditions")))
    }));
    let parent = |written: &Tree| {
        let wanted = reference(written, &own.key)?;
        // Some controllers leave the listener or the port out of the status.
        let is_about = |entry: &Parent| {
            (entry.kind, &entry.key) == (wanted.kind, &wanted.key)
                && ["", &wanted.section].contains(&entry.section.as_str())
                && [0, wanted.port].contains(&entry.port)
        };
        let about = entries.iter().filter(|(entry, _)| is_about(entry));
        Some(judged(wanted.clone(), about.flat_map(|(_, conditions)| *conditions)))
    };
    own.parents = spec.list("parentRefs").iter().take(MOST_PARENTS).filter_map(parent).collect();
}

fn listeners(spec: &Tree, status: &Tree) -> Vec<Listener> {
    let listener = |listener: &Tree| {
        let (name, routes) = (listener.text("name"), listener.get("allowedRoutes"));
        let states = status.list("listeners").iter().filter(|state| state.text("name") == name);
        let mut conditions = states.flat_map(|state| state.list("conditions"));
        let kind = |kind: &Tree| match kind.text("group") {
            "" | GROUP => kind.text("kind").to_owned(),
            group => format!("{}.{group}", kind.text("kind")),
        };
        Listener {
            name: name.to_owned(),
            hostname: listener.text("hostname").to_owned(),
            port: listener.text("port").parse().unwrap_or_default(),
            protocol: listener.text("protocol").to_ascii_uppercase(),
            kinds: routes.list("kinds").iter().map(kind).collect(),
            namespaces: allowed(routes, Allowed::Same),
            is_conflicted: conditions.any(|one| one.text("type") == "Conflicted" && holds(one)),
        }
    };
    let all = spec.list("listeners").iter().take(MOST_LISTENERS).map(listener);
    all.filter(|one| one.name.len().max(one.hostname.len()) <= LONGEST_NAME).collect()
}

/// Reads `allowedRoutes` or `allowedListeners`. What cannot be understood allows nothing.
fn allowed(field: &Tree, default: Allowed) -> Allowed {
    let namespaces = field.get("namespaces");
    match namespaces.text("from") {
        "" => default,
        "All" => Allowed::All,
        "Same" => Allowed::Same,
        "Selector" => terms(namespaces.get("selector")).map_or(Allowed::None, Allowed::Selected),
        _ => Allowed::None,
    }
}

/// An empty selector selects everything, and a missing one nothing.
pub(super) fn terms(selector: &Tree) -> Option<Vec<Requirement>> {
    let Tree::Map(_) = selector else { return None };
    let labels = selector.list("matchLabels").iter().map(|label| {
        Some(Requirement::In(label.text("key").into(), [label.text("value").into()].into()))
    });
    let expressions = selector.list("matchExpressions").iter().map(|term| {
        let (key, values) = (term.text("key").into(), BTreeSet::from_iter(term.texts("values")));
        Some(match term.text("operator") {
            "In" => Requirement::In(key, values),
            "NotIn" => Requirement::NotIn(key, values),
            "Exists" => Requirement::Exists(key),
            "DoesNotExist" => Requirement::DoesNotExist(key),
            _ => return None,
        })
    });
    labels.chain(expressions).collect()
}

/// `None` for a parent that has no listeners, such as a mesh's Service.
fn reference(reference: &Tree, child: &Key) -> Option<Parent> {
    let kind = match (reference.text("group"), reference.text("kind")) {
        ("" | GROUP, "" | "Gateway") => Kind::Gateway,
        ("" | GROUP, "ListenerSet") => Kind::ListenerSet,
        _ => return None,
    };
    let namespace = present(Some(reference.text("namespace"))).unwrap_or(&child.namespace);
    let [namespace, name] = [namespace, reference.text("name")].map(str::to_ascii_lowercase);
    Some(Parent {
        kind,
        key: Key { namespace, name },
        section: reference.text("sectionName").to_owned(),
        port: reference.text("port").parse().unwrap_or_default(),
        is_accepted: false,
        refusal: String::new(),
    })
}

/// Adds what the conditions say about the attachment to `parent`.
fn judged<'a>(parent: Parent, conditions: impl Iterator<Item = &'a Tree> + Clone) -> Parent {
    let mut verdicts = conditions.filter(|condition| condition.text("type") == "Accepted");
    let is_accepted = verdicts.clone().any(holds);
    let refusal = verdicts.next().filter(|_| !is_accepted).map_or("", |one| one.text("reason"));
    Parent { is_accepted, refusal: refusal.to_owned(), ..parent }
}

fn holds(condition: &Tree) -> bool {
    condition.text("status").eq_ignore_ascii_case("true")
}

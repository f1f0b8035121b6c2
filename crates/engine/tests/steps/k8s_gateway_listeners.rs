//! Which names a route gets from the listeners of Gateways and ListenerSets.

use portolan_records::{Change, Key, Kind, Namespace, Object, Store};

use crate::k8s_gateway::addresses;
use crate::support::Server;

fn directive(options: &str) -> String {
    format!("k8s_gateway corp.test {{\nresources HTTPRoute GRPCRoute TLSRoute\n{options}\n}}")
}

fn server(options: &str, edit: impl FnOnce(&mut Store)) -> Server {
    Server::of_objects("listeners.yaml", &directive(options), edit)
}

#[test]
fn a_route_has_names_only_from_the_listeners_that_it_may_attach_to() {
    let mut refusals = Vec::new();
    addresses(
        &server("", |store| refusals = store.take_refusals()),
        "shop => 203.0.113.5
        admin => 203.0.113.5
        x.inner => NXDOMAIN
        idle => 203.0.113.5
        alt => 203.0.113.6
        open => NXDOMAIN
        tls => 203.0.113.6
        ssh => NXDOMAIN
        rpc => 203.0.113.6
        same => NXDOMAIN
        red.chosen => 203.0.113.6
        blue.chosen => NXDOMAIN
        tunnel => 198.51.100.7",
    );
    // So no older route had a claim to `admin`, `tls` or `rpc`.
    let lost = "HTTPRoute blue/thief gives vault.corp.test no record: \
        it lost the name to HTTPRoute infra/vault, of another namespace";
    assert_eq!(refusals, [lost]);
}

#[test]
fn a_listener_set_gives_names_while_its_gateway_takes_it() {
    addresses(
        &server("", |_| {}),
        "set => 203.0.113.5
        late => NXDOMAIN
        stray => NXDOMAIN
        unallowed => NXDOMAIN
        pending => NXDOMAIN",
    );
    addresses(&server("in_cluster", |_| {}), "set => 10.96.0.5\nshop => 203.0.113.5");
    addresses(&server("gatewayClasses other", |_| {}), "set => NXDOMAIN");
    let edge = Key { namespace: "infra".into(), name: "edge".into() };
    addresses(
        &server("", |store| store.apply(Change::Delete(Kind::Gateway, edge))),
        "set => NXDOMAIN",
    );
}

#[test]
fn names_follow_the_labels_of_namespaces() {
    let swap = |store: &mut Store| {
        let labels = [("team", "red"), ("tier", "web")].map(|(a, b)| (a.into(), b.into())).into();
        store.apply(Change::Put(Object::Namespace(Namespace { name: "blue".into(), labels })));
        store.apply(Change::Put(Object::Namespace("red".into())));
    };
    addresses(
        &server("", swap),
        "red.chosen => NXDOMAIN\nblue.chosen => 203.0.113.6\nset => NXDOMAIN\nunallowed => 203.0.113.5",
    );
}

#[test]
fn with_no_namespace_known_a_selector_leaves_it_to_the_controller() {
    let forget = |store: &mut Store| {
        store.apply(Change::ListBegan(Kind::Namespace));
        store.apply(Change::ListEnded(Kind::Namespace));
    };
    addresses(&server("", forget), "red.chosen => 203.0.113.6\nsame => NXDOMAIN");
}

//! JSON lists and watches, and the snapshot of the kinds that come so.

use std::time::UNIX_EPOCH;

use portolan_records::{Allowed, Change, GatewayRules, Kind, Object};

use super::key;
use crate::json::{ListDecoder, WatchDecoder};
use crate::manifests::Manifests;
use crate::protobuf::{Event, Item, LARGEST_OBJECT, Malformed, Page};
use crate::resource::Resource;
use crate::snapshot::{self, Header};
use crate::{ClusterSettings, Origin};

const INGRESS: &str = r#"{"metadata": {"name": "a", "namespace": "b", "resourceVersion": "7",
    "annotations": {"note": "}]\"{[\\"}}, "spec": {"rules": [{"host": "a.test"}]}}"#;

fn list(text: &str, piece: usize) -> Result<(Vec<Item>, Page), Malformed> {
    let (mut decoder, mut items) = (ListDecoder::new(Kind::Ingress), Vec::new());
    for bytes in text.as_bytes().chunks(piece) {
        decoder.feed(bytes, &mut |item| items.push(item))?;
    }
    Ok((items, decoder.finish()?))
}

fn list_of(items: &str) -> String {
    format!(r#"{{"items": [{items}], "metadata": {{"continue": "more", "resourceVersion": "9"}}}}"#)
}

#[test]
fn a_list_reads_the_same_in_any_pieces_and_never_when_cut_short() {
    let text = list_of(&format!("{INGRESS},\n{INGRESS}"));
    let (items, page) = list(&text, usize::MAX).unwrap();
    let Some(Change::Put(Object::Claimant(ingress))) = &items[1].change else {
        panic!("{items:?}")
    };
    assert_eq!((&ingress.key, &*ingress.hostnames[0]), (&key("b", "a"), "a.test"));
    assert_eq!((&*page.version, &*page.next, &*items[0].version), ("9", "more", "7"));
    for at in 1..text.len() {
        assert_eq!(list(&text, at).unwrap().0, items);
        assert!(list(&text[..at], usize::MAX).is_err(), "cut at {at}");
    }
}

#[test]
fn a_bad_item_spoils_no_other() {
    let huge = format!(r#"{{"a": "{}"}}"#, "x".repeat(LARGEST_OBJECT));
    let deep = format!(r#"{{"spec": {}{}}}"#, "[".repeat(10_000), "]".repeat(10_000));
    let text = list_of(&format!(r#"{huge}, {deep}, {{"spec": nonsense}}, {{}}, {INGRESS}"#));
    let sound = list(&text, 4096).unwrap().0.into_iter().map(|item| item.problem.is_none());
    assert_eq!(Vec::from_iter(sound), [false, false, false, false, true]);
}

#[test]
fn a_watch_gives_each_type_of_event() {
    let event = |what, object| format!("{{\"type\": \"{what}\", \"object\": {object}}}\n");
    let text = event("DELETED", INGRESS)
        + &event("BOOKMARK", INGRESS)
        + &event("ERROR", r#"{"code": 410}"#);
    let (mut decoder, mut events) = (WatchDecoder::new(Kind::Ingress), Vec::new());
    decoder.feed(text.as_bytes(), &mut |event| events.push(event)).unwrap();
    let [Event::Item(item), Event::Bookmark(version), Event::Error(status)] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!(item.change, Some(Change::Delete(Kind::Ingress, key("b", "a"))));
    assert_eq!((version.as_str(), status.code), ("7", 410));
    assert!(decoder.feed(b"<html>", &mut drop).is_err());
}

/// The objects of a manifest in `fixtures`, as a store hands them to a snapshot.
fn fixture(file: &str) -> Vec<Object> {
    let kinds = vec![
        Kind::Ingress,
        Kind::HttpRoute,
        Kind::GrpcRoute,
        Kind::TlsRoute,
        Kind::DnsEndpoint,
        Kind::Node,
    ];
    let settings = ClusterSettings {
        gateways: vec![GatewayRules { kinds, ..GatewayRules::default() }],
        multicluster: true,
        ..ClusterSettings::new(Origin::Manifests(Vec::new()))
    };
    let path = format!("{}/fixtures/{file}", env!("CARGO_MANIFEST_DIR"));
    let objects = Manifests::new(vec![path.into()], Resource::all_of(&settings).unwrap()).objects();
    settings.store().filled(objects.unwrap()).objects().collect()
}

/// Never change a stored snapshot or its manifest: every later release must read the manifest's objects
/// from the snapshot.
fn assert_stored(stored: &[u8], version: u8, scope: &str, objects: Vec<Object>) {
    let header =
        Header { identity: Default::default(), scope: scope.into(), current_at: UNIX_EPOCH };
    let mut bytes = Vec::new();
    snapshot::write(&mut bytes, &header, objects.clone()).unwrap();
    assert_eq!(snapshot::read(&bytes).unwrap(), (header, objects));
    assert_eq!(
        (stored[11], snapshot::read(stored).unwrap()),
        (version, snapshot::read(&bytes).unwrap())
    );
}

#[test]
fn a_snapshot_of_version_2_keeps_every_field() {
    let mut objects = fixture("version-2.yaml");
    assert_eq!(std::collections::BTreeSet::from_iter(objects.iter().map(Object::kind)).len(), 12);
    // This snapshot has no `allowedRoutes`, so its routes keep the names that they had when it was
    // written.
    for object in &mut objects {
        if let Object::Claimant(claimant) = object {
            claimant.listeners.iter_mut().for_each(|listener| listener.namespaces = Allowed::All);
        }
    }
    assert_stored(include_bytes!("../../fixtures/version-2.snapshot"), 2, ";optional=", objects);
}

#[test]
fn a_snapshot_of_version_3_keeps_listeners_and_their_sets() {
    let objects = fixture("version-3.yaml");
    assert!(objects.iter().any(|object| object.kind() == Kind::ListenerSet));
    let stored = include_bytes!("../../fixtures/version-3.snapshot");
    assert_stored(stored, 3, ";optional=httproutes,gateways,claims", objects);
}

#[test]
fn a_snapshot_of_version_4_keeps_policies_and_the_labels_that_they_select_by() {
    let settings = ClusterSettings {
        policies: true,
        pods: true,
        clients: true,
        pod_labels: true,
        ..ClusterSettings::new(Origin::Manifests(Vec::new()))
    };
    let path = format!("{}/fixtures/version-4.yaml", env!("CARGO_MANIFEST_DIR"));
    let objects = Manifests::new(vec![path.into()], Resource::all_of(&settings).unwrap()).objects();
    let mut objects = Vec::from_iter(settings.store().filled(objects.unwrap()).objects());
    for object in &mut objects {
        if let Object::Pod(pod) = object {
            pod.search = portolan_records::Search::unsettled(&["own.example".parse().unwrap()]);
            pod.lifecycle.node = Some(portolan_records::NodeId(7.try_into().unwrap()));
        }
    }
    assert_eq!(objects.iter().filter(|object| object.kind() == Kind::Policy).count(), 2);
    let stored = include_bytes!("../../fixtures/version-4.snapshot");
    assert_stored(stored, 4, ";optional=clusterdnspolicies", objects);
}

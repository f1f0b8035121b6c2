//! The API server's lists and watches, and the records that come of them.
//!
//! An input is a byte for the kind, a byte for the size of the pieces that arrive, and the stream.
#![no_main]

use libfuzzer_sys::fuzz_target;
use portolan_cluster::protobuf::{Event, ListDecoder, WatchDecoder};
use portolan_fuzz::{answer_every_name, sow};
use portolan_records::{Keep, Key, Kind, Object, Service, ServiceKind, Store};

const KINDS: [Kind; 4] = [Kind::Namespace, Kind::Service, Kind::Slice, Kind::Pod];

fuzz_target!(init: sow("protobuf", seeds()), |input: &[u8]| {
    let [kind, piece, stream @ ..] = input else { return };
    let (kind, piece) = (KINDS[usize::from(kind % 4)], usize::from(*piece) + 1);
    let (events, sound) = decode(kind, stream, usize::MAX);
    let in_pieces = decode(kind, stream, piece);
    assert_eq!((&events, sound), (&in_pieces.0, in_pieces.1));

    let mut store = Store::with_objects(Keep::ALL, [headless_service()]);
    let changes = events.into_iter().filter_map(|event| match event {
        Event::Item(item) => item.change,
        _ => None,
    });
    for change in changes {
        store.apply(change);
        store.publish();
    }
    answer_every_name(store);
});

/// What the stream holds, and whether it ended well.
fn decode(kind: Kind, stream: &[u8], piece: usize) -> (Vec<Event>, bool) {
    let (mut events, mut pieces) = (Vec::new(), stream.chunks(piece));
    let sound = if stream.starts_with(b"k") {
        let mut list = ListDecoder::new(kind);
        pieces.all(|piece| list.feed(piece, |item| events.push(Event::Item(item))).is_ok())
            && list.finish().is_ok()
    } else {
        let mut watch = WatchDecoder::new(kind);
        pieces.all(|piece| watch.feed(piece, |event| events.push(event)).is_ok())
            && watch.finish().is_ok()
    };
    (events, sound)
}

/// The Service of the seeds' slice.
fn headless_service() -> Object {
    Object::Service(Service {
        key: Key { namespace: "ns".into(), name: "web".into() },
        kind: ServiceKind::Headless,
        ports: Vec::new(),
        tolerate_unready: false,
        external: Vec::new(),
        claimant: None,
    })
}

/// A protobuf message of length-delimited fields.
fn message(fields: &[(u32, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, value) in fields {
        prost::encoding::bytes::encode(*tag, &value.to_vec(), &mut bytes);
    }
    bytes
}

fn seeds() -> Vec<Vec<u8>> {
    let label = message(&[(1, b"kubernetes.io/service-name"), (2, b"web")]);
    let time = b"endpoints.kubernetes.io/last-change-trigger-time";
    let time = message(&[(1, time), (2, b"2025-01-02T03:04:05Z")]);
    let meta = message(&[(1, b"web"), (3, b"ns"), (6, b"7"), (11, &label), (12, &time)]);
    let port = [message(&[(1, b"http"), (2, b"TCP")]), vec![3 << 3, 80]].concat();
    let spec = message(&[(1, &port), (3, b"10.96.0.7"), (5, b"192.0.2.7"), (18, b"fd00::7")]);
    let alias = message(&[(4, b"ExternalName"), (10, b"www.example")]);
    let pod = message(&[(3, b"web-0")]);
    let endpoint = message(&[(1, b"10.244.0.7"), (2, &[1 << 3, 1]), (3, b"a"), (4, &pod)]);
    let objects = [
        (0, message(&[(1, &meta)])),
        (1, message(&[(1, &meta), (2, &spec)])),
        (1, message(&[(1, &meta), (2, &alias)])),
        (2, message(&[(1, &meta), (2, &endpoint), (3, &port), (4, b"IPv4")])),
        (2, message(&[(1, &meta), (2, &message(&[(1, b"db.example")])), (3, &port), (4, b"FQDN")])),
        (3, message(&[(1, &meta), (3, &message(&[(1, b"Running"), (6, b"10.244.0.7")]))])),
    ];
    let wrap = |raw: &[u8]| [b"k8s\0", &message(&[(2, raw)])[..]].concat();
    let event = |what: &str, object: &[u8]| {
        let event = message(&[(1, what.as_bytes()), (2, &message(&[(1, &wrap(object))]))]);
        [&(event.len() as u32).to_be_bytes(), &event[..]].concat()
    };
    let streams = |(kind, object): (u8, Vec<u8>)| {
        let list = wrap(&message(&[(1, &message(&[(2, b"7")])), (2, &object), (2, &object)]));
        let watch = ["ADDED", "MODIFIED", "BOOKMARK", "DELETED"].map(|what| event(what, &object));
        [list, watch.concat(), event("ERROR", &[6 << 3, 1])].map(|s| [vec![kind, 9], s].concat())
    };
    objects.into_iter().flat_map(streams).collect()
}

//! The API server's JSON, and the records that `k8s_gateway` and `multicluster` make of it.
//!
//! An input is a byte for the size of the pieces that arrive, and the stream. It is read as each kind.
#![no_main]

use libfuzzer_sys::fuzz_target;
use portolan_cluster::json::{ListDecoder, WatchDecoder};
use portolan_cluster::protobuf::Event;
use portolan_fuzz::sow;
use portolan_records::{GatewayOptions, GatewayRules, GatewayZones, Kind, Store};
use portolan_wire::{Answer, Class, NameBuf, Query, Question, Reply, Type};

const KINDS: [Kind; 8] = [
    Kind::Ingress,
    Kind::HttpRoute,
    Kind::DnsEndpoint,
    Kind::Node,
    Kind::Gateway,
    Kind::ListenerSet,
    Kind::Import,
    Kind::Policy,
];

fuzz_target!(init: sow("json", seeds()), |input: &[u8]| {
    let [piece, stream @ ..] = input else { return };
    let rules = GatewayRules { zones: vec!["test".into()], kinds: KINDS[..4].into(), ..Default::default() };
    let mut store = Store::default().with_gateways(vec![rules.clone()]);
    for kind in KINDS {
        let decoded = decode(kind, stream, usize::MAX);
        assert_eq!(decoded, decode(kind, stream, usize::from(*piece) + 1));
        for event in decoded.0 {
            if let Event::Item(item) = event {
                item.change.into_iter().for_each(|change| store.apply(change));
            }
        }
    }
    store.publish();
    let zones = GatewayZones::new(GatewayOptions {
        zones: vec!["test".parse().unwrap()],
        table: 0,
        apex: "dns".into(),
        secondary: None,
        ttl: 5,
        search_domains: Vec::new(),
        own_addresses: Vec::new(),
    });
    for claim in store.claims(&rules) {
        assert!(!claim.to_string().contains(char::is_control), "a log line is one line");
        let Ok(name) = claim.name.replace('*', "a.b").parse::<NameBuf>() else { continue };
        for qtype in [Type::A, Type::AAAA, Type::CNAME, Type::TXT, Type::MX, Type::SRV, Type::CAA] {
            let (mut answer, mut message) = (Answer::default(), Vec::new());
            let question = Question { name: name.as_name(), qtype, class: Class::IN };
            zones.answer(&store.reader().load(), None, question, false, &mut answer);
            Query::new(1, question.name, qtype).write_reply(&answer, &mut message);
            Reply::parse(&message).unwrap().read_answer().expect("our own reply is sound");
        }
    }
});

/// What the stream holds, and whether it ended well.
fn decode(kind: Kind, stream: &[u8], piece: usize) -> (Vec<Event>, bool) {
    let (mut events, mut pieces) = (Vec::new(), stream.chunks(piece));
    let sound = if stream.starts_with(b"{\"i") {
        let mut list = ListDecoder::new(kind);
        pieces.all(|piece| list.feed(piece, &mut |item| events.push(Event::Item(item))).is_ok())
            && list.finish().is_ok()
    } else {
        let mut watch = WatchDecoder::new(kind);
        pieces.all(|piece| watch.feed(piece, &mut |event| events.push(event)).is_ok())
            && watch.finish().is_ok()
    };
    (events, sound)
}

fn seeds() -> Vec<Vec<u8>> {
    let records = [
        ("A", "192.0.2.1"),
        ("CNAME", "b.test"),
        ("TXT", "a"),
        ("CAA", "0 issue a"),
        ("MX", "1 b.test"),
        ("SRV", "1 2 3 ."),
    ];
    let records = records.map(|(rtype, target)| {
        format!(r#""spec":{{"endpoints":[{{"dnsName":"*.test","recordType":"{rtype}","recordTTL":9,"targets":["{target}"]}}]}}"#)
    });
    let others = [
        r#""spec":{"priority":1,"mode":"Audit","subject":{"pods":{"namespaceSelector":{"matchLabels":{"a":"b"}},
        "podSelector":{"matchExpressions":[{"key":"a","operator":"In","values":["b"]}]}}},
        "rules":[{"action":"Allow","domainNames":["*.a.test","*"]},{"action":"Deny","lists":["a"]}]}"#,
        r#""spec":{"rules":[{"host":"a.test"}]},"status":{"loadBalancer":{"ingress":[{"hostname":"b.test"}]}}"#,
        r#""spec":{"type":"ClusterSetIP","ips":["::1"],"ports":[{"name":"a","port":1}]}"#,
        r#""status":{"addresses":[{"type":"Hostname","address":"a"},{"type":"InternalIP","address":"::1"}]}"#,
        r#""spec":{"hostnames":["*.test"],"parentRefs":[{"name":"a"}],"parentRef":{"name":"a"},"listeners":[{"hostname":"a.test",
        "allowedRoutes":{"namespaces":{"from":"Selector","selector":{"matchLabels":{"a":"b"}}}}}]},
        "status":{"addresses":[{"value":"::1"}],"parents":[{"parentRef":{"name":"a"},"conditions":[{"type":"Accepted","status":"True"}]}]}"#,
    ];
    let streams = |fields: &str| {
        let object = format!(
            r#"{{"metadata":{{"name":"a","creationTimestamp":"2025-01-02T03:04:05Z"}},{fields}}}"#
        );
        let list = format!(r#" {{"items":[{object}],"metadata":{{"resourceVersion":"7"}}}}"#);
        [list, format!(r#" {{"type":"ADDED","object":{object}}}"#)].map(String::into_bytes)
    };
    records.iter().map(String::as_str).chain(others).flat_map(streams).collect()
}

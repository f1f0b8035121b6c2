//! The snapshot's format, on bytes.

use std::time::{Duration, UNIX_EPOCH};

use portolan_records::{
    Address, Endpoint, Object, Pod, Port, Protocol, Service, ServiceKind, Slice,
};

use super::{key, plain_service};
use crate::snapshot::{self, Header, Identity, Unreadable};

/// Written by the first release. Never regenerate it: every later release must open it.
const VERSION_1: &[u8] = include_bytes!("../../fixtures/version-1.snapshot");

/// What the fixture holds: every kind of object, and every field.
fn sample() -> (Header, Vec<Object>) {
    let header = Header {
        identity: Identity {
            address: "https://10.96.0.1:443".into(),
            authorities: vec![b"old".into(), b"new".into()],
        },
        scope: "slices=true;pods=true;pod_names=true;labels=;namespace_labels=".into(),
        current_at: UNIX_EPOCH + Duration::from_secs(1_700_000_000),
    };
    let ip = |text: &str| text.parse().unwrap();
    let port = |name: &str, protocol, number| Port { name: name.into(), protocol, number };
    let service = |name, kind| plain_service(key("shop", name), kind);
    let endpoint =
        |address| Endpoint { address, hostname: None, pod: None, zone: None, ready: true };
    let objects = vec![
        Object::Namespace("shop".into()),
        Object::Service(Service {
            ports: vec![
                port("http", Protocol::Tcp, 80),
                port("dns", Protocol::Udp, 53),
                port("", Protocol::Sctp, 65535),
            ],
            external: vec![Address::Ip(ip("192.0.2.1")), Address::Fqdn("lb.example".into())],
            ..service("web", ServiceKind::ClusterIp(vec![ip("10.96.1.1"), ip("fd00:10:96::101")]))
        }),
        Object::Service(service("new", ServiceKind::ClusterIp(Vec::new()))),
        Object::Service(Service { tolerate_unready: true, ..service("db", ServiceKind::Headless) }),
        Object::Service(service("mail", ServiceKind::ExternalName("mail.example.".into()))),
        Object::Slice(Slice {
            key: key("shop", "db-x7k2p"),
            service: "db".into(),
            ports: vec![port("sql", Protocol::Tcp, 5432)],
            endpoints: vec![
                Endpoint {
                    hostname: Some("db-0".into()),
                    pod: Some("pod-0".into()),
                    ..endpoint(Address::Ip(ip("10.244.1.5")))
                },
                Endpoint { ready: false, ..endpoint(Address::Ip(ip("fd00:10:244::6"))) },
                endpoint(Address::Ip(ip("0.0.0.0"))),
                endpoint(Address::Fqdn("db.example".into())),
            ],
        }),
        Object::Pod(Pod::new(key("shop", "pod-0"), vec![ip("10.244.1.5"), ip("fd00:10:244::5")])),
    ];
    (header, objects)
}

#[test]
fn version_1_still_opens() {
    assert_eq!(snapshot::read(VERSION_1).unwrap(), sample());
}

#[test]
fn what_is_written_is_read() {
    let (mut bytes, (header, objects)) = (Vec::new(), sample());
    snapshot::write(&mut bytes, &header, objects).unwrap();
    assert_eq!(snapshot::read(&bytes).unwrap(), sample());
}

#[test]
fn an_endpoint_keeps_its_zone() {
    let (mut bytes, (header, mut objects)) = (Vec::new(), sample());
    let slice = objects.iter_mut().find_map(|object| match object {
        Object::Slice(slice) => Some(slice),
        _ => None,
    });
    slice.unwrap().endpoints[0].zone = Some("eu-1a".into());
    snapshot::write(&mut bytes, &header, objects.clone()).unwrap();
    assert_eq!(snapshot::read(&bytes).unwrap().1, objects);
}

#[test]
fn any_flipped_bit_or_wrong_length_is_noticed() {
    for at in 0..VERSION_1.len() {
        assert!(snapshot::read(&VERSION_1[..at]).is_err(), "cut at {at}");
        for bit in 0..8 {
            let mut bytes = VERSION_1.to_vec();
            bytes[at] ^= 1 << bit;
            assert!(snapshot::read(&bytes).is_err(), "bit {bit} of byte {at}");
        }
    }
    assert!(snapshot::read(&[VERSION_1, &[0]].concat()).is_err());
}

#[test]
fn a_later_version_is_named() {
    let mut bytes = VERSION_1.to_vec();
    bytes[11] = 5;
    assert!(matches!(snapshot::read(&bytes), Err(Unreadable::Version(5))));
}

#[test]
fn a_rotating_ca_is_the_same_cluster_but_a_shared_root_is_not() {
    let with = |names: &[&str]| Identity {
        authorities: names.iter().map(|name| name.as_bytes().into()).collect(),
        ..Identity::default()
    };
    for (ours, theirs, same) in [
        (&[][..], &[][..], true),
        (&["a"], &["a"], true),
        (&["old"], &["old", "new"], true),
        (&["new", "old"], &["new"], true),
        (&["a"], &["b"], false),
        (&["a"], &[], false),
        (&["root", "a"], &["root", "b"], false),
    ] {
        assert_eq!(with(ours).has_authorities_of(&with(theirs)), same, "{ours:?} and {theirs:?}");
    }
}

#[test]
fn a_pod_on_the_hosts_network_stays_one() {
    let pod =
        Pod { host_network: true, ..Pod::new(key("shop", "agent"), vec![[10, 0, 0, 1].into()]) };
    let mut bytes = Vec::new();
    snapshot::write(&mut bytes, &sample().0, vec![Object::Pod(pod.clone())]).unwrap();
    assert_eq!(snapshot::read(&bytes).unwrap().1, [Object::Pod(pod)]);
}

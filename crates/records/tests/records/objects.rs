//! Kubernetes objects in a line of text each.
//!
//! ```text
//! namespace shop
//! service web.shop 10.96.0.1 fd00::1 http:80/tcp :81/udp [tolerate] [external=192.0.2.1]
//! service db.shop headless          service out.shop alias=example.com
//! slice db-1.shop db pg:5432/tcp 10.0.0.1=hostname 10.0.0.2@pod !10.0.0.3 fqdn.example
//! pod db-0.shop 10.0.0.1
//! ```
//!
//! `!` marks an endpoint that is not ready.

use portolan_records::*;

pub fn objects(text: &str) -> Vec<Object> {
    text.lines().filter(|line| !line.trim().is_empty()).map(object).collect()
}

pub fn object(line: &str) -> Object {
    let words: Vec<_> = line.split_whitespace().collect();
    let ports = words.iter().filter_map(|word| port(word)).collect();
    let rest = || words[2..].iter().copied().filter(|word| port(word).is_none());
    let ips = rest().filter_map(|word| word.parse().ok()).collect();
    match words[0] {
        "namespace" => Object::Namespace(words[1].into()),
        "pod" => Object::Pod(Pod::new(key(words[1]), ips)),
        "slice" => Object::Slice(Slice {
            key: key(words[1]),
            service: words[2].into(),
            ports,
            endpoints: rest().skip(1).map(endpoint).collect(),
        }),
        "service" => Object::Service(Service {
            key: key(words[1]),
            kind: match rest().find_map(|word| word.strip_prefix("alias=")) {
                Some(target) => ServiceKind::ExternalName(target.into()),
                None if words.contains(&"headless") => ServiceKind::Headless,
                None => ServiceKind::ClusterIp(ips),
            },
            ports,
            tolerate_unready: words.contains(&"tolerate"),
            external: rest().filter_map(|w| w.strip_prefix("external=")).map(address).collect(),
            claimant: None,
        }),
        other => panic!("no kind of object is called {other}"),
    }
}

/// `name.namespace`, or a namespace alone.
pub fn key(text: &str) -> Key {
    let (name, namespace) = text.split_once('.').unwrap_or((text, ""));
    Key { namespace: namespace.into(), name: name.into() }
}

fn port(word: &str) -> Option<Port> {
    let (rest, protocol) = word.split_once('/')?;
    let (name, number) = rest.split_once(':')?;
    let protocol = Protocol::ALL.into_iter().find(|known| known.label() == protocol)?;
    Some(Port { name: name.into(), protocol, number: number.parse().ok()? })
}

fn endpoint(word: &str) -> Endpoint {
    let cut = |text: &str, mark| match text.split_once(mark) {
        Some((before, after)) => (before.to_owned(), Some(after.to_owned())),
        None => (text.to_owned(), None),
    };
    let (rest, zone) = cut(word.trim_start_matches('!'), '~');
    let (rest, pod) = cut(&rest, '@');
    let (rest, hostname) = cut(&rest, '=');
    Endpoint { address: address(&rest), hostname, pod, zone, ready: !word.starts_with('!') }
}

fn address(text: &str) -> Address {
    text.parse().map_or_else(|_| Address::Fqdn(text.into()), Address::Ip)
}

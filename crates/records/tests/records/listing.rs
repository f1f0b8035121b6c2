use portolan_records::{Options, PodMode, State, Zones};
use portolan_wire::{Name, Type};

use crate::table::{Cluster, cluster, cluster_with, name};

pub fn listing(cluster: &Cluster) -> Vec<String> {
    let (state, mut lines) = (cluster.store.reader().load(), Vec::new());
    for zone in &cluster.zones.options().zones {
        assert_pieces_hold_the_same(&cluster.zones, &state, zone.as_name());
        for set in cluster.zones.record_sets(&state, zone.as_name()) {
            lines.extend(set.iter().map(|(record, listed)| {
                let port = listed.service_port.map_or(String::new(), |port| format!(" or {port}"));
                let (owner, data) = (record.owner, record.data_text());
                format!("{:?} {owner} {} {data}{port}", listed.conformance, record.rtype)
                    .replace(".svc.cluster.local.", "")
            }));
        }
    }
    lines
}

/// A transfer reads the zone in pieces, and must get each listed record once.
fn assert_pieces_hold_the_same(zones: &Zones, state: &State, zone: Name<'_>) {
    let (mut listed, mut sent) = (Vec::new(), Vec::new());
    for set in zones.record_sets(state, zone) {
        listed.extend(set.iter().map(|(record, _)| record.to_string()));
    }
    for piece in zones.pieces(state, zone) {
        zones.each_record(state, zone, &piece, &mut |record| sent.push(record.to_string()));
    }
    assert_eq!(sent[0], listed[0], "the SOA record comes first");
    listed.sort();
    sent.sort();
    assert_eq!(sent, listed);
}

#[test]
fn an_unnamed_port_is_not_listed_under_an_underscore() {
    let cluster = cluster("service web.shop 10.96.0.1 :80/tcp");
    let (state, zone) = (cluster.store.reader().load(), name("cluster.local."));
    let sets = cluster.zones.record_sets(&state, zone.as_name());
    let owners = sets.filter(|set| set.rtype == Type::SRV).map(|set| set.name.to_string());
    assert_eq!(Vec::from_iter(owners), ["web.shop.svc.cluster.local."]);
}

#[test]
fn every_record_is_listed_with_what_the_specification_says_of_it() {
    let cluster = cluster_with(
        Options { pods: PodMode::Verified, ..Options::default() },
        "service web.shop 10.96.0.1 http:80/tcp
         slice web-a.shop web 10.0.0.3
         service db.shop headless pg:5432/tcp
         slice db-a.shop db pg:6432/tcp 10.0.0.1=db-0 10.0.0.2
         service out.shop alias=example.com
         pod db-0.shop 10.0.0.1",
    );
    let expected = r#"Required dns-version.cluster.local. TXT "1.1.0"
        Required db.shop A 10.0.0.1
        Required db.shop A 10.0.0.2
        Extra db.shop SRV 0 100 6432 db-0.db.shop
        Extra db.shop SRV 0 100 6432 10-0-0-2.db.shop
        Extra _pg._tcp.db.shop A 10.0.0.1
        Extra _pg._tcp.db.shop A 10.0.0.2
        Required _pg._tcp.db.shop SRV 0 100 6432 db-0.db.shop or 5432
        RequiredWithAnyHost _pg._tcp.db.shop SRV 0 100 6432 10-0-0-2.db.shop or 5432
        Required db-0.db.shop A 10.0.0.1
        Extra db-0.db.shop SRV 0 100 6432 db-0.db.shop
        Extra 10-0-0-2.db.shop A 10.0.0.2
        Extra 10-0-0-2.db.shop SRV 0 100 6432 10-0-0-2.db.shop
        Required out.shop CNAME example.com.
        Required web.shop A 10.96.0.1
        Extra web.shop SRV 0 100 80 web.shop
        Extra _http._tcp.web.shop A 10.96.0.1
        Required _http._tcp.web.shop SRV 0 100 80 web.shop
        Extra 10-0-0-3.web.shop A 10.0.0.3
        Extra 10-0-0-1.shop.pod.cluster.local. A 10.0.0.1
        Required 1.0.0.10.in-addr.arpa. PTR db-0.db.shop
        RequiredWithAnyHost 2.0.0.10.in-addr.arpa. PTR 10-0-0-2.db.shop
        Extra 3.0.0.10.in-addr.arpa. PTR 10-0-0-3.web.shop
        Required 1.0.96.10.in-addr.arpa. PTR web.shop"#;
    let mut lines = listing(&cluster);
    assert!(lines[0].starts_with("Extra cluster.local. SOA"));
    lines.retain(|line| !line.contains("ns.dns."));
    assert_eq!(lines, Vec::from_iter(expected.lines().map(str::trim)));
}

#[test]
fn a_set_that_no_message_could_hold_is_listed_whole() {
    let pods: String = (0..3000).map(|n| format!("fd00::{n} ")).collect();
    let cluster = cluster(&format!("service db.x headless\n slice a.x db pg:1/tcp {pods}"));
    let is_srv = |line: &&String| line.contains(" _pg._tcp.db.x SRV");
    assert_eq!(listing(&cluster).iter().filter(is_srv).count(), 3000);
}

use portolan_records::{Change, Counts, Kind};

use crate::objects::{key, object, objects};
use crate::table::cluster;

#[test]
fn endpoints_are_the_union_of_the_slices() {
    let mut cluster = cluster(
        "service db.shop headless
         slice a.shop db 10.0.0.1 10.0.0.2
         slice b.shop db 10.0.0.2 !10.0.0.1",
    );
    cluster.check("? A db.shop   A 10.0.0.1  A 10.0.0.2");
    cluster.apply(Change::Delete(Kind::Slice, key("a.shop"))).check(
        "? A db.shop      A 10.0.0.2
         ? PTR 10.0.0.2   PTR 10-0-0-2.db.shop
         ? PTR 10.0.0.1   NXDOMAIN",
    );
}

#[test]
fn a_slice_can_come_first_outlive_its_service_and_move() {
    let mut cluster = cluster("slice a.shop db 10.0.0.1");
    cluster.check("? A db.shop NXDOMAIN   ? A shop NXDOMAIN");
    cluster.put("service db.shop headless").check("? A db.shop A 10.0.0.1   ? A shop NODATA");
    cluster.apply(Change::Delete(Kind::Service, key("db.shop")));
    cluster.check("? A db.shop NXDOMAIN   ? PTR 10.0.0.1 NXDOMAIN   ? A shop NXDOMAIN");
    cluster.put("service db.shop headless").put("service other.shop headless");
    cluster.put("slice a.shop other 10.0.0.1").check(
        "? A db.shop      NXDOMAIN
         ? A other.shop   A 10.0.0.1
         ? PTR 10.0.0.1   PTR 10-0-0-1.other.shop",
    );
}

#[test]
fn a_relist_deletes_only_at_its_end_and_may_begin_again() {
    let mut cluster = cluster("service a.shop 10.96.0.1\n service b.shop 10.96.0.2");
    cluster.apply(Change::ListBegan(Kind::Service)).put("service a.shop 10.96.0.1");
    cluster.apply(Change::ListBegan(Kind::Service)).put("service b.shop 10.96.0.2");
    cluster.check("? A a.shop A 10.96.0.1");
    cluster.apply(Change::ListEnded(Kind::Service));
    cluster.check("? A a.shop NXDOMAIN   ? A b.shop A 10.96.0.2");
}

#[test]
fn a_relist_of_the_same_objects_publishes_nothing() {
    let text =
        "namespace shop\n service a.shop headless\n slice a.shop a 10.0.0.1\n pod a.shop ::1";
    let mut store = cluster(text).store;
    let kinds = [Kind::Namespace, Kind::Service, Kind::Slice, Kind::Pod];
    let puts = objects(text).into_iter().map(Change::Put);
    let relist = kinds.map(Change::ListBegan).into_iter().chain(puts);
    relist.chain(kinds.map(Change::ListEnded)).for_each(|change| store.apply(change));
    assert!(!store.publish());
}

#[test]
fn readers_and_snapshots_keep_the_moment_that_they_took() {
    let text = "namespace shop
                service a.shop 10.96.0.1 http:80/tcp tolerate external=lb.example external=::1
                service b.shop alias=example.com
                slice a.shop a :80/udp 10.0.0.1=host !fd00::1 name.example
                pod a.shop 10.0.0.1 fd00::1";
    let mut store = cluster(text).store;
    let (before, snapshot) = (store.reader().pin(), store.objects());
    store.apply(Change::Put(object("service c.shop headless")));
    assert_eq!(store.reader().load().counts().services, 2);
    store.publish();
    assert_eq!(store.reader().load().counts().services, 3);
    let counts = Counts { namespaces: 1, services: 2, slices: 1, endpoints: 3, pods: 1 };
    assert_eq!(before.counts(), counts);
    assert_eq!(before.example(), Some(key("a.shop")));
    assert_eq!(Vec::from_iter(snapshot), objects(text));
    let headless = ["a.shop", "c.shop", "d.shop"].map(|name| store.is_headless(&key(name)));
    assert_eq!(headless, [Some(false), Some(true), None]);
}

use portolan_records::{Change, Key, Kind, Store};

use crate::support::Server;

fn expect(options: &str, edit: impl FnOnce(&mut Store), table: &str) {
    let zones = "clusterset.local cluster.local in-addr.arpa";
    let directive = format!("kubernetes {zones} {{\nmulticluster clusterset.local\n{options}\n}}");
    Server::of_claims(&directive, edit).expect(&table.replace("<set>", "svc.clusterset.local."));
}

#[test]
fn imports_and_services_keep_to_their_own_zones() {
    expect(
        "",
        |_| {},
        "web.red.<set> A => NOERROR aa; web.red.<set> 5 IN A 10.42.0.1
        web.red.<svc> A => NOERROR aa; web.red.<svc> 5 IN A 10.96.0.7
        db.red.<set> A => NOERROR aa; db.red.<set> 5 IN A 10.1.0.1
        db.red.<svc> A => NOERROR aa; db.red.<svc> 5 IN A 10.244.0.1
        DB-0.East.db.red.<set> A => NOERROR aa; DB-0.East.db.red.<set> 5 IN A 10.1.0.1
        db-0\\.east.db.red.<set> A => NXDOMAIN ...
        nginx.infra.<set> A => NXDOMAIN ...
        early.red.<set> A => NXDOMAIN ...
        7.0.96.10.in-addr.arpa PTR => NOERROR aa; 7.0.96.10.in-addr.arpa. 5 IN PTR web.red.<svc>
        1.0.1.10.in-addr.arpa PTR => NOERROR aa; 1.0.1.10.in-addr.arpa. 5 IN PTR db-0.east.db.red.<set>",
    );
}

#[test]
fn isolate_and_namespaces_apply() {
    expect(
        "isolate",
        |_| {},
        "web.red.<set> A from 10.245.0.1 => NOERROR aa; web...
        web.red.<set> A from 10.245.0.2 => NXDOMAIN ...
        1.0.42.10.in-addr.arpa PTR from 10.245.0.1 => NOERROR aa; 1...
        1.0.42.10.in-addr.arpa PTR from 10.245.0.2 => NXDOMAIN ...",
    );
    expect("namespaces blue", |_| {}, "web.red.<set> A => NXDOMAIN ...");
}

#[test]
fn a_list_or_a_deletion_removes_what_is_gone() {
    let edit = |store: &mut Store| {
        store.apply(Change::ListBegan(Kind::ImportSlice));
        store.apply(Change::ListEnded(Kind::ImportSlice));
        store.apply(Change::Delete(
            Kind::Import,
            Key { namespace: "red".into(), name: "web".into() },
        ));
    };
    expect(
        "",
        edit,
        "db.red.<set> A => NXDOMAIN ...\nweb.red.<set> A => NXDOMAIN ...\ndb.red.<svc> A => NOERROR aa; db...",
    );
}

#[test]
fn no_denial_is_cached_while_the_imports_are_to_come() {
    expect(
        "",
        |store| store.set_awaited(Kind::Import, true),
        "absent.red.<set> A => NXDOMAIN aa;; clusterset.local. 0 IN SOA ...
        absent.red.<svc> A => NXDOMAIN aa;; cluster.local. 5 IN SOA ...",
    );
}

//! Manifests as charts and dumps have them.

use portolan_wire::Type;

use crate::support::*;

#[test]
fn endpoints_count_for_a_service_that_has_no_slice() {
    let folder = tempfile::tempdir().unwrap();
    let text = "\
{apiVersion: v1, kind: Service, metadata: {name: etcd}, spec: {clusterIP: None}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: etcd}
subsets:
- addresses: [{ip: 10.2.0.1, hostname: one}]
  notReadyAddresses: [{ip: 10.2.0.2}]
  ports: [{name: client, port: 2379}]
- addresses: [{ip: 10.2.0.3, hostname: three}]
---
{apiVersion: v1, kind: Endpoints, metadata: {name: trio}, subsets: [addresses: [ip: 10.2.0.9]]}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: web}, subsets: null}
";
    std::fs::write(folder.path().join("chart.yaml"), text).unwrap();
    let server = Server::with_flags(&["--manifests", folder.path().to_str().unwrap()]);
    let sorted = |name| {
        let mut data = server.ask(name, Type::A).data();
        data.sort();
        data
    };
    assert_eq!(sorted("etcd"), ["10.2.0.1", "10.2.0.3"]);
    assert_eq!(sorted("trio"), ["10.1.99.0", "10.1.99.1", "10.1.99.2"]);
    let ports = server.ask("_client._tcp.etcd.default.svc.cluster.local", Type::SRV).summary();
    assert!(ports.ends_with(" 2379 one.etcd.default.svc.cluster.local."), "{ports}");
}

#[test]
fn an_edit_that_could_not_be_read_is_loaded_once_it_can_be() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let server = Server::with_flags(&["--manifests", file.path().to_str().unwrap()]);
    let usual = server.limit_open_files(Some(0));
    let text = "{kind: Service, metadata: {name: late}, spec: {clusterIP: 10.96.0.77}}";
    std::fs::write(&file, text).unwrap();
    server.await_log("Too many open files", 1);
    server.limit_open_files(usual);
    until("the Service", || (server.ask("late", Type::A).data() == ["10.96.0.77"]).then_some(()));
}

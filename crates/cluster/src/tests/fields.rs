//! What is taken from each kind of object, and which objects are selected.

use portolan_records::{
    Address, Endpoint, Object, Pod, Port, Protocol, Service, ServiceKind, Slice,
};

use super::formats::{read, read_with};
use super::{key, plain_service, service};
use crate::ClusterSettings;

#[test]
fn every_field_that_dns_needs_is_read() {
    let text = r#"
kind: Service
metadata:
  name: web
  namespace: shop
  annotations: {service.alpha.kubernetes.io/tolerate-unready-endpoints: "true"}
spec:
  clusterIP: 10.96.0.1
  clusterIPs: [10.96.0.1, "fd00::1"]
  externalIPs: [192.0.2.1, nonsense]
  ports: [{name: dns, port: 53, protocol: UDP}, {port: 80, targetPort: http}, {port: 70000}, {port: 1, protocol: QUIC}]
status:
  loadBalancer:
    ingress: [{ip: 192.0.2.2, hostname: unused.example}, {hostname: lb.example}]
---
kind: Service
metadata: {name: db}
spec: {clusterIP: None}
---
kind: Service
metadata: {name: mail}
spec: {type: ExternalName, externalName: mail.example}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: db-1, labels: {kubernetes.io/service-name: db}}
addressType: IPv4
ports: [{name: any}]
endpoints:
- {addresses: [010.244.000.001, "::ffff:10.244.0.2"], hostname: db-0, targetRef: {kind: Pod, name: pod-0}}
- {addresses: [10.244.0.3, 10.244.0.256], conditions: {ready: false, serving: true}}
---
kind: EndpointSlice
metadata: {name: db-2, labels: {kubernetes.io/service-name: db}}
addressType: FQDN
endpoints: [{addresses: [db.example], conditions: {}}]
---
kind: Pod
metadata: {name: starting}
status: {phase: Pending, podIP: 10.244.0.1}
---
kind: Pod
metadata: {name: done}
status: {phase: Succeeded, podIPs: [{ip: 10.244.0.2}]}
"#;
    let ip = |text: &str| text.parse().unwrap();
    let unnamed =
        |address, ready| Endpoint { address, hostname: None, pod: None, zone: None, ready };
    let named = |text| Endpoint {
        hostname: Some("db-0".into()),
        pod: Some("pod-0".into()),
        ..unnamed(Address::Ip(ip(text)), true)
    };
    let slice = |name, endpoints| {
        Object::Slice(Slice {
            key: key("default", name),
            service: "db".into(),
            ports: Vec::new(),
            endpoints,
        })
    };
    let expected = [
        Object::Service(plain_service(key("default", "db"), ServiceKind::Headless)),
        Object::Service(plain_service(
            key("default", "mail"),
            ServiceKind::ExternalName("mail.example".into()),
        )),
        Object::Service(Service {
            ports: vec![
                Port { name: "dns".into(), protocol: Protocol::Udp, number: 53 },
                Port { name: "".into(), protocol: Protocol::Tcp, number: 80 },
            ],
            tolerate_unready: true,
            external: vec![
                Address::Ip(ip("192.0.2.1")),
                Address::Ip(ip("192.0.2.2")),
                Address::Fqdn("lb.example".into()),
            ],
            ..plain_service(
                key("shop", "web"),
                ServiceKind::ClusterIp(vec![ip("10.96.0.1"), ip("fd00::1")]),
            )
        }),
        slice(
            "db-1",
            vec![
                named("10.244.0.1"),
                named("10.244.0.2"),
                unnamed(Address::Ip(ip("10.244.0.3")), false),
            ],
        ),
        slice("db-2", vec![unnamed(Address::Fqdn("db.example".into()), true)]),
        Object::Pod(Pod::new(key("default", "starting"), vec![ip("10.244.0.1")])),
    ];
    assert_eq!(read("a.yaml", text).unwrap(), expected);
}

#[test]
fn selectors_apply_and_undeclared_namespaces_exist() {
    let text = "kind: Service\nmetadata: {name: web, labels: {app: web}}\nspec: {clusterIP: 10.96.0.1}\n---\n\
        kind: Service\nmetadata: {name: db, namespace: red}\n---\n\
        kind: Namespace\nmetadata: {name: red, labels: {team: red}}\n";
    let namespace = |name: &str| {
        let labels = Vec::from_iter((name == "red").then(|| ("team".into(), "red".into())));
        Object::Namespace(portolan_records::Namespace { name: name.into(), labels })
    };
    for (namespace_labels, namespaces) in [
        ("", vec![namespace("default"), namespace("red")]),
        ("team=red", vec![namespace("red")]),
        ("!team", vec![namespace("default")]),
        ("kubernetes.io/metadata.name=default", vec![namespace("default")]),
    ] {
        let select = |settings: &mut ClusterSettings| {
            (settings.labels, settings.namespace_labels) =
                (Some("app=web".into()), Some(namespace_labels.into()));
        };
        assert_eq!(
            read_with("a.yaml", text, select).unwrap(),
            [namespaces, vec![service("web", "10.96.0.1")]].concat()
        );
    }
}

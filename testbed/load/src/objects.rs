//! The cluster as manifests for an API server, and as a zone file for servers that have none.

use serde_json::{Value, json};

use crate::cluster::{Cluster, Endpoint, PORT, PORT_NAME, Service, Slice};

impl Service {
    pub fn manifest(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": { "name": self.name, "namespace": self.namespace },
            "spec": {
                "clusterIP": self.cluster_ip_field(),
                "selector": { "app": self.name },
                "ports": [port()],
            },
        })
    }

    pub(crate) fn cluster_ip_field(&self) -> String {
        self.cluster_ip().map_or("None".into(), |address| address.to_string())
    }
}

impl Slice<'_> {
    pub fn manifest(&self) -> Value {
        let Service { name: service, namespace, .. } = self.service;
        let endpoint = |Endpoint { address, hostname, pod, uid, node, zone }: &Endpoint| {
            json!({
                "addresses": [address],
                "conditions": { "ready": true, "serving": true, "terminating": false },
                "hostname": hostname,
                "targetRef": { "kind": "Pod", "namespace": namespace, "name": pod, "uid": uid },
                "nodeName": node,
                "zone": zone,
            })
        };
        json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {
                "name": self.name,
                "namespace": namespace,
                "labels": { "kubernetes.io/service-name": service },
            },
            "addressType": "IPv4",
            "ports": [port()],
            "endpoints": self.endpoints.iter().map(endpoint).collect::<Value>(),
        })
    }
}

fn port() -> Value {
    json!({ "name": PORT_NAME, "protocol": "TCP", "port": PORT })
}

impl Cluster {
    /// The address and SRV records of `cluster.local`.
    pub fn zone_file(&self) -> String {
        let mut zone = String::from(
            "$ORIGIN cluster.local.\n$TTL 30\n\
             @ SOA ns.dns hostmaster 1 7200 1800 86400 30\n@ NS ns.dns\nns.dns A 127.0.0.1\n",
        );
        for service in self.services() {
            let domain = service.domain();
            for address in service.addresses() {
                zone += &format!("{domain}. A {address}\n");
            }
            for (host, address) in service.hosts() {
                zone += &format!("{host}. A {address}\n");
            }
            // Thousands of SRV records exceed what a message, and so these servers, can hold.
            if service != self.crowd() {
                for target in service.srv_targets() {
                    zone += &format!("_{PORT_NAME}._tcp.{domain}. SRV 0 1 {PORT} {target}.\n");
                }
            }
        }
        zone
    }
}

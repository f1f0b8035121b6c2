//! Kubernetes objects as JSON. Names are `namespace/name`, and ports are `name:80/TCP`, in which
//! only the number is needed. Use [`with`] for anything else.

use serde_json::{Value, json};

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A Service with these addresses, from 10.96.0.0/16 and fd00:10:96::/112. With none, it gets one.
pub fn service(name: &str, cluster_ips: &[&str], ports: &[&str]) -> Value {
    let mut spec = json!({"ports": port_list(ports)});
    if let [first, rest @ ..] = cluster_ips {
        spec["clusterIP"] = json!(first);
        spec["clusterIPs"] = json!(cluster_ips);
        if *first != "None" {
            spec["ipFamilies"] = cluster_ips.iter().map(|ip| family(ip)).collect();
        }
        if !rest.is_empty() {
            spec["ipFamilyPolicy"] = json!("RequireDualStack");
        }
    }
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(name), "spec": spec})
}

pub fn headless(name: &str, ports: &[&str]) -> Value {
    service(name, &["None"], ports)
}

pub fn external_name(name: &str, target: &str) -> Value {
    with(service(name, &[], &[]), json!({"spec": {"type": "ExternalName", "externalName": target}}))
}

/// A slice of the Service `service`, in its namespace. Its first address decides its type.
pub fn slice(name: &str, service: &str, ports: &[&str], endpoints: &[Value]) -> Value {
    let first = endpoints.first().and_then(|endpoint| endpoint["addresses"][0].as_str());
    json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": with(metadata(name), json!({"labels": {"kubernetes.io/service-name": service}})),
        "addressType": first.map_or("IPv4", family),
        "ports": port_list(ports),
        "endpoints": endpoints,
    })
}

/// A ready endpoint with no hostname.
pub fn endpoint(address: &str) -> Value {
    json!({"addresses": [address], "conditions": {"ready": true}})
}

/// A ready endpoint with a hostname, as a StatefulSet's pod has.
pub fn host(hostname: &str, address: &str) -> Value {
    with(endpoint(address), json!({"hostname": hostname}))
}

pub fn unready(endpoint: Value) -> Value {
    with(endpoint, json!({"conditions": {"ready": false}}))
}

/// A running pod. Its addresses take [`super::Api::create_with_status`].
pub fn pod(name: &str, addresses: &[&str]) -> Value {
    let ips: Value = addresses.iter().map(|ip| json!({"ip": ip})).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name),
        "spec": {"containers": [{"name": "main", "image": "none"}]},
        "status": {"phase": "Running", "podIP": addresses.first(), "podIPs": ips},
    })
}

/// `object` with the fields of `extra` merged in.
pub fn with(object: Value, extra: Value) -> Value {
    match (object, extra) {
        (Value::Object(mut fields), Value::Object(extra)) => {
            for (key, value) in extra {
                let merged = with(fields.remove(&key).unwrap_or_default(), value);
                fields.insert(key, merged);
            }
            Value::Object(fields)
        }
        (_, extra) => extra,
    }
}

fn metadata(name: &str) -> Value {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    json!({"namespace": namespace, "name": name})
}

fn port_list(ports: &[&str]) -> Value {
    let port = |text: &&str| {
        let (name, rest) = text.split_once(':').unwrap_or(("", text));
        let (number, protocol) = rest.split_once('/').unwrap_or((rest, "TCP"));
        json!({"name": name, "port": number.parse::<u16>().ok(), "protocol": protocol})
    };
    ports.iter().map(port).collect()
}

fn family(address: &str) -> &'static str {
    match address.parse() {
        Ok(std::net::IpAddr::V4(_)) => "IPv4",
        Ok(std::net::IpAddr::V6(_)) => "IPv6",
        Err(_) => "FQDN",
    }
}

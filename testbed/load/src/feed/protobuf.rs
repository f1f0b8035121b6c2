//! The cluster's objects in Kubernetes' protobuf encoding. Field numbers are from `k8s.io/api`.

use crate::cluster::{PORT, PORT_NAME, Service, Slice};

#[derive(Default)]
pub struct Message(Vec<u8>);

impl Message {
    pub fn bytes(mut self, field: u32, value: impl AsRef<[u8]>) -> Self {
        self.varint(u64::from(field) << 3 | 2);
        self.varint(value.as_ref().len() as u64);
        self.0.extend_from_slice(value.as_ref());
        self
    }

    fn number(mut self, field: u32, value: u64) -> Self {
        self.varint(u64::from(field) << 3);
        self.varint(value);
        self
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn message() -> Message {
    Message::default()
}

#[derive(Clone, Copy)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub fn list(self, version: usize, items: impl Iterator<Item = Message>) -> Vec<u8> {
        let list = message().bytes(1, message().bytes(2, version.to_string()));
        self.wrap("List", items.fold(list, |list, item| list.bytes(2, item)))
    }

    /// One frame of a watch.
    pub fn event(self, what: &str, object: Message) -> Vec<u8> {
        let event = message().bytes(1, what).bytes(2, message().bytes(1, self.wrap("", object)));
        [&(event.0.len() as u32).to_be_bytes(), event.as_ref()].concat()
    }

    fn wrap(self, suffix: &str, object: Message) -> Vec<u8> {
        let kind = message().bytes(1, self.api_version).bytes(2, format!("{}{suffix}", self.name));
        Message(b"k8s\0".into()).bytes(1, kind).bytes(2, object).0
    }
}

fn metadata(name: &str, namespace: &str, version: usize) -> Message {
    message().bytes(1, name).bytes(3, namespace).bytes(6, version.to_string())
}

pub fn namespace(name: &str, version: usize) -> Message {
    message().bytes(1, metadata(name, "", version))
}

pub fn service(service: &Service, version: usize) -> Message {
    let address = service.cluster_ip_field();
    let spec = message().bytes(1, port()).bytes(3, &address).bytes(4, "ClusterIP");
    let metadata = metadata(&service.name, &service.namespace, version);
    message().bytes(1, metadata).bytes(2, spec.bytes(18, &address))
}

pub fn slice(slice: &Slice<'_>, version: usize) -> Message {
    let Service { name: service, namespace, .. } = slice.service;
    let label = message().bytes(1, "kubernetes.io/service-name").bytes(2, service);
    let mut encoded =
        message().bytes(1, metadata(&slice.name, namespace, version).bytes(11, label));
    for endpoint in &slice.endpoints {
        let conditions = message().number(1, 1).number(2, 1).number(3, 0);
        let mut fields = message().bytes(1, endpoint.address.to_string()).bytes(2, conditions);
        if let Some(hostname) = &endpoint.hostname {
            fields = fields.bytes(3, hostname);
        }
        let pod = message().bytes(1, "Pod").bytes(2, namespace).bytes(3, &endpoint.pod);
        fields = fields.bytes(4, pod.bytes(4, &endpoint.uid));
        encoded = encoded.bytes(2, fields.bytes(6, &endpoint.node).bytes(7, &endpoint.zone));
    }
    encoded.bytes(3, port()).bytes(4, "IPv4")
}

fn port() -> Message {
    message().bytes(1, PORT_NAME).bytes(2, "TCP").number(3, PORT.into())
}

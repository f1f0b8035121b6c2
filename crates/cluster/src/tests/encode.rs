//! Kubernetes' protobuf, written field by field so that it does not depend on our own messages.

pub fn field(number: u8, value: impl AsRef<[u8]>) -> Vec<u8> {
    [header(number, value.as_ref().len()), value.as_ref().to_vec()].concat()
}

pub fn header(number: u8, length: usize) -> Vec<u8> {
    [varint(usize::from(number) << 3 | 2), varint(length)].concat()
}

fn varint(value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encode_length_delimiter(value, &mut bytes).unwrap();
    bytes
}

pub fn message(number: u8, fields: &[Vec<u8>]) -> Vec<u8> {
    field(number, fields.concat())
}

pub fn metadata(name: &str, version: &str, more: &[Vec<u8>]) -> Vec<u8> {
    message(1, &[field(1, name), field(3, "default"), field(6, version), more.concat()])
}

pub fn service(name: &str, version: &str, cluster_ip: &str) -> Vec<u8> {
    [metadata(name, version, &[]), message(2, &[field(3, cluster_ip), field(4, "ClusterIP")])]
        .concat()
}

/// A Service whose metadata is sound, and whose spec is cut short.
pub fn damaged_service(name: &str, version: &str) -> Vec<u8> {
    [metadata(name, version, &[]), field(2, header(3, 100))].concat()
}

pub fn slice(service: Option<&str>, version: &str, triggered: &str) -> Vec<u8> {
    let label =
        service.map(|name| message(11, &[field(1, "kubernetes.io/service-name"), field(2, name)]));
    let annotation = message(
        12,
        &[field(1, "endpoints.kubernetes.io/last-change-trigger-time"), field(2, triggered)],
    );
    let metadata = metadata("slice", version, &[label.unwrap_or_default(), annotation]);
    [metadata, message(2, &[field(1, "10.244.0.1")]), field(4, "IPv4")].concat()
}

pub fn status(code: u16, text: &str) -> Vec<u8> {
    [field(2, "Failure"), field(3, text), vec![6 << 3], varint(code.into())].concat()
}

pub fn wrapped(object: &[u8]) -> Vec<u8> {
    [b"k8s\0".to_vec(), message(1, &[field(1, "v1")]), field(2, object), field(3, ""), field(4, "")]
        .concat()
}

pub fn page(version: &str, next: &str, items: &[Vec<u8>]) -> Vec<u8> {
    let items: Vec<_> = items.iter().map(|item| field(2, item)).collect();
    wrapped(&[message(1, &[field(2, version), field(3, next)]), items.concat()].concat())
}

pub fn event(what: &str, object: &[u8]) -> Vec<u8> {
    let frame = [field(1, what), message(2, &[field(1, wrapped(object))])].concat();
    [(frame.len() as u32).to_be_bytes().to_vec(), frame].concat()
}

pub fn bookmark(version: &str) -> Vec<u8> {
    event("BOOKMARK", &message(1, &[field(6, version)]))
}

//! Manifests as users have them.

use std::fs;

use portolan_records::Object;

use super::{block_on, service};
use crate::{ClusterSettings, Error, Origin, load};

const WEB: &str =
    "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  clusterIP: 10.96.0.1\n";
const WEB_JSON: &str = r#"{"spec": {"clusterIP": "10.96.0.1", "ports": null}, "metadata": {"name": "web"}, "kind": "Service"}"#;

pub fn read_with(
    name: &str,
    text: impl AsRef<[u8]>,
    edit: impl FnOnce(&mut ClusterSettings),
) -> Result<Vec<Object>, Error> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(name), text).unwrap();
    let mut settings = ClusterSettings {
        pods: true,
        ..ClusterSettings::new(Origin::Manifests(vec![dir.path().into()]))
    };
    edit(&mut settings);
    block_on(load(&settings))
}

/// Reads the objects, leaving out the namespaces.
pub fn read(name: &str, text: impl AsRef<[u8]>) -> Result<Vec<Object>, Error> {
    let objects = read_with(name, text, |_| {})?;
    Ok(objects.into_iter().filter(|object| !matches!(object, Object::Namespace(_))).collect())
}

#[test]
fn every_way_of_writing_a_service_gives_the_same() {
    let in_list = WEB.replace('\n', "\n  ");
    let other_kinds = "kind: Deployment\nspec: {ports: 3}\nendpoints: x\n---\n\
        apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: web}\n---\n\
        kind: ConfigMap\ndata:\n  a: |\n    ---\n    kind: Service\n---\n\
        kind: Pod\nmetadata: {generateName: test-}\n---\n\
        replicas: 2\n";
    for (name, text) in [
        ("a.yaml", WEB.to_owned()),
        ("a.yaml", format!("# From an old Mac\n{WEB}").replace('\n', "\r")),
        ("A.YML", format!("\u{feff}# café\n{WEB}").replace('\n', "\r\n")),
        (
            "a.yaml",
            format!(
                "---\n# Source: chart/empty.yaml\n---\n\n--- # web\n{WEB}...\n---\nnull\n---\n{{}}\n---"
            ),
        ),
        ("a.yaml", format!("%YAML 1.2\n---\n{WEB}---\n\u{feff}{WEB}")),
        ("a.yaml", format!("{WEB}---\n{other_kinds}")),
        ("a.yaml", WEB.replace(": ", ":\t")),
        (
            "a.yaml",
            WEB.replace(
                "name: web",
                "name: old\n  name: web\n  namespace:\n  labels:\n  annotations: {a: 1, b: }",
            ),
        ),
        (
            "a.yaml",
            format!(
                "x: &ip {{clusterIP: 10.96.0.1}}\n{}",
                WEB.replace("clusterIP: 10.96.0.1", "<<: *ip")
            ),
        ),
        (
            "a.yaml",
            format!(
                "apiVersion: v1\nitems:\n- {in_list}\n- kind: Secret\nkind: List\nmetadata: {{resourceVersion: ''}}\n"
            ),
        ),
        (
            "a.yaml",
            format!(
                "kind: List\nitems: []\n---\nkind: List\nitems:\n- kind: List\n  items: [{WEB_JSON}]"
            ),
        ),
        ("a.yaml", format!("# A bare list\n- {in_list}\n---\n- {{op: remove, path: /spec}}\n")),
        ("a.yaml", format!("kind: List\nitems:\n---\nkind: ResourceList\nitems:\n-\n- {in_list}")),
        ("a.json", format!("[]\n[\n  {WEB_JSON}\n]\n")),
        ("a.yaml", WEB_JSON.replace(", ", ",\n\t")),
        ("a.json", format!("\u{feff}{}\r\n", WEB_JSON.replace(", ", ",\r\n\t"))),
        ("a.json", format!("{{\"kind\": \"Secret\"}}\n{WEB_JSON}\n")),
        (
            "a.json",
            format!(
                r#"{{"items": [{}], "kind": "ServiceList"}}"#,
                WEB_JSON.replace(r#", "kind": "Service""#, "")
            ),
        ),
    ] {
        assert_eq!(read(name, &text), Ok(vec![service("web", "10.96.0.1")]), "{text}");
    }
}

#[test]
fn another_kind_may_have_any_items() {
    for items in [
        r#"{"a": 1}"#,
        r#""text""#,
        "3",
        r#"[{"metadata": {}}, "mixed"]"#,
        r#"["a", 1, -1, 2.5, true, null, [], 340282366920938463463374607431768211455]"#,
        r#"[{"kind": {"a": 1}, "apiVersion": [2], "items": false}]"#,
        r#"[{"kind": "Service", "name": "a reference"}]"#,
    ] {
        for heading in [r#""kind": "Menu","#, r#""kind": "AllowList", "metadata": {},"#, ""] {
            let other = format!(r#"{{{heading} "items": {items}}}"#);
            let in_list = format!(r#"{{"items": [{other}, {WEB_JSON}], "kind": "List"}}"#);
            for (name, text) in [
                ("a.yaml", format!("{other}\n---\n{WEB}")),
                ("a.json", format!("{other}\n{WEB_JSON}")),
                ("a.yaml", in_list.clone()),
                ("a.json", in_list),
            ] {
                assert_eq!(read(name, &text), Ok(vec![service("web", "10.96.0.1")]), "{text}");
            }
        }
    }
}

#[test]
fn later_endpoints_replace_every_subset_of_earlier_ones() {
    let endpoints = |subsets| {
        format!("---\n{{kind: Endpoints, metadata: {{name: db}}, subsets: [{subsets}]}}\n")
    };
    let earlier = endpoints("addresses: [ip: 10.2.0.1], addresses: [ip: 10.2.0.2]");
    assert_eq!(read("a.yaml", &earlier).unwrap().len(), 2);
    for later in ["addresses: [ip: 10.2.0.3]", ""].map(endpoints) {
        assert_eq!(
            read("a.yaml", format!("{earlier}{later}")).unwrap(),
            read("a.yaml", later).unwrap()
        );
    }
}

#[test]
fn a_mistake_is_given_with_its_line() {
    let bad_port = format!("{WEB}  ports:\n  - name: http\n    port: eighty\n  type: ClusterIP\n");
    for (name, text, line, expected) in [
        ("a.yaml", format!("{WEB}---\n{bad_port}"), 16, "a port is a whole number"),
        (
            "a.yaml",
            format!("kind: List\nitems:\n- kind: Secret\n- {}", bad_port.replace('\n', "\n  ")),
            12,
            "a port is a whole number",
        ),
        ("a.yaml", format!("{WEB}---\nkind: Service\nmetadata:\n\tname: web\n"), 10, "tab"),
        ("a.yaml", format!("{WEB}---\n\nkind: service\n"), 9, "write `kind: Service`"),
        ("a.yaml", WEB.replace("Service", "Service."), 1, "not `Service.`"),
        ("a.yaml", format!("kind: list\nitems: [{WEB_JSON}]"), 1, "write `kind: List`"),
        (
            "a.json",
            format!(r#"{{"kind": "Servicelist ", "items": [{WEB_JSON}]}}"#),
            1,
            "`kind: ServiceList`",
        ),
        ("a.yaml", WEB.replace(" v1", "\u{a0}v1"), 1, "no-break space"),
        ("a.yaml", format!("{WEB}---\n{}", WEB.replace(" 10", "\u{a0}10")), 13, "no-break space"),
        ("a.yaml", format!("{WEB}---\nmetadata: {{name: web}}\n"), 8, "no `kind`"),
        ("a.yaml", format!("{WEB}---\n{WEB}{WEB}"), 8, "is a `---` missing"),
        ("a.yaml", "# no name\nkind: Service\n".to_owned(), 2, "no `metadata.name`"),
        ("a.yaml", "kind: List\nitems:\n- kind: Secret\n- web\n".to_owned(), 4, "expected"),
        ("a.yaml", "kind: ServiceList\nitems: {name: web}\n".to_owned(), 2, "expected"),
        ("a.yaml", "\nhello\n".to_owned(), 2, "expected"),
        ("a.json", format!("{WEB_JSON}\n{{\"kind\":\n\"Service\",\n}}"), 4, "trailing comma"),
        ("a.json", WEB_JSON.replace("null", "\n[80]"), 2, "expected a port"),
    ] {
        let Err(Error::Manifest { path, line: found, problem }) = read(name, &text) else {
            panic!("accepted {text}")
        };
        assert!(
            path.ends_with(name) && found == Some(line) && problem.contains(expected),
            "{found:?}: {problem} for\n{text}"
        );
        assert!(!problem.contains("line "), "{problem}");
    }
    assert!(read("a.yaml", format!("a: {}", "[".repeat(100_000))).is_err());
    let utf16: Vec<u8> =
        format!("\u{feff}{WEB}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(
        read("a.yaml", utf16)
            .unwrap_err()
            .to_string()
            .ends_with("a.yaml:1: this is not UTF-8; save the file as UTF-8")
    );
}

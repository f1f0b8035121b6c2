use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The exit code, standard output and standard error.
fn check(files: &[(&str, &str)]) -> (Option<i32>, String, String) {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    let output = command.args(["check", "Corefile"]).current_dir(&folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), out, err)
}

#[test]
fn a_valid_file_needs_no_cluster_and_none_of_a_pods_files() {
    let corefile = ". {
        kubernetes cluster.local {
            kubeconfig /no/such/kubeconfig
        }
        hosts /no/such/hosts a.test
        forward . /no/such/resolv.conf
        pprof
    }";
    let (code, out, err) = check(&[("Corefile", corefile)]);
    assert_eq!((code, out.as_str()), (Some(0), "Corefile is valid: 1 server block, 1 notice\n"));
    assert!(err.starts_with("notice: Corefile:7: `pprof`"), "{err}");
    assert!(err.ends_with("unchecked: /no/such/kubeconfig cannot be opened here\n"), "{err}");
}

#[test]
fn a_file_that_would_stop_the_server_is_a_problem() {
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
    let (cert, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    let web = "tls_server_config: {cert_file: crt, key_file: key}";
    let mismatch = "the key is not the certificate's";
    let files = [("crt", &*cert), ("key", &key), ("web", web), ("list", "")];
    let other_key = other.signing_key.serialize_pem();
    for (block, broken, cause) in [
        ("tls://. {\ntls crt key", ("key", &*other_key), mismatch),
        ("tls://. {\ntls crt key", ("crt", ""), "holds no certificate"),
        (". {\nforward . tls://127.0.0.1 {\ntls crt key crt\n}", ("key", &other_key), mismatch),
        (". {\nforward . https://127.0.0.1 {\ntls crt\n}", ("crt", ""), "holds no certificate"),
        (". {\nprometheus {\ntls web\n}", ("key", &other_key), mismatch),
        (
            ". {\nkubernetes {\nendpoint 127.0.0.1\ntls crt key crt\n}",
            ("key", &other_key),
            mismatch,
        ),
        (". {\nhosts list", ("list", "1\0"), "save it as UTF-8"),
        (". {\nloadbalance weighted list", ("list", "1\0"), "save it as UTF-8"),
    ] {
        let corefile = format!("{block}\n}}");
        let files = [&files[..], &[("Corefile", &corefile)]].concat();
        let (code, _, err) = check(&files);
        assert_eq!(code, Some(0), "{block}: {err}");
        let (code, _, err) = check(&[&files[..], &[broken]].concat());
        assert!(code == Some(1) && err.contains(cause), "{block}: {err}");
    }
}

#[test]
fn every_problem_is_shown_with_its_place() {
    let files = [("Corefile", ". {\n  erors\n  import extra\n}"), ("extra", "\ncache 0")];
    let expected = "\
error: unknown directive `erors`; did you mean `errors`?
 --> Corefile:2:3
  |
2 |   erors
  |   ^^^^^

error: `0` is not a whole number from 1 to 2147483647
 --> extra:2:7
  |
2 | cache 0
  |       ^
  |
  = note: imported at Corefile:3

Corefile has 2 problems
";
    assert_eq!(check(&files), (Some(1), String::new(), expected.to_owned()));
}

#[test]
fn a_missing_file_is_a_problem() {
    let (code, _, err) = check(&[]);
    assert!(code == Some(1) && err.starts_with("error: Corefile: cannot read it"), "{err}");
}

#[test]
fn zone_files_are_checked_if_they_are_there() {
    let corefile = "test {\nfile bad a.test\nfile absent b.test\nauto {\ndirectory .\n}\n}";
    let soa = "@ SOA ns admin 1 2 3 4 5\n";
    let (bad, odd) = (format!("{soa}\nwww A 10.0.0\n"), format!("{soa}a.example. A 10.0.0.1"));
    let expected = "\
notice: ./db.c.test:2: this name is outside the zone, so it is left out
notice: absent is not here, so it was not checked
error: bad:3: \"10.0.0\" is not an IPv4 address

Corefile has 1 problem
";
    let files = [("Corefile", corefile), ("bad", &bad), ("db.c.test", &odd)];
    assert_eq!(check(&files), (Some(1), String::new(), expected.to_owned()));
}

/// Whether it succeeded, and all that it printed.
fn check_piped(flags: &[&str], input: &str) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.args(["check", "-"]).args(flags).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.success(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

#[test]
fn standard_input_may_hold_a_corefile_or_its_manifests() {
    let yaml =
        "apiVersion: v1\ndata:\n  Corefile: |\n    . {\n      errors\n    }\nkind: ConfigMap\n";
    let json = r#"{"kind": "ConfigMap", "data": {"Corefile": ". {\n errors\n}"}}"#;
    let windows = format!("\u{feff}---\r\n{}---\r\n", yaml.replace('\n', "\r\n"));
    for input in
        [". {\n errors\n}", yaml, json, &windows, include_str!("../../deploy/portolan.yaml")]
    {
        let (succeeded, shown) = check_piped(&["--strict"], input);
        assert!(succeeded && shown.ends_with("<stdin> is valid: 1 server block\n"), "{shown}");
    }
    for (input, cause) in [
        ("kind: Service\nmetadata: {name: a}", "no ConfigMap with the key `Corefile`"),
        (&format!("{yaml}---\n{}", yaml.replace("errors", "log")), "several Corefiles"),
        (&yaml.replace("errors", "erors"), "--> Corefile:2:3"),
    ] {
        let (succeeded, shown) = check_piped(&[], input);
        assert!(!succeeded && shown.contains(cause), "{shown}");
    }
}

#[test]
fn imports_are_found_in_the_config_maps() {
    let manifests = r#"kind: List
items:
  - {kind: ConfigMap, data: {Corefile: ". {\n import extra\n import /etc/coredns/custom/*.override\n}", extra: pprof}}
  - {kind: ConfigMap, metadata: {name: coredns-custom}, data: {a.override: "\nratelimit 10", ../../../x: ""}}
"#;
    let (succeeded, shown) = check_piped(&[], manifests);
    assert!(succeeded && shown.starts_with("notice: /etc/coredns/extra:1: `pprof`"), "{shown}");
    assert!(shown.contains("rollback: /etc/coredns/custom/a.override:2: CoreDNS"), "{shown}");
    assert!(!check_piped(&["--strict"], manifests).0);
}

#[test]
fn a_rendered_chart_gives_the_central_corefile_and_its_zone_files() {
    let node = r#"kind: DaemonSet
spec: {template: {metadata: {labels: {app.kubernetes.io/component: node}, annotations: {portolan/corefile: ". {\n cache\n}"}}}}
"#;
    let central = r#"kind: Deployment
spec:
  template:
    metadata: {annotations: {portolan/corefile: "a.test {\n file /etc/coredns/db\n}", zone: "www A 10.0.0"}}
    spec: {volumes: [{downwardAPI: {items: [{path: db, fieldRef: {fieldPath: "metadata.annotations['zone']"}}]}}]}
"#;
    assert!(check_piped(&[], node).0);
    let (succeeded, shown) = check_piped(&[], &format!("{node}---\n{central}"));
    assert!(!succeeded && shown.contains("/etc/coredns/db:1: \"10.0.0\" is not"), "{shown}");
}

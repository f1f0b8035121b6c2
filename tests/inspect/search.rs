use crate::{check, json};

fn steps(arguments: &str) -> Vec<String> {
    let report = json(&format!("explain {arguments}"), None);
    let steps = report["search"]["steps"].as_array().unwrap().iter();
    steps.map(|step| format!("{} {}", step["status"], step["name"]).replace('"', "")).collect()
}

#[test]
fn the_walk_stops_at_the_first_answer() {
    assert_eq!(
        steps("myapp.default -n logging"),
        [
            "NXDOMAIN myapp.default.logging.svc.cluster.local.",
            "NOERROR myapp.default.svc.cluster.local."
        ]
    );
    assert_eq!(
        steps("myapp -n prod --zone k8s.example")[2..],
        ["NXDOMAIN myapp.k8s.example.", "OUTSIDE myapp."]
    );
}

#[test]
fn a_final_dot_or_enough_dots_go_straight_to_the_name() {
    assert_eq!(steps("example.com. -n shop"), ["OUTSIDE example.com."]);
    assert_eq!(steps("loki.logging.$S -n shop").len(), 4);
    assert_eq!(steps("loki-0.loki-headless.logging.$S -n shop").len(), 1);
}

#[test]
fn a_pod_has_its_own_search_list_and_ndots() {
    assert_eq!(steps("loki --pod tuned -n shop")[3], "NOERROR loki.logging.svc.cluster.local.");
    assert_eq!(steps("loki.logging --pod shop/tuned")[0], "OUTSIDE loki.logging.");
    check(None, "loki --pod shop/on-host | OUTSIDE | other-resolver | ClusterFirstWithHostNet");
}

#[test]
fn the_most_telling_step_is_explained() {
    check(
        None,
        "loki -n shop                  | NXDOMAIN | other-namespace | loki.logging.$S
         loki-0.loki-headless -n shop  | NXDOMAIN | other-namespace | loki-0.loki-headless.logging.$S
         queue.shop -n logging         | NXDOMAIN | no-ready-endpoints | queue-0
         queue.shop.$S -n logging      | NXDOMAIN | no-ready-endpoints | queue-0
         tempo.logging -n shop         | NXDOMAIN | no-such-service | tempo in the namespace logging
         tempo -n shop                 | NXDOMAIN | no-such-service | tempo in the namespace shop
         grafna -n logging             | NXDOMAIN | typo | grafana.logging.$S
         example.com -n shop           | OUTSIDE | outside | example.com is outside
         myapp.default -n shpo         | NOERROR | no-such-namespace found | no namespace shpo",
    );
}

/// Explains `loki` as the pod `client`, with the manifests on a pipe.
fn as_piped_pod(spec: &str) -> std::process::Output {
    let manifests = format!(
        "kind: List\nitems:\n- {{kind: Widget, spec: [1], status: odd, items: 1}}\n- kind: Pod\n  \
         metadata: {{name: client, namespace: logging}}\n  spec: {spec}\n- {{kind: Widget}}\n\
         - {{kind: Pod, metadata: {{name: client}}, spec: odd}}\n"
    );
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, manifests.as_bytes()).unwrap();
    drop(writer);
    let arguments = "explain loki --pod logging/client --manifests examples/cluster --manifests";
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.args(arguments.split(' ')).arg("/dev/stdin").stdin(reader).output().unwrap()
}

#[test]
fn a_pod_is_found_among_other_kinds_and_on_a_pipe() {
    let output = as_piped_pod("{dnsConfig: {options: [{name: ndots, value: '2'}]}}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("ndots:2"), "{output:?}");
}

#[test]
fn a_malformed_pod_is_reported_with_its_line() {
    let output = as_piped_pod("{dnsConfig: {searches: {corp: example}}}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("/dev/stdin:6"), "{output:?}");
}

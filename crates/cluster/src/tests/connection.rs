//! Settings, credentials and one-off reads.

use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::script::Script;
use super::{Running, block_on, encode, service, timing, until};
use crate::timing::Timing;
use crate::{Cluster, ClusterSettings, Connection, EndpointTls, Limits, Origin, load};

/// Writes a kubeconfig in which only the context `other` leads to `url`.
fn kubeconfig(dir: &Path, url: &str, context: &str) -> ClusterSettings {
    kubeconfig_of(json!({"tokenFile": "token"}), dir, url, context)
}

fn kubeconfig_of(user: Value, dir: &Path, url: &str, context: &str) -> ClusterSettings {
    let config = json!({
        "current-context": "gone",
        "clusters": [{"name": "c", "cluster": {"server": url}}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "other", "context": {"cluster": "c", "user": "u"}}],
    });
    let path = dir.join("kubeconfig");
    fs::write(&path, config.to_string()).unwrap();
    ClusterSettings::new(Origin::Api(Connection::Kubeconfig {
        path: Some(path),
        context: Some(context.to_owned()),
    }))
}

#[test]
fn a_rotated_token_is_used_at_once() {
    let (script, dir) = (Script::start(), tempfile::tempdir().unwrap());
    fs::write(dir.path().join("token"), "first\r\n").unwrap();
    let _running = Running::start(kubeconfig(dir.path(), &script.url(), "other"), timing());
    let list = script.next();
    assert!(list.head.contains("authorization: Bearer first"));
    fs::write(dir.path().join("token"), "second").unwrap();
    list.list("10", &[]);
    assert!(script.watch("10").head.contains("authorization: Bearer second"));
}

#[test]
fn a_hung_credential_plugin_is_reported_and_does_not_hold_up_the_start() {
    let (script, dir) = (Script::start(), tempfile::tempdir().unwrap());
    let wait = r#"while [ -d "$0" ] && [ ! -e "$0/reply" ]; do sleep 0.1; done; cat "$0/reply""#;
    let version = "client.authentication.k8s.io/v1";
    let exec = json!({"apiVersion": version, "command": "sh", "args": ["-c", wait, dir.path()]});
    let settings = kubeconfig_of(json!({"exec": exec}), dir.path(), &script.url(), "other");
    let hasty = Timing { plugin: Duration::from_millis(50), ..timing() };
    let running = Running::start(settings, hasty);
    running.log.wait_for("still waiting for the kubeconfig's credential plugin");

    let reply =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "late"}});
    fs::write(dir.path().join("draft"), reply.to_string()).unwrap();
    fs::rename(dir.path().join("draft"), dir.path().join("reply")).unwrap();
    assert!(script.next().head.contains("authorization: Bearer late"));
}

#[test]
fn selectors_go_to_the_server() {
    for (resource, labels, fields) in [
        ("namespaces", "team+in+%28a%2Cb%29", None),
        ("services", "app%3Dweb", None),
        ("endpointslices", "app%3Dweb", None),
        ("pods", "app%3Dweb", Some("status.phase%21%3DSucceeded%2Cstatus.phase%21%3DFailed")),
    ] {
        let script = Script::start_for(resource, Vec::new());
        let settings = ClusterSettings {
            labels: Some("app = web".into()),
            namespace_labels: Some("team in (a, b)".into()),
            pods: true,
            ..script.settings()
        };
        let _running = Running::start(settings, timing());
        for _ in ["list", "watch"] {
            let request = script.next();
            assert_eq!(
                (request.parameter("labelSelector"), request.parameter("fieldSelector")),
                (Some(labels), fields)
            );
            request.list("10", &[]);
        }
    }
}

#[test]
fn requests_in_flight_are_limited_and_open_watches_do_not_count() {
    let script = Script::start_for("", Vec::new());
    let limits = Limits { max_in_flight: NonZero::new(1), ..Limits::default() };
    let running = Running::start(ClusterSettings { limits, ..script.settings() }, timing());
    let mut watches = Vec::new();
    while watches.len() < 3 {
        let request = script.next();
        script.expect_none_for(Duration::from_millis(50));
        match request.parameter("watch") {
            Some(_) => watches.push(request.accept()),
            None => request.list("10", &[]),
        }
    }
    until(|| running.cluster.stats().requests.codes == [(Some(200), 6)].into());
}

#[test]
fn only_what_is_needed_is_watched() {
    let script = Script::start();
    let running = Running::start(ClusterSettings { slices: false, ..script.settings() }, timing());
    let watched: Vec<_> =
        running.cluster.stats().watches.iter().map(|watch| watch.resource).collect();
    assert_eq!(watched, ["namespaces", "services"]);
}

#[test]
fn dropping_the_cluster_closes_its_watches() {
    let script = Script::start();
    let running = Running::start(script.settings(), timing());
    script.next().list("10", &[]);
    let watch = script.watch("10").accept();
    drop(running);
    watch.wait_for_close();
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let (script, dir) = (Script::start(), tempfile::tempdir().unwrap());
    let file = |name| dir.path().join(name);
    let api = |connection| ClusterSettings::new(Origin::Api(connection));
    let tls = Some(EndpointTls { cert: file("tls.crt"), key: file("tls.key"), ca: file("ca.crt") });
    for (settings, expected) in [
        (
            ClusterSettings { labels: Some("a b".into()), ..script.settings() },
            "is not a label selector",
        ),
        (api(Connection::Kubeconfig { path: Some(file("absent")), context: None }), "absent"),
        (kubeconfig(dir.path(), &script.url(), "misspelt"), "misspelt"),
        (kubeconfig(dir.path(), &script.url(), "other"), "cannot read the token"),
        (
            api(Connection::Endpoint { url: script.url().replace("http", "ftp"), tls: None }),
            "must start with https://",
        ),
        (api(Connection::Endpoint { url: script.address.to_string(), tls }), "ca.crt"),
    ] {
        let error = Cluster::start(settings).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_load_is_one_consistent_read() {
    let script = Script::start();
    let read = |settings: ClusterSettings| std::thread::spawn(move || block_on(load(&settings)));
    let loading = read(script.settings());
    let first = encode::page("10", "token", &[encode::service("a", "5", "10.96.0.1")]);
    script.list(None).accept().send(&first).end();
    script.list(None).refuse(429, "busy");
    let again = script.list(None);
    assert_eq!(again.parameter("continue"), Some("token"));
    again.list("10", &[]);
    assert_eq!(loading.join().unwrap().unwrap(), [service("a", "10.96.0.1")]);

    let loading = read(script.settings());
    script.list(None).refuse(403, "services is forbidden");
    let error = loading.join().unwrap().unwrap_err().to_string();
    assert!(
        error.contains(&script.url()) && error.contains(r#"resources: ["services"]"#),
        "{error}"
    );
}

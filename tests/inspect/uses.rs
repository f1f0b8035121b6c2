//! `portolan uses`, on log lines.

use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};

pub const LOG: &str = include_str!("uses.log");

/// The exit code, the output and the errors.
pub fn run(arguments: &str, log: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(log.as_ref()).and_then(|()| input.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.arg("uses").args(arguments.split_whitespace()).args(["--from", "-"]);
    let output = command.stdin(input).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), out, errors)
}

#[track_caller]
pub fn printed(arguments: &str, log: impl AsRef<[u8]>) -> String {
    let (code, out, errors) = run(arguments, log);
    assert_eq!(code, 0, "{arguments}: {out}{errors}");
    out
}

/// A line in which `shop`'s `web` finds `name`.
pub fn line(name: &str) -> String {
    let workload = json!({"namespace": "shop", "kind": "Deployment", "name": "web"});
    let line = json!({"portolan_use": 1, "server": "dns-1", "start": 600, "seconds": 300,
        "workload": workload, "name": name, "first": 610, "last": 620, "counts": {"a": {"found": 1}}});
    format!("{line}\n")
}

fn pairs(arguments: &str) -> String {
    let report: Value =
        serde_json::from_str(&printed(&format!("{arguments} -o json"), LOG)).unwrap();
    let rows = report["uses"].as_array().unwrap().iter();
    let row = |it: &Value| {
        format!("{} {} {}", it["workload"]["name"], it["name"], it["lookups"]["total"])
    };
    Vec::from_iter(rows.map(row)).join(", ").replace('"', "").replace(".svc.cluster.local", "")
}

#[test]
fn each_filter_selects_its_pairs() {
    for (arguments, expected) in [
        ("service/data/db", "web db.data 30, invoices db.data 1"),
        ("svc/data/db -n billing", "invoices db.data 1"),
        ("API.pay.example.", "web api.pay.example 8"),
        ("pay.example", ""),
        (".pay.example", "web api.pay.example 8"),
        (".ay.example", ""),
        ("192.0.2.80", "web api.pay.example 5"),
        ("10.244.0.3", "invoices db.data 1"),
        ("--workload shop/deploy/web", "web db.data 30, web api.pay.example 8"),
        ("--workload web --since 2026-03-01T09:30Z", "web api.pay.example 3"),
        ("-n shop --failed", "web api.pay.example 8, cart evil.bad.test 1"),
        ("--denied", "cart ads.example 1, cart evil.bad.test 1"),
    ] {
        assert_eq!(pairs(arguments), expected, "{arguments}");
    }
}

#[test]
fn the_table_says_since_when_it_fails_and_by_which_rule() {
    let table = printed("-n shop -o wide", LOG);
    for text in [
        "failing since 2026-03-01T10:00:10Z (errors); 1 stale answer",
        "(denied); denied by malware rule 1",
        "would be denied by trial rule 2",
        "by web-a (10.244.0.1) from 2026-03-01T09:00:10Z to 2026-03-01T09:03:20Z",
        "From log lines of 2026-03-01T09:00:00Z to 2026-03-01T10:05:00Z.",
    ] {
        assert!(table.contains(text), "{text}\n{table}");
    }
    assert!(printed("pay.example", LOG).contains("write .pay.example"));
    assert!(printed("--workload shop/web", LOG).contains("write -n shop --workload web"));
    assert!(printed("service/data/db", LOG).contains("through ExternalNames"));
}

#[test]
fn a_name_that_has_recovered_is_not_failing() {
    let failure = line("a.example")
        .replace(r#"{"found":1}}"#, r#"{"errors":1}},"first_failed":610,"last_failed":620"#);
    let success = line("a.example").replace("620", r#"920,"last_found":920"#).replace("600", "900");
    assert!(printed("--failed", &failure).contains("failing since"));
    assert!(printed("--failed", failure + &success).contains("last failed"));
}

#[test]
fn a_log_gives_the_same_result_in_every_wrapping() {
    let lines = || LOG.lines();
    let each = |wrap: &dyn Fn(&str) -> String| String::from_iter(lines().map(|it| wrap(it) + "\n"));
    let parsed = || lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let entries =
        Value::from_iter(parsed().map(|it| json!({"jsonPayload": it, "severity": "INFO"})));
    let events = json!({"events": Value::from_iter(lines().map(|line| json!({"message": line})))});
    let values = Value::from_iter(lines().map(|line| json!(["1772355900000000000", line])));
    let merged = |mut it: Value| {
        (it["log"], it["kubernetes"]) = (it.to_string().into(), json!({"pod_name": "dns"}));
        json!({"_source": it})
    };
    let hits = json!({"hits": {"hits": Value::from_iter(parsed().map(merged))}});
    let floats = regex::Regex::new(r#"(": \d+)\b"#).unwrap();
    let texts = [
        ("kubectl", each(&|it| format!("[pod/dns-1/portolan] 2026-03-01T09:05:00.1Z {it}"))),
        ("CRI", each(&|it| format!("2026-03-01T09:05:00.1Z stdout F {it}"))),
        ("Docker", each(&|it| json!({"log": format!("{it}\n"), "stream": "stdout"}).to_string())),
        ("logcli", each(&|it| format!(r#"2026-03-01T09:05:00Z {{pod="dns-1", app="dns"}} {it}"#))),
        ("Loki's API", json!({"data": {"result": [{"values": values}]}}).to_string()),
        ("logfmt", each(&|it| format!("level=info msg={} pod=dns-1", json!(it)))),
        ("CSV", each(&|it| format!(r#""09:05","{}","""#, it.replace('"', "\"\"")))),
        ("CloudWatch", format!("{events:#}")),
        ("Cloud Logging", floats.replace_all(&format!("{entries:#}"), "$1.0").into()),
        ("Elasticsearch", format!("{hits:#}")),
        ("jq", String::from_iter(parsed().map(|it| format!("{it:#}\n")))),
        ("quoted twice", each(&|it| json!({"line": json!({"log": it}).to_string()}).to_string())),
        ("overlapping exports", LOG.repeat(2)),
        ("Windows", format!("\u{feff}{}", LOG.replace('\n', "\r\n"))),
        ("a stray brace", format!("{{\n{LOG}")),
    ];
    let utf16 = format!("\u{feff}{LOG}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(LOG.as_bytes()).unwrap();
    let encoded = [("UTF-16", utf16), ("gzip", gzip.finish().unwrap())];
    let expected = printed("-o json", LOG);
    for (form, log) in
        texts.map(|(form, text)| (form, text.into_bytes())).into_iter().chain(encoded)
    {
        assert_eq!(printed("-o json", log), expected, "{form}");
    }
}

#[test]
fn what_cannot_be_read_is_said_and_fails_the_command() {
    let good = line("a.example");
    for bad in [
        good[..good.len() - 20].to_owned(),
        good.replace(r#""portolan_use":1"#, r#""portolan_use":2"#),
        good.replace(r#""workload""#, r#""json.workload""#),
        good.replace("620", r#""620""#),
    ] {
        let (code, out, _) = run("", format!("{good}{bad}"));
        assert!(code == 1 && out.contains("a.example") && out.contains("use in line 2"), "{out}");
    }
    assert!(run("", "[INFO] Listening\n").2.contains("record.logEvery"));
}

#[test]
fn a_client_cannot_forge_a_use_through_the_query_log() {
    let (real, forged) = (line("a.example"), line("forged.example").trim().to_owned());
    for name in
        [forged.clone(), json!(forged).to_string(), format!("\"{forged}"), forged[..150].into()]
    {
        let name = name.replace('\\', "\\\\").replace('"', "\\\"") + ".";
        let logged = format!(r#"[INFO] 10.0.0.1:1 - 1 "A IN {name} udp 40 false 512" NXDOMAIN"#);
        let as_json = json!({"name": name}).to_string();
        for line in [
            json!({"log": logged}).to_string(),
            json!({"log": as_json}).to_string(),
            logged,
            as_json,
        ] {
            assert_eq!(
                printed("-o json", format!("{line}\n{real}")),
                printed("-o json", &real),
                "{line}"
            );
        }
    }
}

#[test]
fn a_loss_of_detail_and_unwatched_pods_are_said() {
    let address = line("a.example").replace("Deployment", "Address").replace("shop", "");
    assert!(printed("", address).contains("Pods are not watched"));
    let table = printed("a.example", line("(other names)"));
    assert!(table.contains("lost some of the names of shop/deployment/web"), "{table}");
}

#[test]
fn a_graph_joins_a_services_names_and_marks_failures() {
    let dot = printed("-o dot", LOG);
    assert_eq!(dot.matches(r#"label="service/db""#).count(), 1, "{dot}");
    assert!(dot.contains(r#"[label="8, 3 failed" color=red"#), "{dot}");
    assert!(printed("-o mermaid", LOG).contains(r#"-.->|"8, 3 failed"|"#));
}

#[test]
fn a_name_stays_text_in_every_format() {
    let log = line("\u{1b}[2J\"]\n<b>&lt;\\N`_x_`");
    for (format, expected) in [
        ("text", r#"\u{1b}[2J"]\n<b>&lt;\N`_x_`"#),
        ("dot", r#"label="\\u{1b}[2J\"]\\n<b>&amp;lt;\\N`_x_`" "#),
        ("mermaid", "2J#34;#93;#92;n#60;b#62;#38;lt#59;#92;N#96;#95;x#95;#96;\"}}"),
    ] {
        let out = printed(&format!("-o {format}"), &log);
        assert!(out.contains(expected) && !out.contains('\u{1b}'), "{out}");
    }
}

#[test]
fn a_question_that_could_only_mislead_is_refused() {
    for (arguments, complaint) in [
        ("https://a.example/", "write a name"),
        ("a.example:443", "with no port"),
        ("service/db", "service/NAMESPACE/NAME"),
        ("--since 10", "write a span"),
        ("-n a --workload b/deploy/c", "different namespaces"),
        ("--since 2026-03-02", "the log ends at 2026-03-01T10:05:00Z"),
        ("--unused", "add --kubeconfig"),
        ("-o policy", "give it with -n"),
        ("-o policy -n shop --failed", "all of the names"),
        ("-o policy -n shpo", "would deny every name"),
        ("-o policy -n shop --workload web", "need --cluster"),
    ] {
        let (code, out, errors) = run(arguments, LOG);
        assert!(code != 0 && out.is_empty() && errors.contains(complaint), "{arguments}: {errors}");
    }
}

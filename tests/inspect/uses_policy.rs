//! `portolan uses -o policy` and `-o clusternetworkpolicy`.

use serde_json::{Value, json};

use crate::uses::{LOG, line, printed, run};

fn objects(arguments: &str, log: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(&printed(&format!("-n shop {arguments}"), log)).unwrap()
}

fn allowed(flags: &str, names: &[&str]) -> Value {
    let log = String::from_iter(names.iter().map(|name| line(name)));
    objects(&format!("-o policy {flags}"), &log)[0]["spec"]["rules"][0]["domainNames"].take()
}

#[test]
fn it_allows_the_outside_names_and_aliases_targets_but_not_what_was_denied() {
    let spec = json!({
        "priority": 1000,
        "mode": "Audit",
        "subject": {"namespaces": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}},
        "rules": [
            {"action": "Allow", "domainNames": ["ads.example", "api.pay.example", "smtp.mail.example"]},
            {"action": "Deny", "domainNames": ["*"]},
        ],
    });
    assert_eq!(objects("-o policy", LOG)[0]["spec"], spec);
    assert!(run("-n shop -o policy", LOG).2.contains("a policy denies them: evil.bad.test."));
}

#[test]
fn a_client_cannot_write_its_own_wildcard_or_rule() {
    let names = ["*", "*.com", "a\"\n- \"*", "a\\032b.example", "", "(other names)", "no", "1.5"];
    assert_eq!(allowed("", &names), json!(["1.5", "no"]));
}

#[test]
fn it_groups_only_when_asked() {
    let names = ["a.cdn.example", "b.cdn.example", "c.cdn.example"];
    assert_eq!(allowed("", &names), json!(names));
    assert_eq!(allowed("--group", &names), json!(["*.cdn.example"]));
    assert_eq!(allowed("--group 4", &names), json!(names));
}

#[test]
fn names_that_never_resolved_earn_no_wildcard() {
    let names = ["a.made-up.example", "b.made-up.example", "c.made-up.example"];
    let log = String::from_iter(names.map(line)).replace("found", "missing");
    assert_eq!(
        objects("-o policy --group", &log)[0]["spec"]["rules"][0]["domainNames"],
        json!(names)
    );
}

#[test]
fn a_wildcard_keeps_the_warning_of_a_name_that_it_covers() {
    let log = LOG.replace("ads.example", "ads.pay.example") + &line("www.pay.example");
    let policy = printed("-n shop -o policy --group", log);
    let remark = r#""*.pay.example"  # cart, web; 3 names; would be denied by trial rule 2"#;
    assert!(policy.contains(remark), "{policy}");
}

#[test]
fn many_names_are_split_at_each_definitions_limits() {
    let hosts = (0..650).map(|n| line(&format!("host-{n}.example")));
    let log = String::from_iter(hosts.chain(["wpad", "_sip._tcp.a.example"].map(line)));
    let sizes = |rules: &Value, path| {
        let rules = rules.as_array().unwrap().iter();
        Vec::from_iter(rules.map(|rule| rule.pointer(path).unwrap().as_array().unwrap().len()))
    };
    assert_eq!(
        sizes(&objects("-o policy", &log)[0]["spec"]["rules"], "/domainNames"),
        [500, 152, 1]
    );
    let parts = objects("-o clusternetworkpolicy", &log);
    let egress = parts.iter().map(|part| sizes(&part["spec"]["egress"], "/to/0/domainNames"));
    assert_eq!(Vec::from_iter(egress), [vec![25; 25], vec![25]]);
    assert_ne!(parts[0]["metadata"]["name"], parts[1]["metadata"]["name"]);
}

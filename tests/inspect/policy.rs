use crate::{check, corefile, refusal};

const POLICIES: &str = "--manifests crates/engine/tests/steps/policies.yaml";

/// Nothing listens at the upstream, so a name that is let through fails there.
fn with_policy() -> String {
    corefile("", "dns_policy;forward . 127.0.0.1:1")
}

#[test]
fn explain_names_the_policy_and_the_rule() {
    let table = "secret.test @ -n pay | NXDOMAIN | denied | Rule 2 of the ClusterDNSPolicy payments denies secret.test
        a.evil.test. @ --pod shop/web | NXDOMAIN | denied | Rule 1 of the ClusterDNSPolicy everyone
        leak @ -n pay | NXDOMAIN | alias denied | payments denies secret.test
        wep @ -n pay | NXDOMAIN | typo | web.pay
        api.bank.test. @ -n pay | SERVFAIL | upstream-failed allowed | Rule 1 of the ClusterDNSPolicy payments allows
        secret.test. @ --pod shop/trial | SERVFAIL | upstream-failed audited | trial would deny
        secret.test. @ | SERVFAIL | upstream-failed depends-on-client | Add -n";
    check(Some(&with_policy()), &table.replace('@', POLICIES));
}

#[test]
fn a_manifest_with_a_faulty_policy_is_refused() {
    let sound = "kind: ClusterDNSPolicy\nmetadata: {name: p}\nspec: {priority: 1, \
        subject: {namespaces: {matchLabels: {a: b}}}, rules: [{action: Deny, domainNames: [a.test]}]}";
    for (old, new, expected) in [
        ("matchLabels", "matchLabel", r#"`namespaces` has no field "matchLabel""#),
        ("{a: b}", "[a]", "`matchLabels` must be a map"),
        ("priority: 1", "priority: -1", "`priority` must be"),
        ("priority: 1", "priority: 1, mode: audit", "`mode` must be"),
        ("Deny", "Pass", "in rule 1, `action` must be"),
        ("a.test", "a.*.test", "`*` may only be"),
        ("domainNames", "hostnames", r#"no field "hostnames""#),
    ] {
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        std::fs::write(&file, sound.replace(old, new)).unwrap();
        let arguments = format!("explain a.test --manifests {}", file.path().display());
        let said = refusal(&arguments, Some(&with_policy()));
        assert!(said.contains("ClusterDNSPolicy p: ") && said.contains(expected), "{said}");
    }
}

use crate::{check, corefile, refusal, text};

const TENANTS: &str = "--manifests crates/engine/tests/steps/tenants.yaml";

#[test]
fn explain_says_what_isolation_hides_and_from_whom() {
    let table = "web.blue.$S. @ -n red | NXDOMAIN | hidden | hides it from pods in red
        web.blue.$S. @ --pod red/app | NXDOMAIN | hidden | same value of the label tenant
        web.red-db.$S. @ -n red | NOERROR | no-endpoints | web
        to-blue.red.$S. @ -n red | NXDOMAIN | dangling-alias hidden | hides it
        web.bleu.$S. @ -n red | NXDOMAIN | typo | But `isolate` hides that name
        web.blue.$S @ | NOERROR | no-endpoints isolated | Add -n";
    check(Some(&corefile("isolate by tenant", "")), &table.replace('@', TENANTS));
}

#[test]
fn explain_trusts_only_the_clients_that_the_server_trusts() {
    let table = "web.blue.$S. @ --pod red/old | NXDOMAIN | hidden | which several pods claim
        web.bleu.$S. @ --pod red/app | NXDOMAIN | typo | But `isolate` hides that name";
    check(Some(&corefile("isolate {;trust 10.245.0.0/16;}", "")), &table.replace('@', TENANTS));
}

#[test]
fn records_lists_everything_or_what_one_namespace_sees() {
    let corefile = corefile("isolate by tenant;pods verified", "");
    let list = |arguments: &str| text(&format!("records {TENANTS}{arguments}"), Some(&corefile));
    assert!(list("").contains("web.blue.svc"));
    let red = list(" --seen-from red") + &list(" in-addr.arpa --seen-from red");
    for name in ["web.red.svc", "web.red-db.svc", "web.default.svc", "10-245-0-1.red.pod"] {
        assert!(red.contains(name), "{name}\n{red}");
    }
    for name in ["one.set.blue", "_tcp.web.blue", "10.97.0.3", ".blue.pod", "127-0-0-1"] {
        assert!(!red.contains(name), "{name}\n{red}");
    }
}

#[test]
fn explain_and_records_know_views() {
    let corefile = corefile(
        "",
        "metadata;view reds {;expr metadata('kubernetes/client-namespace') == 'red';}",
    );
    let table = "web.blue.$S. @ -n red | NOERROR | no-endpoints view | The view reds takes
        web.blue.$S. @ --pod blue/app | REFUSED | no-view | From 10.245.0.2";
    check(Some(&corefile), &table.replace('@', TENANTS));
    assert!(refusal("records", Some(&corefile)).contains("views (reds)"));
    assert!(text(&format!("records {TENANTS} --view reds"), Some(&corefile)).contains("10.97.0.3"));
}

//! The chart's values, merged into a Corefile.

use std::fs;
use std::path::PathBuf;

use portolan_corefile::{flatten, load, load_if_changed, parse};
use tempfile::TempDir;

use crate::pitfalls::corefile;

struct Files {
    folder: TempDir,
    text: String,
}

impl Files {
    /// `directives` are as [`corefile`] takes them, and `values` are YAML.
    fn new(directives: &str, values: &str) -> Self {
        let text = corefile(directives.trim()) + "\nvalues values.yaml\n";
        let files = Self { folder: TempDir::new().unwrap(), text };
        fs::write(files.path("Corefile"), &files.text).unwrap();
        fs::write(files.path("values.yaml"), values.trim()).unwrap();
        files
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn printed(&self) -> String {
        flatten(&self.path("Corefile"), &self.text, 53).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Each as `FILE:LINE: MESSAGE`.
    fn problems(&self) -> Vec<String> {
        let problems = load(&self.path("Corefile"), 53).expect_err(&self.text).list;
        let folder = format!("{}/", self.folder.path().display());
        let all =
            problems.iter().map(|it| format!("{}:{}: {}", it.path.display(), it.line, it.message));
        all.map(|problem| problem.replace(&folder, "")).collect()
    }
}

fn rows(table: &str) -> Vec<[&str; 3]> {
    let cells = Vec::from_iter(table.lines().map(str::trim).filter(|line| !line.is_empty()));
    cells.chunks(3).map(|row| row.try_into().unwrap()).collect()
}

/// Each case has the Corefile, the values, and the Corefile that must result.
const MERGED: &str = r#"
    K { / pods insecure / ttl 30 / } / F { / force_tcp / } / cache 30 { / success 9984 30 / denial 9984 5 / }
    {pods: verified, ttl: 0, upstreams: [192.0.2.9], cacheSeconds: 60, keepFresh: false}
    K { / pods verified / ttl 0 / } / forward . 192.0.2.9 { / force_tcp / } / cache 60 { / success 9984 60 / denial 9984 5 / keep_fresh off / }

    K { / ttl 30 / } / health { / lameduck 5s / }
    {cacheSeconds: 10, lameduckSeconds: 10}
    K { / ttl 10 / } / health { / lameduck 10s / } / cache 10

    health { / lameduck 20s / } / K / autopath @kubernetes / ratelimit 5
    {lameduckSeconds: 10, autopath: true, rateLimit: {qps: 5}, clusterDomain: Cluster.local.}
    health { / lameduck 20s / } / K / autopath @kubernetes / ratelimit 5

    K / F
    {stubDomains: {a.test: [192.0.2.2], b.a.test: [192.0.2.3]}, gateway: {zones: [a.test], fallthrough: true}}
    ! . { / K / forward a.test 192.0.2.2 / F / k8s_gateway a.test { / fallthrough / ttl 5 / } / } / b.a.test:53 { / forward b.a.test 192.0.2.3 / }

    ! . { / K / F / } / a.test { / F { / force_tcp / } / }
    {stubDomains: {A.test.: ["192.0.2.1:53", 192.0.2.2]}, zoneFiles: {a.test: db}, rateLimit: {qps: 9}}
    ! . { / K / F / ratelimit 9 / } / a.test { / forward . 192.0.2.1:53 192.0.2.2 { / force_tcp / } / file db a.test { / fallthrough a.test / } / ratelimit 9 / }

    acl { / block net 10.0.0.0/8 / } / health / K / F
    {stubDomains: {vms.cluster.local: [192.0.2.2], 10.in-addr.arpa: [192.0.2.2]}}
    ! . { / acl { / block net 10.0.0.0/8 / } / health / K / F / } / 10.in-addr.arpa:53 { / acl { / block net 10.0.0.0/8 / } / kubernetes cluster.local 10.in-addr.arpa { / fallthrough 10.in-addr.arpa / } / forward 10.in-addr.arpa 192.0.2.2 / } / vms.cluster.local:53 { / acl { / block net 10.0.0.0/8 / } / forward vms.cluster.local 192.0.2.2 / }

    ! . { / K / F / } / a.test { / F / } / .:5353 { / K / }
    {rewrites: {b.a.test: c.d.svc.cluster.local}, isolate: {by: team}, queryLog: true}
    ! . { / K { / isolate by team / } / F / log / } / a.test { / F / kubernetes cluster.local { / isolate by team / } / rewrite name exact b.a.test c.d.svc.cluster.local / log / } / .:5353 { / K { / isolate by team / } / }

    rewrite name suffix .a.test .b.test answer auto / K
    {rewrites: {b.a.test: c.d.svc.cluster.local, "*.c.test": c.d.svc.cluster.local}}
    rewrite name exact b.a.test c.d.svc.cluster.local / rewrite name suffix .a.test .b.test answer auto / rewrite name regex ^[^.]+[.]c[.]test[.]$ c.d.svc.cluster.local answer auto / K

    ! cluster.local { / kubernetes / } / . { / F / }
    {multicluster: true}
    ! cluster.local { / kubernetes cluster.local clusterset.local { / multicluster clusterset.local / } / } / . { / F / kubernetes cluster.local clusterset.local { / multicluster clusterset.local / } / }

    ! . { / K / } / b.local { / kubernetes { / kubeconfig other / } / }
    {ttl: 9}
    ! . { / K { / ttl 9 / } / } / b.local { / kubernetes { / kubeconfig other / } / }

    K / k8s_gateway a.test { / resources HTTPRoute / }
    {gateway: {zones: [a.test], resources: [HTTPRoute], fallthrough: true}}
    K / k8s_gateway a.test { / resources HTTPRoute / }

    log . { / class error / } / K
    {queryLog: true, logFormat: json}
    log . json / K / metadata

    acl { / allow net 10.0.0.0/8 / block / } / K / F
    {noOutsideAAAA: true}
    acl cluster.local { / allow net 10.0.0.0/8 / block / } / acl cluster.local { / allow / } / acl { / filter type AAAA / } / acl { / allow net 10.0.0.0/8 / block / } / K / F

    K / F
    {noOutsideAAAA: true, stubDomains: {vms.cluster.local: [192.0.2.2]}}
    ! . { / K / F / acl cluster.local { / allow / } / acl { / filter type AAAA / } / } / vms.cluster.local:53 { / forward vms.cluster.local 192.0.2.2 / }

    F { / next NXDOMAIN / }
    {extraDirectives: forward . 192.0.2.2}
    F { / next NXDOMAIN / } / forward . 192.0.2.2

    ! (own) { / errors / } / . { / K / F / }
    {extraDirectives: "import own\nforward a.test 192.0.2.2", extraBlocks: "b.test {\nwhoami\n}\n. {\nview v {\nexpr true\n}\n}"}
    ! . { / view v { / expr true / } / } / . { / K / forward a.test 192.0.2.2 / F / errors / } / b.test { / whoami / }
"#;

#[test]
fn values_add_to_a_corefile_with_no_notice() {
    for [directives, values, expected] in rows(MERGED) {
        let files = Files::new(directives, values);
        let printed = files.printed();
        let words =
            printed.lines().flat_map(|line| line.split('#').next()).flat_map(str::split_whitespace);
        let expected = corefile(expected);
        assert!(words.eq(expected.split_whitespace()), "{values} gives\n{printed}");
        let loaded = load(&files.path("Corefile"), 53).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(loaded.notices, [""; 0], "{values}");
        assert_eq!(parse(&printed, 53).unwrap().config, loaded.config, "{values}");
    }
}

/// Each case has the Corefile, the values, and the start of the one problem.
const REFUSED: &str = r#"
    ! . { / K / } / a.test { / F / }
    {stubDomains: {a.test: [192.0.2.2]}}
    Corefile:5: this `forward` conflicts with the value `stubDomains`, which sends a.test to 192.0.2.2

    K / file db a.test
    {stubDomains: {a.test: [192.0.2.2]}}
    Corefile:3: this `file` conflicts with the value `stubDomains`

    K
    {stubDomains: {a.test: [192.0.2.2]}, gateway: {zones: [a.test]}}
    values.yaml#gateway:1: the `k8s_gateway` of the value `gateway` conflicts with the value `stubDomains`

    file db a.test { / fallthrough / }
    {zoneFiles: {a.test: other}}
    Corefile:2: this `file` conflicts with the value `zoneFiles`

    K / rewrite stop name a.test b.test
    {rewrites: {a.test: c.d.svc.cluster.local}}
    Corefile:3: this `rewrite` conflicts with the value `rewrites`

    hosts { / 192.0.2.1 a.test / }
    {hosts: {a.test: [192.0.2.2]}}
    Corefile:3: this `192.0.2.1` conflicts with the value `hosts`

    ratelimit 5
    {rateLimit: {qps: 6}}
    Corefile:2: this `ratelimit` conflicts with the value `rateLimit`

    K { / isolate by a / }
    {isolate: {by: b}}
    Corefile:3: this `isolate` conflicts with the value `isolate`

    K / k8s_gateway a.test
    {gateway: {zones: [a.test], inCluster: true}}
    Corefile:3: this `k8s_gateway` conflicts with the value `gateway`

    K
    {clusterDomain: k8s.test}
    Corefile:2: this `kubernetes` conflicts with the value `clusterDomain`, which is k8s.test

    forward . tls://192.0.2.1 { / tls_servername a.test / }
    {upstreams: [192.0.2.2]}
    Corefile:3: this `tls_servername` conflicts with the value `upstreams`

    bufsize 1232
    {extraDirectives: bufsize 1400}
    Corefile:2: this `bufsize` conflicts with the value `extraDirectives`

    F
    {extraDirectives: forward . 192.0.2.2}
    Corefile:2: this `forward` conflicts with the value `extraDirectives`, whose `forward .` would get no query

    K
    {hosts: {A.test: [192.0.2.1], a.test.: [192.0.2.2]}}
    Corefile:4: cannot read the values in `values.yaml`: `hosts` has both "A.test" and "a.test."

    F
    {extraBlocks: "\n. {\n}"}
    values.yaml#extraBlocks:2: the zone . on port 53 is already served at Corefile:1

    F
    {extraDirectives: "errors\nkubernets"}
    values.yaml#extraDirectives:2:

    K
    {extraDirectives: hosts}
    values.yaml#extraDirectives:1: this `hosts` takes the cluster's names

    K / F / cache 30s
    {autopath: true, hosts: {a.test: [192.0.2.2]}}
    Corefile:4:

    F
    {autopath: true}
    Corefile:4: the value `autopath` needs a `kubernetes` directive

    K
    {rewrites: {a.test: web.shop}}
    Corefile:4: the value `rewrites` has web.shop, which is not a full name

    K
    {autopth: true}
    Corefile:4: cannot read the values in `values.yaml`: unknown field `autopth`
"#;

#[test]
fn a_conflict_names_both_sides_and_a_fault_its_own_line() {
    for [directives, values, expected] in rows(REFUSED) {
        let problems = Files::new(directives, values).problems();
        assert!(
            matches!(&problems[..], [one] if one.starts_with(expected)),
            "{values}: {problems:?}"
        );
    }
}

#[test]
fn the_printed_lines_name_their_values() {
    let printed =
        Files::new("K { / ttl 30 / }", "{ttl: 1, hosts: {a.test: [192.0.2.1]}}").printed();
    let marked = Vec::from_iter(printed.lines().map(str::trim).filter(|line| line.contains('#')));
    assert_eq!(marked, ["ttl 1  # ttl", "hosts /dev/null . {  # hosts"]);
}

#[test]
fn a_reload_follows_both_files_however_they_are_saved() {
    let files = Files::new("K", "");
    let reload = |digest: &str| load_if_changed(&files.path("Corefile"), 53, digest).unwrap();
    let first = reload("").unwrap();
    assert!(reload(&first.digest).is_none());

    fs::write(files.path("values.yaml"), "\u{feff}---\r\nttl: 7\r\nautopath: true\r\n").unwrap();
    let second = reload(&first.digest).unwrap();
    assert_eq!(second.config.blocks[0].kubernetes.as_ref().unwrap().ttl, 7);

    // This is the line twice, as when a pod's Corefile is given to the chart again.
    fs::write(files.path("Corefile"), files.text.clone() + "values values.yaml").unwrap();
    assert_eq!(reload(&second.digest).unwrap().config, second.config);
}

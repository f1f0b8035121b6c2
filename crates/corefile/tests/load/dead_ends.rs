//! A Corefile whose `kubernetes` can never answer is refused, and no other.

use crate::pitfalls::corefile;
use crate::{loaded, problems};

#[test]
fn one_that_fails_every_cluster_name_is_refused_at_the_line_that_does_it() {
    let table = "
        hosts / K / F                                           => 2: this `hosts`
        K / hosts { / 192.0.2.1 a.test / } / F                  => 3: this `hosts`
        hosts { / fallthrough a.test in-addr.arpa / } / K       => add `fallthrough`
        hosts { / 192.0.2.1 db.shop.svc.cluster.local / } / K   => 2: this `hosts`
        hosts { / fallthrough / } / hosts own cluster.local / K => 5: this `hosts`
        hosts own cluster.local / K / F                         => the `kubernetes` at Corefile:3
        rewrite name a.test b.test / hosts / K                  => 3: this `hosts`
        hosts / hosts own a.test { / fallthrough a.test / } / K => 2: this `hosts`
        ! . { / hosts / K / } / a.test { / F / }                => 2: this `hosts`
        ! . { / F / } / cluster.local { / hosts / kubernetes / } => 5: this `hosts`
        ! . { / hosts / K / } / a.test { / rewrite name a.test b.c.svc.cluster.local / K / } => 2: this `hosts`
        ! . { / K / F / } / local { / hosts { / fallthrough / } / } => 6: this `hosts`
        ! . { / K / F / } / local { / hosts / F / }             => does not hold the cluster's
        K / template ANY ANY { / rcode NXDOMAIN / }             => 3: this `template`
        K / template IN ANY { / match ^a[.]test / rcode REFUSED / } => 3: this `template`";
    for (directives, expected) in table.lines().filter_map(|row| row.split_once("=>")) {
        let problems = problems(&corefile(directives.trim()));
        assert!(
            matches!(&problems[..], [one] if one.contains(expected.trim()) && one.contains("never answer")),
            "{directives}: {problems:?}"
        );
    }
}

#[test]
fn one_that_may_work_for_some_name_or_client_loads() {
    let table = r#"hosts / F
        hosts { / fallthrough / } / K
        hosts { / fallthrough svc.cluster.local / } / K
        hosts own a.test / K
        hosts / hosts own { / fallthrough / } / K
        hosts / hosts own svc.cluster.local { / fallthrough / } / K
        hosts { / 10.96.0.1 Kubernetes.default.svc.cluster.local / } / K
        rewrite name suffix .svc.cluster.local .a.test answer auto / hosts own / K
        hosts own cluster.local / kubernetes cluster.local other.local
        hosts own cluster.local / K / k8s_external a.test
        hosts own cluster.local / K / rewrite name suffix .cluster.local .a.test answer auto / F
        hosts / K / transfer { / to * / }
        ! . { / hosts / K / } / cluster.local { / kubernetes / }
        ! . { / hosts / K / } / cluster.local { / F / }
        ! . { / F / } / .:5353 { / hosts / K / }
        ! . { / view a { / expr true / } / hosts / K / } / . { / K / }
        ! . { / F / } / cluster.local { / view a { / expr true / } / hosts / kubernetes / }
        ! . { / K / } / local { / hosts { / fallthrough / } / F / }
        ! . { / K / } / local { / hosts / } / cluster.local { / F / }
        ! . .:54 { / K / } / local { / hosts / }
        ! in-addr.arpa { / hosts / K / }
        K / template ANY AAAA { / rcode NXDOMAIN / }
        K / template IN A { / match ^a[.]test / }
        K / template CH ANY
        K / template ANY ANY { / match ^a[.]test / fallthrough / }
        K / template ANY ANY a.test { / rcode NXDOMAIN / }
        K / template ANY ANY { / answer "{{.Name}} 60 IN CNAME a.test." / }
        acl a.test { / allow / } / acl { / block / } / K / F"#;
    for directives in table.lines() {
        loaded(&corefile(directives.trim()));
    }
}

#[test]
fn a_hosts_file_may_serve_the_cluster_in_its_place() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display();
    for text in [
        corefile(&format!("hosts {path} cluster.local / K / F")),
        corefile(&format!("! . {{ / K / F / }} / local {{ / hosts {path} / }}")),
    ] {
        let entry = "10.96.0.1 api kubernetes.default.svc.CLUSTER.local.\r\n";
        std::fs::write(&file, format!("192.0.2.1 node-1 # {entry}")).unwrap();
        assert!(problems(&text)[0].contains("never answer"), "{text}");
        std::fs::write(&file, entry).unwrap();
        loaded(&text);
    }
}

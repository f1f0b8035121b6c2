use tempfile::NamedTempFile;

use crate::support::Server;

fn with_resolv_conf(text: &str, directives: &str) -> Server {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Server::with(&format!("autopath {}\n{directives}", file.path().display()))
}

#[test]
fn a_pods_own_search_path_is_walked() {
    Server::with("autopath @kubernetes\nkubernetes cluster.local {\npods verified\n}").expect(
        "web.apps.<svc> A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7
        db.data.apps.<svc> A => NOERROR aa; db.data.apps.<svc> 5 IN CNAME db.data.<svc>; db.data.<svc> 5 IN A 10.96.0.8
        db.data.svc.apps.<svc> A => NOERROR aa; db.data.svc.apps.<svc> 5 IN CNAME db.data.<svc>; db.data.<svc> 5 IN A 10.96.0.8
        db.data.apps.<svc> AAAA => NOERROR aa;; cluster.local. ...
        alias.apps.<svc> A => NOERROR aa; alias.apps.<svc> 5 IN CNAME db.data.<svc>; db.data.<svc> 5 IN A 10.96.0.8
        apps.<svc> A => NOERROR aa;; cluster.local. ...
        db.data.apps.<svc> A from 10.244.0.6 => NXDOMAIN aa...
        web.apps.data.<svc> A => NXDOMAIN aa...",
    );
}

#[test]
fn a_files_search_path_ends_in_the_bare_name() {
    let text =
        "\u{feff}search old.test\r\nsearch\tapps.svc.cluster.local  corp.test. # caf\u{e9}\r\n";
    let long = ["x".repeat(57).as_str(); 4].join(".");
    with_resolv_conf(
        text,
        "kubernetes cluster.local
        hosts /dev/null corp.test example x {
            192.0.2.1 www.example
            192.0.2.2 wiki.corp.test
        }
        template ANY ANY missing {
            rcode NXDOMAIN
        }",
    )
    .expect(&format!(
        "wiki.apps.<svc> A => NOERROR aa; wiki.apps.<svc> 3600 IN CNAME wiki.corp.test.; wiki.corp.test. 3600 IN A 192.0.2.2
        WWW.example.apps.<svc> A => NOERROR aa; WWW.example.apps.<svc> 3600 IN CNAME WWW.example.; WWW.example. 3600 IN A 192.0.2.1
        a.missing.apps.<svc> A => NXDOMAIN aa;; cluster.local. 5 IN SOA ...
        wiki.old.test A => SERVFAIL ede=20
        {}.x.apps.<svc> A => NXDOMAIN aa...",
        &long[4..]
    ));
}

#[test]
fn a_missing_file_stops_the_start() {
    let error = Server::load(".\nautopath /no/such/resolv.conf").err().unwrap();
    assert!(format!("{error:#}").contains("search list from /no/such/resolv.conf"));
}

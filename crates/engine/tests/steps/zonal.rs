use std::sync::Arc;

use crate::support::{Server, store};

fn server(directives: &str) -> Server {
    Server::over(Arc::new(store("zonal.yaml").reader()), &format!(". {{\n{directives}\n}}"))
        .unwrap()
}

#[test]
fn a_zone_pins_or_prefers_its_ready_endpoints() {
    server("kubernetes cluster.local {\nzonal\n}").expect(
        "eu-1a.pin._zone.db.apps.<svc> A => NOERROR aa; eu-1a.pin._zone.db.apps.<svc> 5 IN A 10.244.1.1
        EU-1A.Prefer._ZONE.db.apps.<svc> AAAA => NOERROR aa; EU-1A.Prefer._ZONE.db.apps.<svc> 5 IN AAAA fd00::1
        rack.two.example.pin._zone.db.apps.<svc> A => NOERROR aa; rack.two.example.pin._zone.db.apps.<svc> 5 IN A 10.244.2.1
        eu-1a.pin._zone.db.apps.<svc> SRV => NOERROR aa; eu-1a.pin._zone.db.apps.<svc> 5 IN SRV 0 100 5432 db-0.db.apps.<svc>;;; db-0.db.apps.<svc> 5 IN A 10.244.1.1;;; db-0.db.apps.<svc> 5 IN AAAA fd00::1
        eu-1c.prefer._zone.db.apps.<svc> A => NOERROR aa; eu-1c.prefer._zone.db.apps.<svc> 5 IN A 10.244.1.1; eu-1c.prefer._zone.db.apps.<svc> 5 IN A 10.244.2.1; eu-1c.prefer._zone.db.apps.<svc> 5 IN A 10.244.4.1
        eu-1c.pin._zone.db.apps.<svc> A => NOERROR aa;; cluster.local. 5 IN SOA...
        two.example.pin._zone.db.apps.<svc> A => NOERROR aa;; cluster.local. 5 IN SOA...
        eu-1a.pin._zone.db.apps.<svc> TXT => NOERROR aa;; cluster.local. 5 IN SOA...
        prefer._zone.db.apps.<svc> A => NOERROR aa;; cluster.local. 5 IN SOA...
        _zone.db.apps.<svc> A => NOERROR aa;; cluster.local. 5 IN SOA...
        eu-1a.near._zone.db.apps.<svc> A => NXDOMAIN...
        eu-1a.pin._zone.web.apps.<svc> A => NXDOMAIN...
        eu-1a.pin._zone.none.apps.<svc> A => NXDOMAIN...",
    );
}

#[test]
fn the_names_need_the_option_and_obey_filters() {
    for options in ["", "zonal\nnamespaces other", "zonal\nisolate"] {
        server(&format!("kubernetes cluster.local {{\n{options}\n}}"))
            .expect("eu-1a.pin._zone.db.apps.<svc> A => NXDOMAIN...");
    }
}

#[test]
fn metadata_has_the_zone() {
    let template =
        r#"answer "a. 5 TXT {{ .Meta `kubernetes/zone` }} {{ .Meta `kubernetes/service` }}""#;
    server(&format!(
        "metadata\ntemplate IN TXT {{\n{template}\n}}\nkubernetes cluster.local {{\nzonal\n}}"
    ))
    .expect(r#"a.b.pin._zone.db.apps.<svc> TXT => NOERROR aa; a. 5 IN TXT "a.b" "db""#);
}

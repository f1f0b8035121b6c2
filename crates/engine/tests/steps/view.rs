use crate::support::Server;

#[test]
fn the_first_block_whose_view_passes_takes_the_query() {
    Server::load(include_str!("views.Corefile")).unwrap().expect(
        r#"a.in.test TXT from 127.0.1.9 => NOERROR aa; a.in.test. 1 IN TXT "network"
        a.in.test NS from 127.0.1.9 => NOERROR aa; a.in.test. 1 IN TXT "names"
        AA.in.test TXT from 127.0.0.1 => NOERROR aa; AA.in.test. 1 IN TXT "names"
        b.in.test TXT from 127.0.0.2 => NOERROR aa; b.in.test. 1 IN TXT "names"
        b.in.test TXT from 127.0.0.1 => NOERROR aa; b.in.test. 1 IN TXT "parent"
        x.c.in.test TXT from 127.0.0.1 => NOERROR aa; x.c.in.test. 1 IN TXT "names"
        facts.in.test TXT from 127.0.0.1 => NOERROR aa; facts.in.test. 1 IN TXT "facts"
        with.only.example TXT from 127.0.0.1 => NOERROR aa; with.only.example. 1 IN TXT "labelled"
        only.example TXT from 127.0.0.1 => REFUSED..."#,
    );
}

#[test]
fn a_view_cannot_follow_a_block_that_takes_everything() {
    let error = Server::load("a {\nany\n}\na {\nview late\n}").err().unwrap().to_string();
    assert!(error.contains("put a view's block ahead"), "{error}");
}

#[test]
fn a_pods_labels_choose_its_view_for_aliases_too() {
    Server::of_tenants(
        "svc.cluster.local {
            metadata
            view front {
                expr metadata('kubernetes/client-label/tier') == 'Front' && metadata('kubernetes/namespace') == 'blue'
            }
            hosts /dev/null {
                192.0.2.1 web.blue.svc.cluster.local
            }
            kubernetes cluster.local
        }
        cluster.local {
            kubernetes
        }",
    )
    .expect(
        "web.blue.<svc> A from 10.245.0.1 => NOERROR aa; web.blue.<svc> 3600 IN A 192.0.2.1
        web.blue.<svc> A from 10.245.0.2 => NOERROR aa; web.blue.<svc> 5 IN A 10.97.0.3
        to-blue.red.<svc> A from 10.245.0.1 => NOERROR aa; to-blue.red.<svc> 5 IN CNAME web.blue.<svc>; web.blue.<svc> 3600 IN A 192.0.2.1",
    );
}

#[test]
fn templates_read_the_labels_of_the_name_and_the_pod() {
    let labels = "client-namespace client-pod-name client-label/tier kind namespace service endpoint protocol port-name parse-error";
    let fields = labels.split(' ').map(|label| format!("{{{{ .Meta `kubernetes/{label}` }}}}"));
    let text = Vec::from_iter(fields).join(",");
    Server::of_tenants(&format!(". {{\nmetadata\nkubernetes cluster.local\ntemplate IN TXT {{\nanswer \"a. 1 TXT {text}\"\n}}\n}}")).expect(
        r#"_HTTP._tcp.web.blue.<svc> TXT from 10.245.0.1 => NOERROR aa; a. 1 IN TXT "red,app,Front,svc,blue,web,,tcp,http,"
        one.set.blue.<svc> TXT from 10.245.0.2 => NOERROR aa; a. 1 IN TXT "blue,app,,svc,blue,set,one,,,"
        1-2-3-4.red.pod.cluster.local TXT from 10.245.0.3 => NOERROR aa; a. 1 IN TXT ",,,pod,red,1-2-3-4,,,,"
        <svc> TXT from 10.245.0.4 => NOERROR aa; a. 0 IN TXT ",,,,,,,,,"
        a.b.c.d.e.<svc> TXT from 192.0.2.1 => NOERROR aa; a. 1 IN TXT ",,,,,,,,,invalid query name"
        example.org TXT from 10.245.0.2 => NOERROR aa; a. 1 IN TXT "blue,app,,,,,,,,""#,
    );
}

#[test]
fn a_template_reads_the_labels_of_the_target_of_an_alias() {
    Server::of_tenants(
        r#". {
            metadata
            kubernetes cluster.local
            template IN A example.org {
                answer "{{ .Name }} 1 CNAME web.blue.svc.cluster.local."
            }
            template IN A cluster.local {
                expr metadata('kubernetes/service') == 'web'
                answer "{{ .Name }} 1 A 192.0.2.1"
                fallthrough
            }
        }"#,
    )
    .expect(
        "example.org A from 10.245.0.1 => NOERROR aa; example.org. 1 IN CNAME web.blue.<svc>; web.blue.<svc> 1 IN A 192.0.2.1",
    );
}

use std::time::Instant;

use portolan_engine::{Batch, Worker};

use crate::support::{POD, Server, client, query};

#[test]
fn a_cluster_query_passes_every_step_with_no_allocation() {
    let server = Server::with(
        r#"dns64
        any
        local
        minimal
        nsid
        header {
            response set ra
        }
        rewrite continue edns0 subnet set 24 56
        rewrite continue cname a.test b.test
        rewrite continue class CH IN
        hosts /dev/null {
            192.0.2.2 node-2
        }
        chaos
        loadbalance
        rewrite name login.test web.apps.svc.cluster.local
        rewrite name suffix .old.local .cluster.local answer auto
        rewrite name regex (.*)\.example\.com\.$ {1}.apps.svc.cluster.local
        rewrite type MX A
        autopath @kubernetes
        acl {
            block net 192.0.2.0/24
        }
        cache 30
        template ANY ANY internal.test {
            rcode NXDOMAIN
        }
        template IN A {
            match ^ip-(?P<n>[0-9]+)\.
            answer "{{ .Name }} A 192.0.2.{{ .Group.n }}"
            fallthrough
        }
        hosts /dev/null {
            192.0.2.1 node-1 *.nodes.test
            fallthrough
        }
        k8s_external out.test
        kubernetes cluster.local in-addr.arpa {
            pods verified
        }"#,
    );
    server.expect(
        "db.data.<svc> A => NOERROR aa; db.data.<svc> 5 IN A 10.96.0.8
        db.data.<svc> AAAA => NOERROR aa;; cluster.local. ...
        example.org.<svc> A => NXDOMAIN aa...
        8.0.96.10.in-addr.arpa PTR => NOERROR aa; 8.0.96.10.in-addr.arpa. 5 IN PTR db.data.<svc>",
    );
    let queries = [
        "db.data.svc.cluster.local A",
        "db.data.svc.cluster.local AAAA",
        "example.org.svc.cluster.local A",
        "db.data.apps.svc.cluster.local AAAA",
        "8.0.96.10.in-addr.arpa PTR",
    ]
    .map(query);
    let (mut worker, mut out, client) = (Worker::default(), Vec::new(), client(POD));
    let mut round = || {
        let measured = allocation_counter::measure(|| {
            let mut batch = Batch::new(&server.pipeline, &mut worker, Instant::now());
            for query in &queries {
                out.clear();
                assert!(batch.handle(query, &client, &mut out).is_none() && !out.is_empty());
            }
        });
        measured.count_total
    };
    assert!(round() > 0, "the first round grows the buffers, which shows that counting works");
    assert_eq!(round(), 0);
}

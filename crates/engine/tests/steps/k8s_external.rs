use crate::support::Server;

#[test]
fn external_addresses_get_names() {
    Server::with(
        "kubernetes cluster.local
        k8s_external out.test in-addr.arpa {
            ttl 30
            apex names
        }
        hosts /dev/null example.org {
            198.51.100.1 lb.example.org
        }",
    )
    .expect(
        "web.apps.out.test A => NOERROR aa; web.apps.out.test. 30 IN A 203.0.113.7
        web.apps.out.test AAAA => NOERROR aa;; out.test. 30 IN SOA ns1.names.out.test. ...
        7.113.0.203.in-addr.arpa PTR => NOERROR aa; 7.113.0.203.in-addr.arpa. 30 IN PTR web.apps.out.test.
        hosted.apps.out.test A => NOERROR aa; hosted.apps.out.test. 30 IN CNAME lb.example.org.; lb.example.org. 3600 IN A 198.51.100.1
        db.data.out.test A => NXDOMAIN aa;; out.test. 30 IN SOA ...
        db.data.<svc> A => NOERROR aa; db.data.<svc> 5 IN A 10.96.0.8",
    );
}

#[test]
fn only_missing_names_fall_through() {
    Server::with(
        "kubernetes cluster.local in-addr.arpa
        k8s_external out.test in-addr.arpa {
            fallthrough in-addr.arpa
        }",
    )
    .expect(
        "8.0.96.10.in-addr.arpa PTR => NOERROR aa; 8.0.96.10.in-addr.arpa. 5 IN PTR db.data.<svc>
        7.113.0.203.in-addr.arpa PTR => NOERROR aa; 7.113.0.203.in-addr.arpa. 5 IN PTR web.apps.out.test.
        none.apps.out.test A => NXDOMAIN aa;; out.test. ...",
    );
}

#[test]
fn headless_services_get_names_only_on_request() {
    Server::with("kubernetes cluster.local\nk8s_external out.test").expect(
        "queue.data.out.test A => NXDOMAIN aa;; out.test. ...
        queue-0.queue.data.out.test A => NXDOMAIN aa;; out.test. ...",
    );
    Server::with("kubernetes cluster.local\nk8s_external out.test {\nheadless\n}").expect(
        "queue.data.out.test A => NOERROR aa; queue.data.out.test. 5 IN A 10.244.3.1
        queue-0.queue.data.out.test A => NOERROR aa; queue-0.queue.data.out.test. 5 IN A 10.244.3.1
        queue-1.queue.data.out.test A => NXDOMAIN aa;; out.test. ...
        db.data.out.test A => NXDOMAIN aa;; out.test. ...",
    );
}

//! Which upstream a name reaches, and what the client is told of it.

use portolan_wire::{Rcode, Type};

use crate::support::*;

#[test]
fn a_referral_keeps_the_upstreams_ra() {
    let upstream = Upstream::start();
    let server = Server::with_flags(&["--upstream", &upstream.address]);
    let ra = |name| server.ask(name, Type::A).answer.recursion_available;
    assert_eq!(["referral.example.org", "www.example.org", "web"].map(ra), [false, true, true]);
}

#[test]
fn explain_names_the_upstream_that_answered_and_its_time() {
    let (silent, upstream) = (std::net::UdpSocket::bind("127.0.0.1:0").unwrap(), Upstream::start());
    let to = format!("{} {}", silent.local_addr().unwrap(), upstream.address);
    let folder = tempfile::tempdir().unwrap();
    let corefile = folder.path().join("Corefile");
    std::fs::write(&corefile, format!(". {{\nforward . {to} {{\nprefer_udp\n}}\n}}")).unwrap();
    let (_, out, errors) =
        portolan(&["explain", "slow.example.org.", "-conf", corefile.to_str().unwrap()]);
    let out = out.split_whitespace().collect::<Vec<_>>().join(" ");
    let said = format!("the upstream {} says NOERROR in ", upstream.address);
    let took = out.split_once(&said).unwrap_or_else(|| panic!("{out}{errors}")).1;
    let (number, unit) = took.split_once(' ').unwrap();
    assert!(unit.starts_with('s') || number.parse::<u32>().unwrap() >= 700, "{took}");
}

#[test]
fn a_new_stub_domain_ends_just_its_own_cached_answers() {
    let (public, corporate) = (Upstream::start(), Upstream::start());
    let server = Server::with_directives(&format!("cache\n{}", public.forward()));
    let ask = || ["db.corp.test", "www.example.org"].map(|name| server.ask(name, Type::A));
    ask();
    let before = public.times_asked("www.example.org.");
    server.reload(&format!("cache\nforward corp.test {}\n{}", corporate.address, public.forward()));
    ask();
    assert!(corporate.times_asked("db.corp.test.") > 0);
    assert_eq!(public.times_asked("www.example.org."), before);
}

#[test]
fn an_upstream_may_be_named_by_a_service_of_this_cluster() {
    let upstream = Upstream::start();
    let port = upstream.address.rsplit_once(':').unwrap().1;
    for service in ["dns", "to-dns"] {
        let server = Server::with_directives(&format!(
            "forward . {service}.default.svc.cluster.local:{port}"
        ));
        assert_eq!(server.ask("www.example.org", Type::A).summary(), "NOERROR 192.0.2.1");

        let other = "{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {clusterIP: 127.0.0.1}}";
        std::fs::write(server.path("cluster.yaml"), other).unwrap();
        server.await_log("the cluster has no address for it", 1);
        assert_eq!(server.ask("www.example.org", Type::A).answer.rcode, Rcode::SERVFAIL);
    }
}

#[test]
fn each_autopath_candidate_goes_where_the_client_would_have_sent_it() {
    let (public, corporate) = (Upstream::start(), Upstream::start());
    let search = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&search, "search default.svc.cluster.local svc.cluster.local").unwrap();
    let server = Server::with_corefile(&format!(
        "cluster.local {{\nbind 127.0.0.1\nautopath {}\nkubernetes\n}}
        corp.test {{\nbind 127.0.0.1\n{}\n}}
        . {{\nbind 127.0.0.1\nrewrite name exact old.example.org new.example.org\n{}\n}}",
        search.path().display(),
        corporate.forward(),
        public.forward(),
    ));
    let ask = |name| server.ask(&format!("{name}.default.svc.cluster.local"), Type::A).summary();
    assert_eq!(ask("db.corp.test"), "NOERROR db.corp.test. 192.0.2.1");
    assert_eq!(ask("old.example.org"), "NOERROR old.example.org. 192.0.2.1");
    assert_eq!(ask("broken.example.org"), "NXDOMAIN", "the client searches on");
    assert_eq!(ask("to-nothing"), "NOERROR to-nothing. 192.0.2.1");
    assert_eq!([public.times_asked("corp.test."), public.times_asked("old.example.org.")], [0, 0]);
    assert!(
        corporate.times_asked("db.corp.test.") > 0 && public.times_asked("new.example.org.") > 0
    );
    assert!(
        public.times_asked("to-nothing.") == public.times_asked("nothing."),
        "an alias's target is not searched for"
    );
}

#[test]
fn a_query_whose_connection_is_reset_is_still_logged() {
    let upstream = Upstream::start();
    let server = Server::with_directives(&format!("log\n{}", upstream.forward()));
    let mut connection = server.connect();
    connection.send(&query(1, "slow.example.org", Type::A, None));
    until("the upstream's query", || (upstream.times_asked("example.org.") > 0).then_some(()));
    socket2::SockRef::from(&connection.0).set_linger(Some(Default::default())).unwrap();
    drop(connection);
    server.await_log("A IN slow.example.org. tcp", 1);
}

#[test]
fn cancel_lets_the_attempt_under_way_finish_and_starts_no_other() {
    let upstream = Upstream::start();
    let forward = |timeout| {
        format!("forward . {} {{\nread_timeout {timeout}\nmax_fails 0\n}}", upstream.address)
    };
    let server = Server::with_directives(&format!("cancel 1ms\n{}", forward("4s")));
    assert_eq!(server.ask("slow.example.org", Type::A).summary(), "NOERROR 192.0.2.1");
    server.reload(&format!("cancel 1ms\n{}", forward("300ms")));
    assert_eq!(server.ask("silent.example.org", Type::A).summary(), "SERVFAIL");
    assert!(upstream.times_asked("silent.example.org.") <= 1);
}

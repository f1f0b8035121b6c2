use std::time::Duration;

use portolan_corefile::config::*;
use portolan_wire::{NameBuf, Rcode};

use crate::{block, in_block, loaded, zones};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn bare_directives_take_their_defaults_and_the_blocks_zones() {
    let hosts = block("hosts").hosts.remove(0);
    let block = block("kubernetes / cache / health / ready / prometheus / reload / log / bufsize");
    assert_eq!(block.kubernetes, Some(Kubernetes::new(zones("example.org"))));
    assert_eq!(block.cache, Some(Cache { zones: zones("example.org"), ..Cache::default() }));
    assert_eq!(block.health.unwrap().address.to_string(), ":8080");
    assert_eq!(block.ready.unwrap().address.to_string(), ":8181");
    assert_eq!(block.prometheus.unwrap().address.to_string(), "localhost:9153");
    assert_eq!(block.reload, Some(Reload { interval: seconds(30), jitter: seconds(15) }));
    assert_eq!((block.log, block.bufsize), (vec![Log::default()], Some(1232)));
    assert_eq!(
        (hosts.path, hosts.ttl, hosts.reload),
        ("/etc/hosts".into(), 3600, Some(seconds(5)))
    );
}

#[test]
fn upstreams_in_each_form() {
    let tls = |name: Option<&str>| Transport::Tls { server_name: name.map(String::from) };
    let at = |address: &str, interface: Option<&str>, transport| Upstream::Address {
        address: address.parse().unwrap(),
        interface: interface.map(String::from),
        transport,
    };
    for (text, expected) in [
        ("192.0.2.1", at("192.0.2.1:53", None, Transport::Plain)),
        ("dns://192.0.2.1:54", at("192.0.2.1:54", None, Transport::Plain)),
        ("2001:db8::53", at("[2001:db8::53]:53", None, Transport::Plain)),
        ("[2001:db8::53]", at("[2001:db8::53]:53", None, Transport::Plain)),
        ("[fe80::1%eth0]:54", at("[fe80::1]:54", Some("eth0"), Transport::Plain)),
        ("fe80::1%eth0", at("[fe80::1]:53", Some("eth0"), Transport::Plain)),
        ("tls://192.0.2.1", at("192.0.2.1:853", None, tls(None))),
        ("tls://192.0.2.1%a.test:10853", at("192.0.2.1:10853", None, tls(Some("a.test")))),
        ("tls://[::1%a.test]:54", at("[::1]:54", None, tls(Some("a.test")))),
        ("tls://[::1]%a.test:54", at("[::1]:54", None, tls(Some("a.test")))),
        (
            "a.test:54",
            Upstream::Host { name: "a.test".into(), port: 54, transport: Transport::Plain },
        ),
        ("/no/such/file", Upstream::File("/no/such/file".into())),
        ("resolv.conf", Upstream::File("resolv.conf".into())),
    ] {
        assert_eq!(text.parse(), Ok(expected), "{text}");
    }
}

#[test]
fn every_option_of_forward() {
    let block = block(
        "forward 10.0.0.0/8 tls://192.0.2.1 { / except a b / except c / force_tcp / prefer_udp
        expire 1m / max_idle_conns 3 / read_timeout 4s / max_fails 0 / max_connect_attempts 5
        max_age 5m / tls cert key ca / tls_servername dns.test / policy round_robin
        health_check 2s no_rec domain probe.test / max_concurrent 1000 / next nxdomain
        next_on_nodata / failfast_all_unhealthy_upstreams / failover SERVFAIL REFUSED
        source_address 192.0.2.9 / resolver ::1 192.0.2.2:54 / } / forward . ::1 { / tls ca
        max_age 0 / }",
    );
    let to = vec!["tls://192.0.2.1%dns.test".parse().unwrap()];
    let domain = "probe.test".parse().unwrap();
    let expected = Forward {
        cancel: None,
        doh_get: false,
        from: "10.in-addr.arpa".parse().unwrap(),
        to,
        except: zones("a b c"),
        force_tcp: true,
        prefer_udp: true,
        expire: seconds(60),
        max_age: Some(seconds(300)),
        max_idle_conns: Some(3),
        read_timeout: seconds(4),
        max_fails: 0,
        max_connect_attempts: Some(5),
        tls: Tls {
            ca: Some("ca".into()),
            client: Some(KeyPair { cert: "cert".into(), key: "key".into() }),
        },
        policy: Policy::RoundRobin,
        health_check: HealthCheck { interval: seconds(2), recursion_desired: false, domain },
        max_concurrent: Some(1000),
        next: vec![Rcode::NXDOMAIN],
        next_on_nodata: true,
        failfast_all_unhealthy_upstreams: true,
        failover: vec![Rcode::SERVFAIL, Rcode::REFUSED],
        source_address: Some([192, 0, 2, 9].into()),
        resolver: vec!["[::1]:53".parse().unwrap(), "192.0.2.2:54".parse().unwrap()],
    };
    let plain = Forward::new(NameBuf::ROOT, vec!["::1".parse().unwrap()]);
    let tls = Tls { ca: Some("ca".into()), client: None };
    assert_eq!(block.forward, [expected, Forward { tls, ..plain }]);
}

#[test]
fn every_option_of_cache() {
    let block = block(
        "cache 30 a { / success 5000 60 7 / denial 10 / prefetch 20 2m 15% / servfail 0 / keepttl
        disable success b c / disable denial / serve_stale_policy prefer_positive
        serve_stale 2h verify 100ms 30s 40s / keep_fresh 90s / }",
    );
    let expected = Cache {
        zones: zones("a"),
        success: CacheLimits { capacity: 5000, max_ttl: 60, min_ttl: 7, disabled: zones("b c") },
        denial: CacheLimits { capacity: 1024, max_ttl: 30, min_ttl: 0, disabled: zones(".") },
        keep_fresh: seconds(90),
        prefetch: Some(Prefetch { amount: 20, gap: seconds(120), percentage: 15 }),
        serve_stale: Some(ServeStale {
            max_age: seconds(7200),
            refresh: Refresh::Verify { timeout: Some(Duration::from_millis(100)) },
            response_ttl: 30,
            failure_recheck: seconds(40),
            prefer_positive: true,
        }),
        servfail: Duration::ZERO,
        keepttl: true,
    };
    assert_eq!(block.cache, Some(expected));
}

#[test]
fn keep_fresh_is_on_unless_it_or_prefetch_is_turned_off() {
    for (options, expected) in [
        ("keepttl", 600),
        ("prefetch 20", 600),
        ("keep_fresh off", 0),
        ("keep_fresh 0", 0),
        ("keep_fresh off / prefetch 20", 0),
        ("prefetch 0", 0),
        ("keep_fresh 2m / prefetch 0", 120),
    ] {
        let cache = block(&format!("cache {{ / {options} / }}")).cache.unwrap();
        assert_eq!(cache.keep_fresh, seconds(expected), "{options}");
    }
}

#[test]
fn stale_answers_are_on_unless_turned_off() {
    let stale = |option| block(&format!("cache {{ / {option} / }}")).cache.unwrap().serve_stale;
    let default = stale("").unwrap();
    let verify = |millis| Refresh::Verify { timeout: Option::map(millis, Duration::from_millis) };
    assert_eq!((default.max_age, default.refresh), (seconds(3600), verify(None)));
    assert_eq!(stale("serve_stale"), Some(ServeStale::WRITTEN));
    assert_eq!(stale("serve_stale 1h verify 0").unwrap().refresh, verify(None));
    assert_eq!(stale("serve_stale 1h immediate 9s").unwrap().response_ttl, 9);
    assert_eq!(stale("serve_stale 0"), None);
}

#[test]
fn every_option_of_kubernetes() {
    let cluster = |options| block(&format!("kubernetes a {{ / {options} / }}")).kubernetes.unwrap();
    let written = cluster(
        "endpoint api.test:6443 / tls c k ca / namespaces x y / labels tier in (a, b),!old
        pods verified / endpoint_pod_names / ttl 0 / noendpoints / fallthrough
        ignore empty_service / startup_timeout 1m
        apiserver_qps 2.5 / apiserver_burst 20 / apiserver_max_inflight 0",
    );
    let tls = Some(EndpointTls { cert: "c".into(), key: "k".into(), ca: "ca".into() });
    let expected = Kubernetes {
        multicluster: Default::default(),
        isolate: None,
        zones: zones("a"),
        connection: Connection::Endpoint { url: "https://api.test:6443".into(), tls },
        namespaces: vec!["x".into(), "y".into()],
        namespace_labels: None,
        labels: Some("tier in (a, b),!old".into()),
        pods: PodMode::Verified,
        endpoint_pod_names: true,
        zonal: false,
        ttl: 0,
        noendpoints: true,
        fallthrough: zones("."),
        ignore_empty_service: true,
        startup_timeout: seconds(60),
        apiserver_interval: Some(seconds(2) / 5),
        apiserver_burst: std::num::NonZero::new(20),
        apiserver_max_inflight: None,
    };
    assert_eq!(written, expected);
    let other = cluster("kubeconfig file work / endpoint http://a / namespace_labels a=b");
    let connection =
        Connection::Kubeconfig { path: Some("file".into()), context: Some("work".into()) };
    assert_eq!((other.connection, other.namespace_labels), (connection, Some("a=b".into())));
}

#[test]
fn listeners_and_probes() {
    let block = block(
        "bind ::1 eth0.100 { / except 10.0.0.1 / } / multisocket 4 / reload 10s
        timeouts { / read 7 / idle 1m / maxtcpqueries 128 / }
        health [::1]:81 { / lameduck 5s / } / ready 0.0.0.0:82 { / monitor continuously / }",
    );
    let address = |text: &str| BindTarget::Address(text.parse().unwrap());
    let targets = vec![address("::1"), BindTarget::Interface("eth0.100".into())];
    assert_eq!(block.binds, [Bind { targets, except: vec![address("10.0.0.1")] }]);
    assert_eq!((block.multisocket, block.reload.unwrap().jitter), (Some(4), seconds(5)));
    let (read, write, idle) = (seconds(7), seconds(5), seconds(60));
    assert_eq!(block.timeouts, Timeouts { read, write, idle, max_tcp_queries: Some(128) });
    let (health, ready) = (block.health.unwrap(), block.ready.unwrap());
    assert_eq!((health.address.to_string(), health.lameduck), ("[::1]:81".into(), seconds(5)));
    assert_eq!(ready.address.to_string(), "0.0.0.0:82");
}

#[test]
fn log_rules_and_error_groups() {
    let block = block(
        r#"log a b "{\"q\":\"{name}\",{/x/y}{nope}{>id}}" { / class denial / class error / }
        errors { / consolidate 5m "i/o timeout$" warning show_first / consolidate 1s . / }"#,
    );
    let text = |text: &str| LogPart::Text(text.into());
    let format = vec![
        text("{\"q\":\""),
        LogPart::Name,
        text("\","),
        LogPart::Meta(MetaLabel::Unknown("x/y".into())),
        text("{nope}"),
        LogPart::Id,
        text("}"),
    ];
    let classes = LogClasses { success: false, ..LogClasses::ALL };
    assert_eq!(block.log, [Log { names: zones("a b"), classes, format }]);
    let groups = block.errors.unwrap().consolidate;
    let groups: Vec<_> = groups.iter().map(|g| (g.period, g.level, g.show_first)).collect();
    assert_eq!(groups, [(seconds(300), Level::Warning, true), (seconds(1), Level::Error, false)]);
}

#[test]
fn a_repeat_that_coredns_allows_has_the_same_winner() {
    let block = block("bufsize 512 / bufsize 600 / health :1 { / lameduck 1s / } / health :2");
    let health = block.health.unwrap();
    assert_eq!((block.bufsize, health.address.port, health.lameduck), (Some(512), 2, seconds(1)));
}

#[test]
fn what_is_accepted_but_does_nothing_gets_one_notice() {
    for (directives, expected) in [
        ("pprof :6060 { / block / } / debug", "`pprof` and `debug`"),
        ("prometheus { / runtime_metrics / }", "`runtime_metrics` adds nothing"),
        ("reload / reload 5s", "only that one counts"),
        ("autopath @kubernetes", "without `kubernetes`"),
        ("kubernetes { / tls a b c / }", "`tls` is not used"),
        ("forward 10.0.0.0/15 ::1", "only 0.10.in-addr.arpa. is forwarded"),
        ("template IN A { / upstream / }", "`upstream` can be deleted"),
    ] {
        let notices = loaded(&in_block(directives).replacen("example.org", ".:5300", 1)).notices;
        assert!(notices.len() == 1 && notices[0].contains(expected), "{notices:?}");
    }
}

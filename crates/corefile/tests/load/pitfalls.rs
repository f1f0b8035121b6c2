//! What loads, but gets a notice or a note on a rollback.

use crate::loaded;

/// `directives` in a block for every name, unless they start with a block of their own.
/// A ` / ` stands for a new line, `K` for the cluster, and `F` for an upstream.
pub fn corefile(directives: &str) -> String {
    let whole = match directives.strip_prefix("! ") {
        Some(blocks) => blocks.to_owned(),
        None => format!(". {{ / {directives} / }}"),
    };
    let words = whole.split(' ').map(|word| match word {
        "/" => "\n",
        "K" => "kubernetes cluster.local in-addr.arpa",
        "F" => "forward . 192.0.2.1",
        word => word,
    });
    Vec::from_iter(words).join(" ")
}

#[test]
fn each_pitfall_gets_one_notice_with_its_line() {
    let table = r#"
        hosts / K / transfer { / to * / }           => 2: this `hosts` takes the cluster's names
        hosts { / fallthrough a.svc.cluster.local / } / K => add `fallthrough`
        hosts / F                                   => the names in . before the `forward` at Corefile:3
        K / template ANY AAAA                       => 3: this `template` takes the cluster's names
        K / template IN A { / match ^a[.] / }       => give it `fallthrough`
        K / template IN A { / match local / fallthrough / } => a `match` that leaves them out
        F / template IN A { / match ^a[.] / }       => before the `forward`
        template IN A a.test / template IN A b.a.test => 2: this `template` takes the names in b.a.test.
        F / forward corp.test 192.0.2.2             => 2: this `forward` takes the names in corp.test.
        F / F                                       => merge the two
        kubernetes / F                              => this `kubernetes` takes the names in .
        K / forward 10.in-addr.arpa 192.0.2.2       => list that zone after `fallthrough`
        ! . { / K / } / local:53 { / F / }             => the block for local. gets the cluster's names
        ! . { / forward a.test 192.0.2.2 / } / a.test { / F / } => never sees them
        ! a.test { / forward b.test 192.0.2.2 / }   => outside its block's zones
        ! a.test { / hosts { / 192.0.2.1 b.test / } / } => b.test. is outside the zones
        hosts a.test { / 192.0.2.1 b.a.test / }     => is a file, not a zone
        rewrite name *.a.test b.test                => letter for letter
        rewrite name suffix *.a.test .b.test answer auto => letter for letter
        rewrite name suffix .a.test .b.test         => `answer auto`
        rewrite name regex (.*)\.(com|org)$ {1}.test answer auto => cannot match
        template IN A { / match ^a[.]test$ / }      => cannot match
        rewrite ttl suffix .test 5 / rewrite name a.test b.test => 3: this rule is never reached
        ! . { / K / } / a.test { / rewrite name a.test b.c.svc.cluster.local / } => stays in this block
        log . "{remote} {nmae}"                     => did you mean `{name}`?
        log . "{when}"                              => `{when}` is no placeholder
        log / log a.test                            => 3: this `log` is never used
        acl { / block / allow net 10.0.0.0/8 / }    => put it last
        acl { / allow net 10.0.0.0/8 / }            => end it with `block`
        cache 30 / K { / ttl 60 / }                 => lowers this `ttl 60` to 30
        F { / tls_servername dns.test / }           => 3: `tls_servername` has no effect
        F { / force_tcp / prefer_udp / }            => `prefer_udp` has no effect
        F { / next NXDOMAIN / }                     => there is none
        forward a.test 192.0.2.1 { / except b / }   => b. is not within a.test.
        k8s_gateway a.test / transfer { / to * / }  => 3: the names of `k8s_gateway` in a.test. cannot be
        file db / F                                 => this `file` takes the names in .
        K / file db cluster.local                   => before the `file` at Corefile:3
        k8s_gateway a.test / forward a.test 192.0.2.2 => this `k8s_gateway` takes
        rewrite edns0 subnet set 24 56 / rewrite type ANY HINFO => matches every query
        dnstap /run/tap { / extra {nmae} / }        => did you mean `{name}`?
        F { / doh_method GET / }                    => `https://`
        forward . 127.0.0.1                         => back to its own block"#;
    for (directives, expected) in table.lines().filter_map(|row| row.split_once("=>")) {
        let notices = loaded(&corefile(directives.trim())).notices;
        assert!(
            matches!(&notices[..], [one] if one.contains(expected.trim())),
            "{directives}: {notices:?}"
        );
    }
}

#[test]
fn what_is_done_on_purpose_gets_none() {
    let table = r#"hosts { / fallthrough / } / K { / fallthrough in-addr.arpa / } / F / cache 30
        hosts own.hosts a.test { / 192.0.2.1 b.a.test / } / K / F
        template ANY ANY com.svc.cluster.local { / rcode NXDOMAIN / } / K / F
        template IN A { / match ^ip-[0-9]+[.]test[.]$ / fallthrough / } / K / F
        template CH TXT / K
        ! . { / template ANY AAAA / F / } / cluster.local { / kubernetes / }
        ! . { / K / F / } / local:53 { / K / F / } / a.test { / F / } / local:54 { / F / }
        forward a.test 192.0.2.2 / F
        F { / except a.test / } / F
        F { / next NXDOMAIN / } / F
        ! a.test { / rewrite name a.test b.test / forward b.test 192.0.2.1 / }
        rewrite continue ttl suffix .test 5 / rewrite name a.test b.test
        rewrite name regex (.*)\.test\.$ {1}.example answer auto
        log a.test "{\"name\": \"{name}\", \"more\": {}}" / log
        acl a.test { / allow net 10.0.0.0/8 / } / acl { / block / }
        forward . 127.0.0.1:5353 tls://192.0.2.1 { / tls_servername dns.test / }
        hosts / hosts { / fallthrough / } / K / F
        file db a.test / auto { / directory zones / } / k8s_gateway local / K / F
        cache 2 { } / K"#;
    for directives in table.lines() {
        let loaded = loaded(&corefile(directives.trim()));
        assert_eq!(loaded.notices, [""; 0], "{directives}");
    }
}

/// CoreDNS 1.13.1 refused each of these, but for `json`, which it took for a zone.
#[test]
fn what_coredns_would_not_load_gets_a_note() {
    let table = "
        ! . { errors }                          => 1: CoreDNS may take a `}`
        health { / lameduck 1s }                => 3: CoreDNS may take a `}`
        health / { / lameduck 1s / }            => on a line of its own
        ratelimit 10                            => does not have `ratelimit`
        K { / isolate / }                       => 3: CoreDNS 1.13 does not have `isolate`
        F { / max_age 1s / }                    => `max_age`
        forward . dns.example                   => by host name
        log . json                              => takes it for a zone
        hosts / hosts                           => only one `hosts`
        template IN A { / expr true / }         => `expr`
        pprof / pprof                           => only one `pprof`
        cache { / serve_stale 1h verify 1s / }  => `serve_stale`
        errors { / consolidate 1m a warning show_first / } => `show_first`
        rewrite name suffix .a .b answer name auto => only `answer auto`
        K { / pods Verified / }                 => write `verified`
        template in A                           => write `IN`
        acl { / BLOCK TYPE a NET * / }          => write `A`";
    for (directives, expected) in table.lines().filter_map(|row| row.split_once("=>")) {
        let notes = loaded(&corefile(directives.trim())).rollback_notes;
        assert!(
            matches!(&notes[..], [one] if one.contains(expected.trim())),
            "{directives}: {notes:?}"
        );
    }
}

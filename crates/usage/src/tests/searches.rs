//! Whatever servers its queries reach, a search is one use.

use portolan_admin::uses::Verdict;
use portolan_records::Search;

use super::*;

const DOMAINS: [&str; 5] =
    ["shop.svc.cluster.local", "svc.cluster.local", "cluster.local", "corp.test", "ec2.internal"];

const EXISTING: [&str; 8] = [
    "cart.shop.svc.cluster.local",
    "db.data.svc.cluster.local",
    "db-0.db.data.svc.cluster.local",
    "www.example.com",
    "api.bank.rare",
    "example.dev",
    "wiki.corp.test",
    "git.eng.ec2.internal",
];

/// The names that glibc asks, with how each ends.
fn search(text: &str, ndots: usize) -> Vec<(String, Conclusion)> {
    let mut names = Vec::from(DOMAINS.map(|domain| format!("{text}.{domain}")));
    match text.strip_suffix('.') {
        Some(absolute) => names = vec![absolute.into()],
        None if text.matches('.').count() >= ndots => names.insert(0, text.into()),
        None => names.push(text.into()),
    }
    let end = names.iter().position(|name| EXISTING.contains(&&**name));
    names.truncate(end.map_or(names.len(), |end| end + 1));
    let ending = |name: String| match &*name {
        "dev.svc.cluster.local" => (name, Conclusion::Empty),
        text if EXISTING.contains(&text) => (name, Conclusion::Found),
        _ => (name, Conclusion::Missing),
    };
    names.into_iter().map(ending).collect()
}

#[test]
fn a_search_is_one_use_of_what_it_found_or_one_failure_of_what_was_meant() {
    for (text, ndots, expected) in [
        ("cart", 5, "cart.shop.svc.cluster.local 0 shop/cart"),
        ("db.data", 5, "db.data.svc.cluster.local 0 data/db"),
        ("db.data", 1, "db.data.svc.cluster.local 0 data/db"),
        ("db.data.svc", 5, "db.data.svc.cluster.local 0 data/db"),
        ("db.data.svc", 2, "db.data.svc.cluster.local 0 data/db"),
        ("db-0.db.data", 5, "db-0.db.data.svc.cluster.local 0 data/db"),
        ("db.data.svc.cluster.local", 5, "db.data.svc.cluster.local 0 data/db"),
        ("www.example.com", 5, "www.example.com 0"),
        ("www.example.com", 1, "www.example.com 0"),
        ("api.bank.rare", 5, "api.bank.rare 0"),
        ("example.dev", 5, "example.dev 0"),
        ("wiki", 5, "wiki.corp.test 0"),
        ("wiki.corp.test", 5, "wiki.corp.test 0"),
        ("git.eng", 5, "git.eng.ec2.internal 0"),
        ("typo", 5, "typo 3 shop/typo"),
        // This Service exists and has no name, as one that is hidden or has no endpoints.
        ("data.shop", 5, "data.shop 3 shop/data"),
        ("data.shop", 1, "data.shop 3 shop/data"),
        ("dev", 5, "dev 3 shop/dev"),
        ("typo.data", 5, "typo.data 3 data/typo"),
        ("typo.data.svc", 5, "typo.data.svc 3 data/typo"),
        ("typo.data.svc.cluster.local", 5, "typo.data.svc.cluster.local 3 data/typo"),
        ("typo.shop.svc.cluster.local.", 5, "typo.shop.svc.cluster.local 3 shop/typo"),
        ("db.gone.svc.cluster.local", 5, "db.gone.svc.cluster.local 3 gone/db"),
        ("a-0.a.shop.svc.cluster.local", 5, "a-0.a.shop.svc.cluster.local 3 shop/a"),
        ("db.data.cluster.local", 5, "db.data.cluster.local 3"),
        ("gone.example.com", 5, "gone.example.com 3"),
        ("gone.example.com", 1, "gone.example.com 3"),
        ("gone.bank.rare", 5, "gone.bank.rare 3"),
        ("gone.eng.corp.test", 5, "gone.eng.corp.test 3"),
    ] {
        for count in 1..=3 {
            let mut web = pod("shop/web-1", WEB);
            web.search = Search::new(true, ndots, &[]);
            let state = store(vec![web]).reader().load();
            let server = |_| Server { state: state.clone(), ..Server::new(1 << 20) };
            let (mut servers, mut turn) = (Vec::from_iter((0..count).map(server)), 0);
            let names = search(text, ndots.into());
            for (asked_name, conclusion) in names.iter().cycle().take(names.len() * 3) {
                let asked_name = name(&asked_name.replace("db.", "Db."));
                let is_found = *conclusion == Conclusion::Found;
                let of_aaaa = if is_found { Conclusion::Empty } else { *conclusion };
                for (qtype, conclusion) in [(Type::A, *conclusion), (Type::AAAA, of_aaaa)] {
                    turn = turn * 5 % 101 + 3;
                    servers[turn % count].count(&asked(WEB, &asked_name, qtype, conclusion), &[]);
                }
            }
            let uses = gather(&mut servers);
            let describe = |used: &Use| {
                let service = used.service.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
                format!("{} {}{service}", used.name, used.lookups().failed())
            };
            assert_eq!(Vec::from_iter(uses.iter().map(describe)), [expected], "{text} on {count}");
            assert_eq!(uses[0].lookups().total, 3, "{text}");

            let sum = |read: fn(&NamespaceCounts) -> u64| {
                let all = servers.iter().flat_map(|it| it.collector.namespaces().get("shop"));
                all.map(read).sum::<u64>()
            };
            let is_counted = uses[0].lookups().failed() > 0 && !text.ends_with("corp.test");
            let failures = sum(|it| it.missing).checked_sub(sum(|it| it.retracted));
            assert_eq!(failures, Some(if is_counted { 6 } else { 0 }), "{text}");
        }
    }
}

#[test]
fn an_error_on_the_way_fails_only_a_search_that_gives_up() {
    for (goes_on, failed) in [(true, 0), (false, 1)] {
        let mut server = Server::new(1 << 20);
        server.ask(WEB, "www.example.com.corp.test", Conclusion::Error);
        if goes_on {
            server.ask(WEB, "www.example.com.ec2.internal", Conclusion::Error);
            server.ask(WEB, "www.example.com", Conclusion::Found);
        }
        assert_eq!(server.pairs(), ["web www.example.com"]);
        let lookups = server.uses()[0].lookups();
        assert_eq!((lookups.total, lookups.failed()), (1, failed));
    }
}

#[test]
fn a_name_that_leads_to_a_service_uses_it() {
    let mut server = Server::new(1 << 20);
    let login = name("login.example.com");
    server.count(&asked(WEB, &login, Type::A, Conclusion::Found), &[[10, 96, 0, 2].into()]);
    assert_eq!(server.uses()[0].service.as_ref().unwrap().to_string(), "data/db");
}

#[test]
fn a_denied_search_is_one_denial() {
    for (text, count) in [("evil.rare", 1), ("evil.rare", 2), ("evil.com", 2)] {
        let mut servers = Vec::from_iter((0..count).map(|_| Server::new(1 << 20)));
        for (at, (asked_name, _)) in search(text, 5).iter().enumerate() {
            let asked_name = name(asked_name);
            let mut query = asked(WEB, &asked_name, Type::A, Conclusion::Missing);
            if at > 2 {
                query.conclusion = Conclusion::Denied;
                query.ruling = Some(Ruling { policy: "p", rule: 1, verdict: Verdict::Denied });
            }
            servers[at % count].count(&query, &[]);
        }
        for denied in [false, true] {
            let uses = select(&mut servers, &Question { denied, ..Question::default() });
            let found =
                uses.iter().map(|it| (&*it.name, it.lookups().denied, it.decisions[0].queries));
            assert_eq!(Vec::from_iter(found), [(text, 1, 1)]);
        }
    }
}

#[test]
fn a_truncated_reply_and_its_retry_are_one_lookup() {
    for retries in 0..=3 {
        let (mut servers, large) = ([(); 2].map(|()| Server::new(1 << 20)), name("large.test"));
        (0..3).for_each(|_| _ = servers[0].ask(WEB, "large.test", Conclusion::Truncated));
        let retry = Asked { is_stream: true, ..asked(WEB, &large, Type::A, Conclusion::Found) };
        (0..retries).for_each(|n| _ = servers[n % 2].count(&retry, &[]));
        let lookups = gather(&mut servers)[0].lookups();
        assert_eq!((lookups.total, lookups.found), (3, 3));
    }
}

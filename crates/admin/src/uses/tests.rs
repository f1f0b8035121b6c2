use super::*;

fn used(name: &str, start: u64, counts: Counts) -> Use {
    Use {
        workload: Workload::new("shop", "Deployment", "web"),
        name: name.into(),
        first: start,
        last: start + 1,
        counts,
        periods: vec![Period { start, seconds: 60, counts, wait: Wait::default() }],
        ..Use::default()
    }
}

fn counts(change: impl FnOnce(&mut Counts)) -> Counts {
    let mut counts = Counts::default();
    change(&mut counts);
    counts
}

fn gather(question: &Question, uses: impl IntoIterator<Item = Use>) -> Vec<Use> {
    let mut report = UsesReport::default();
    uses.into_iter().for_each(|used| report.offer(question, used));
    report.finish(question);
    report.uses
}

#[test]
fn the_queries_of_one_lookup_may_reach_different_servers() {
    let parts = [
        used("a.test", 0, counts(|it| it.a.found = 3)),
        used("a.test", 0, counts(|it| (it.aaaa.empty, it.aaaa.errors) = (2, 1))),
        used("step.test", 0, counts(|it| it.a.missing = 1)),
        used("step.test", 0, counts(|it| it.a.passed = 1)),
    ];
    let [only] = &gather(&Question::default(), parts.clone())[..] else { panic!() };
    assert_eq!(only.lookups(), Lookups { total: 3, found: 2, errors: 1, ..Lookups::default() });
    assert_eq!(only.periods.len(), 1);
    let failed = gather(&Question { failed: true, ..Question::default() }, parts);
    assert_eq!(Vec::from_iter(failed.iter().map(|it| &it.name)), ["a.test"]);
}

#[test]
fn each_kind_of_target_selects_its_uses() {
    let mut db = used("db.data.svc.cluster.local", 0, counts(|it| it.a.found = 1));
    db.service = Some(Service { namespace: "data".into(), name: "db".into() });
    db.forwarded = Some(r"x\.y.example".into());
    db.addresses = vec![Given { address: [192, 0, 2, 1].into(), first: 0, last: 1 }];
    for (text, expected) in [
        ("DB.data.svc.cluster.local.", true),
        ("cluster.local", false),
        ("*.cluster.local", true),
        (".uster.local", false),
        (".example", true),
        (".y.example", false),
        (".", true),
        ("svc/data/db", true),
        ("service/shop/db", false),
        ("192.0.2.1", true),
        ("192.0.2.2", false),
    ] {
        assert_eq!(text.parse::<Target>().unwrap().matches(&db), expected, "{text}");
    }
    assert!(db.workload.is_called("deploy/web") && !db.workload.is_called("sts/web"));
}

#[test]
fn since_counts_only_the_later_periods() {
    let mut both = used("a.test", 0, counts(|it| it.a.errors = 5));
    both.merge(used("a.test", 600, counts(|it| it.a.found = 1)));
    let since = |since| Question { since: Some(since), ..Question::default() }.select(both.clone());
    assert_eq!([0, 60].map(|time| since(time).unwrap().lookups().total), [6, 1]);
    assert_eq!(since(602), None);
}

#[test]
fn a_line_is_read_back_from_within_other_text() {
    let mut used = used("a.test", 0, counts(|it| it.a.found = 1));
    used.periods.clear();
    let line = LogLine { portolan_use: 1, server: "a".into(), start: 0, seconds: 60, used };
    let [plain, sorted] =
        [serde_json::to_string(&line).unwrap(), serde_json::json!(line).to_string()];
    for text in [format!("[pod/a] {plain}\r"), format!(r#"{{"log":{sorted}}}"#)] {
        assert_eq!(LogLine::parse(&text).as_ref(), Some(&line), "{text}");
    }
    assert_eq!(LogLine::parse("[INFO] \"portolan_use\""), None);
}

#[test]
fn a_replaced_server_leaves_a_gap_only_if_it_has_no_heir() {
    let gone = Departure { address: [10, 0, 0, 1].into(), time: 500 };
    let server = |role, complete_since| Server { role, complete_since, ..Server::default() };
    let since = |servers| UsesReport { servers, ..UsesReport::default() }.complete_since();
    let witness = Server { departed: vec![gone], ..server(Role::Replica, 400) };
    let heir =
        Server { inherited: vec![Departure { time: 495, ..gone }], ..server(Role::Replica, 7) };
    assert_eq!(since(vec![witness.clone(), heir, server(Role::Node, 900)]), Some(7));
    assert_eq!(since(vec![witness, server(Role::Replica, 7)]), Some(500));
    assert_eq!(since(vec![server(Role::Alone, 7), server(Role::Alone, 9)]), Some(9));
}

use super::*;

fn report(seconds: &[u64], clients: &[(&str, u64)], down: u64) -> TopReport {
    let second = |&noerror| Second {
        replies: Replies { noerror, ..Replies::default() },
        ..Second::default()
    };
    let row = |&(key, queries): &(&str, _)| Row { key: key.into(), queries, ..Row::default() };
    TopReport {
        seconds: seconds.iter().map(second).collect(),
        clients: clients.iter().map(row).collect(),
        upstreams: vec![Upstream { servers: 1, down, ..Upstream::default() }],
        ..TopReport::default()
    }
}

#[test]
fn merged_reports_line_up_at_the_present() {
    let mut merged = report(&[10, 20], &[("a", 20), ("b", 10)], 1);
    merged.merge(report(&[1, 5, 9], &[("b", 15)], 0));
    let mut expected = report(&[1, 15, 29], &[("b", 25), ("a", 20)], 1);
    expected.upstreams[0].servers = 2;
    assert_eq!(merged, expected);
}

#[test]
fn a_quantile_lies_in_the_bucket_of_its_queries() {
    let mut latencies = Latencies::default();
    assert_eq!(latencies.quantile(0.5), None);
    latencies.0[Latencies::bucket(Duration::from_micros(100))] = 98;
    latencies.0[Latencies::bucket(Duration::from_secs(3600))] = 2;
    assert!((64e-6..128e-6).contains(&latencies.quantile(0.5).unwrap()));
    assert!((4.0..8.4).contains(&latencies.quantile(0.99).unwrap()));
}

#[test]
fn the_report_of_an_older_or_a_newer_replica_parses() {
    let mut text = serde_json::json!({
        "servers": [{"host": "a", "pid": 1, "version": "0.1.0", "listening": [], "uptime_seconds": 1}],
        "seconds": [], "sampled": false, "wasted": 0, "clients": [], "names": [], "failures": [],
        "searches": [], "upstreams": [],
    });
    assert!(!TopReport::deserialize(&text).unwrap().filtered);
    text["later"] = 1.into();
    text["servers"][0]["trouble"] =
        serde_json::json!([{"kind": "new", "text": "It is", "more": 1}]);
    assert_eq!(
        TopReport::deserialize(&text).unwrap().servers[0].trouble,
        [Trouble::new("new", "It is")]
    );
}

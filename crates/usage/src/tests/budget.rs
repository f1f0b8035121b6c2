//! Time, and a record that is full.

use portolan_admin::uses::{OTHER_NAMES, RETENTION};

use super::*;

const BUDGET: usize = 200_000;

fn total(uses: &[Use]) -> u64 {
    uses.iter().map(|used| used.lookups().total).sum()
}

fn losers(server: &Server) -> Vec<String> {
    server.ledger.copy().losses().map(|(workload, _)| workload.name).collect()
}

/// The collector comes late, so the table overflows too.
fn flood(mut send: impl FnMut(&mut Server, u32)) -> Server {
    let mut server = Server::new(BUDGET);
    server.ask([192, 0, 2, 1], "node.test", Conclusion::Found);
    server.ask(TENANT, "own.test", Conclusion::Found);
    server.now += 1;
    for n in 0..9000 {
        send(&mut server, n);
        if n % 90 == 0 {
            server.ask(WEB, &format!("once-{n}.test"), Conclusion::Found);
        }
        if n % 1500 == 1499 {
            server.collect();
            server.now += 20;
            assert!(server.ledger.bytes() <= BUDGET);
        }
    }
    let pairs = server.pairs();
    assert_eq!(pairs.iter().filter(|pair| pair.starts_with("web once-")).count(), 100);
    assert!(
        ["192.0.2.1 node.test", "tenant own.test"].iter().all(|it| pairs.contains(&it.to_string()))
    );
    assert_eq!(total(&server.uses()), 9102, "what has lost its name is still counted");
    server
}

#[test]
fn random_names_cost_only_the_workload_that_asks_them() {
    let server =
        flood(|server, n| _ = server.ask(TENANT, &format!("r{n}.test"), Conclusion::Missing));
    assert_eq!(losers(&server), ["tenant"]);
}

#[test]
fn a_flood_of_refused_names_stops_filling_the_table_for_a_minute() {
    let mut server = Server::new(BUDGET / 4);
    let mut names = (0..).map(|n| format!("r{n}.test"));
    let mut fills = |server: &mut Server, client| {
        let asks = names.by_ref().take(1500).map(|it| server.ask(client, &it, Conclusion::Found));
        let is_due = asks.filter(|&is_due| is_due).count() > 0;
        server.collect();
        is_due
    };
    assert!(fills(&mut server, TENANT));
    assert!(!fills(&mut server, TENANT));
    assert!(fills(&mut server, WEB), "it holds for the flooder alone");
    server.now += 60;
    server.collect();
    assert!(fills(&mut server, TENANT));
    assert_eq!(total(&server.uses()), 6000);
}

#[test]
fn forged_sources_share_one_allowance() {
    let server = flood(|server, n| {
        _ = server.ask((11 << 24 | n).to_be_bytes(), "a.test", Conclusion::Found)
    });
    assert!(losers(&server).iter().all(|name| name == "(others)" || name.starts_with("11.")));
}

#[test]
fn a_table_asks_once_to_be_emptied_and_never_allocates() {
    let mut server = Server::new(BUDGET);
    let long = format!("{}.", "x".repeat(60)).repeat(3);
    let names = Vec::from_iter((0..3000).map(|n| name(&format!("{long}n{n}"))));
    let given: [IpAddr; 40] = std::array::from_fn(|n| [192, 0, 2, n as u8].into());
    let mut due = 0;
    let measured = allocation_counter::measure(|| {
        for (n, name) in (0u32..).zip(&names) {
            let client = if n % 2 == 0 { TENANT } else { n.to_be_bytes() };
            let given = &given[..n as usize % 40];
            due += u32::from(server.count(&asked(client, name, Type::A, Conclusion::Found), given));
        }
    });
    assert_eq!((measured.count_total, due, total(&server.uses())), (0, 1, 3000));
}

#[test]
fn a_week_is_kept_in_few_periods_and_then_forgotten() {
    let mut server = Server::new(BUDGET);
    server.ask(WEB, "once.test", Conclusion::Found);
    let (step, failing_from) = (170, T0 + 6 * 86_400 + 90);
    for time in (T0..T0 + RETENTION as u32).step_by(step) {
        server.now = time;
        let has_failed = time >= failing_from;
        server.ask(WEB, "pay.test", if has_failed { Conclusion::Error } else { Conclusion::Found });
        server.collect();
    }
    server.ledger.age(server.now);
    let [pay, once] = &server.uses()[..] else { panic!() };
    assert_eq!((pay.lookups().total, once.lookups().total), (RETENTION.div_ceil(step as u64), 1));
    assert!(pay.failing_since().unwrap() - u64::from(failing_from) < step as u64);
    assert!(pay.periods.is_sorted_by(|a, b| a.end() <= b.start) && pay.periods.len() < 60);
    assert_eq!([pay.periods[0].seconds, pay.periods.last().unwrap().seconds], [86_400, 60]);
    assert!(server.ledger.bytes() < 1200, "{}", server.ledger.bytes());

    // The log has every count too, and holds on to a pair until it has been taken.
    let logged = Vec::from_iter(server.ledger.take_unlogged("shop/Deployment/web"));
    assert_eq!(total(&logged), total(&server.uses()));
    assert_eq!(server.ledger.take_unlogged("shop/Deployment/web").count(), 0);
    server.ledger.age(server.now + RETENTION as u32 + 60);
    assert_eq!(server.ledger.bytes(), 0);
}

#[test]
fn a_full_record_gives_up_fine_periods_before_names() {
    let mut server = Server::new(20_000);
    for _ in 0..200 {
        (0..70).for_each(|n| _ = server.ask(WEB, &format!("n{n}.test"), Conclusion::Found));
        server.collect();
        server.now += 60;
    }
    let uses = server.uses();
    assert!(uses.iter().all(|used| used.name != OTHER_NAMES && used.lookups().total == 200));
    assert_eq!(uses[0].periods.last().unwrap().seconds, 600);
}

/// Each of `count` pods is a workload of its own, with three names.
fn crowd(count: u32, namespace: impl Fn(u32) -> String) -> Server {
    let address = |n: u32| (11 << 24 | n).to_be_bytes();
    let small = (0..count).map(|n| pod(&format!("{}/run{n}-1", namespace(n)), address(n)));
    let state = store(small.chain([pod("shop/web-1", WEB)]).collect()).reader().load();
    let mut server = Server { state, ..Server::new(BUDGET) };
    (0..100).for_each(|n| _ = server.ask(WEB, &format!("n{n}.test"), Conclusion::Found));
    for n in 0..count {
        server.now += 1;
        for name in ["a.test", "b.test", "c.test"] {
            server.ask(address(n), name, Conclusion::Found);
        }
        server.collect();
    }
    assert!(
        (BUDGET * 3 / 4..=BUDGET).contains(&server.ledger.bytes()),
        "{}",
        server.ledger.bytes()
    );
    assert_eq!(total(&server.uses()), u64::from(100 + 3 * count));
    server
}

#[test]
fn many_small_workloads_cost_only_their_own_namespace() {
    let mut server = crowd(700, |_| "ci".into());
    assert_eq!(server.pairs().iter().filter(|pair| pair.starts_with("web n")).count(), 100);
    assert!(server.ledger.copy().losses().all(|(workload, _)| workload.namespace == "ci"));
}

#[test]
fn of_too_many_namespaces_only_as_many_go_as_must() {
    let mut server = crowd(700, |n| format!("ci{n}"));
    assert!(server.pairs().iter().any(|pair| pair.starts_with("web n")));
}

#[test]
fn one_flood_takes_nothing_from_a_namespace_of_many_workloads() {
    let address = |n: u32| (11 << 24 | n).to_be_bytes();
    let many = (0..200).map(|n| pod(&format!("big/app{n}-1"), address(n)));
    let state = store(many.chain([pod("evil/tenant-1", TENANT)]).collect()).reader().load();
    let mut server = Server { state, ..Server::new(BUDGET) };
    (0..600).for_each(|n| _ = server.ask(address(n / 3), &format!("n{n}.test"), Conclusion::Found));
    server.collect();
    (0..800).for_each(|n| _ = server.ask(TENANT, &format!("r{n}.test"), Conclusion::Missing));
    server.collect();
    assert_eq!(losers(&server), ["tenant"]);
}

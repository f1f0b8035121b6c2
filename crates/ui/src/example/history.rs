//! An invented past for the example, so that its charts have something to show at once.

use portolan_admin::uses::{
    Counts, Decision, Given, Outcomes, Period, Pod, Question, Use, UsesReport, Verdict, Wait,
};

use super::world::{self, Client, DOMAIN, Habit, scatter};

const PERIODS: u64 = 36;
const PERIOD: u64 = 600;
pub const SECONDS: u64 = PERIODS * PERIOD;

/// Offers `report` the uses of the hours before `end`.
pub fn add(report: &mut UsesReport, question: &Question, clients: &[Client], end: u64) {
    for client in clients.iter().filter(|client| question.includes(&client.workload)) {
        for habit in &client.habits {
            let mut used = outline(client, habit, end);
            if question.target.as_ref().is_none_or(|target| target.matches(&used)) {
                (0..PERIODS).rev().for_each(|age| add_period(&mut used, habit, end, age));
                used.pods.iter_mut().for_each(|pod| pod.first = used.first);
                used.addresses.retain(|_| used.last_found.is_some());
                report.offer(question, used);
            }
        }
    }
}

fn outline(client: &Client, habit: &Habit, end: u64) -> Use {
    let (first, last) = (end - SECONDS, end - 1);
    let (name, address) = match &habit.service {
        Some(_) if habit.is_typo() => (habit.name.clone(), None),
        Some(it) => {
            (format!("{}.{}.svc.{DOMAIN}", it.name, it.namespace), Some(world::cluster_ip(it)))
        }
        None => (habit.name.clone(), Some(world::outside_address(&habit.name))),
    };
    let pod = |(name, address): &(String, std::net::Ipv4Addr)| Pod {
        name: name.clone(),
        address: (*address).into(),
        first,
        last,
    };
    let decision = world::decision(&name).map(|(policy, rule, verdict)| Decision {
        policy: policy.into(),
        rule: rule.into(),
        verdict,
        last,
        ..Decision::default()
    });
    Use {
        decisions: Vec::from_iter(decision),
        workload: client.workload.clone(),
        name,
        service: habit.service.clone(),
        internal: habit.service.is_some(),
        first,
        last,
        pods: client.pods.iter().map(pod).collect(),
        addresses: Vec::from_iter(address.map(|it| Given { address: it.into(), first, last })),
        ..Use::default()
    }
}

/// Adds the period that ended `age` periods before `end`.
fn add_period(used: &mut Use, habit: &Habit, end: u64, age: u64) {
    let start = end - (age + 1) * PERIOD;
    let tide = 1.0 + 0.35 * (age as f64 / 6.0 - 1.5).cos();
    let noise = 0.9 + (scatter((habit.per_minute, age)) % 200) as f64 / 1000.0;
    let count = (habit.per_minute as f64 * (PERIOD / 60) as f64 * tide * noise) as u64;
    let mut outcomes = Outcomes::default();
    let is_denied = used.decisions.iter().any(|decision| decision.verdict == Verdict::Denied);
    match age {
        ..8 if is_denied => outcomes.denied = count,
        ..4 if world::is_broken(&habit.name) => outcomes.errors = count,
        20..22 if habit.name.starts_with("rates.") => outcomes.errors = count,
        ..13 if habit.is_typo() => outcomes.missing = count,
        // These two came with a release.
        _ if habit.is_typo() || is_denied => return used.first = start + PERIOD,
        _ => outcomes.found = count,
    }
    if outcomes.found > 0 {
        used.last_found = Some(start + PERIOD - 1);
    } else {
        if used.last_failed <= used.last_found {
            used.first_failed = Some(start);
        }
        used.last_failed = Some(start + PERIOD - 1);
    }

    let queries = if habit.service.is_none() && !is_denied { count / 3 } else { 0 };
    let each = (noise * if outcomes.errors > 0 { 420_000.0 } else { 24_000.0 }) as u64;
    let wait = Wait { queries, micros: queries * each, longest_micros: queries.min(2) * each };
    let counts = Counts { a: outcomes, ..Counts::default() };
    used.counts += &counts;
    used.wait += &wait;
    used.periods.push(Period { start, seconds: PERIOD, counts, wait });
}

//! Lookups through real resolver libraries, on Portolan and on CoreDNS, while things go wrong.
//!
//! A cell is one library's lookup of one kind of name, in one round of one scenario. Portolan must
//! do as well in every cell as the CoreDNS beside it does, and as CoreDNS 1.13.1 did. With
//! `autopath @kubernetes` it must give the same addresses as without.

mod autopath;
mod clients;
mod faults;
mod grades;
mod load;
mod names;
mod policy;
mod rig;
mod scenarios;
mod setup;

use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::{Result, anyhow};
use testbed::cluster::ControlPlane;
use testbed::tools::{CARES, COREDNS, DIG, ETCD, GO, KUBE_APISERVER, MUSL, UNBOUND};

use self::clients::Clients;
use self::grades::{Cell, Timeout};
use self::names::USUAL_POD;
use self::rig::{Rig, Subject};
use self::scenarios::{SCENARIOS, Scenario};
use super::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("resolvers", &[ETCD, KUBE_APISERVER, DIG, COREDNS, UNBOUND, MUSL, CARES, GO], run);

/// Scenarios that run at once. They mostly wait for timeouts, so two cores carry this many.
const AT_ONCE: usize = 16;

fn run(tests: &mut Tests) -> Result<()> {
    let clients = Clients::build()?;
    let plane = ControlPlane::start()?;
    plane.mount_service_account()?;
    names::create_services(&plane)?;
    autopath::create_pods(&plane)?;

    let check = |scenario| check(scenario, &plane, &clients);
    let mut again = Vec::new();
    // Close calls come last, so that the crowd's work cannot make their replies late.
    for is_close_call in [false, true] {
        let wanted = |one: &&Scenario| one.is_close_call == is_close_call && tests.wants(one.name);
        let queue = Mutex::new(Vec::from_iter(SCENARIOS.iter().filter(wanted)).into_iter());
        let (sender, results) = mpsc::channel();
        thread::scope(|scope| {
            for sender in vec![sender; AT_ONCE] {
                let next = || queue.lock().expect("no holder of the queue panics").next();
                scope.spawn(move || {
                    std::iter::from_fn(next).try_for_each(|one| sender.send((one, check(one))))
                });
            }
            for (scenario, result) in results {
                match result {
                    Err(error) if error.is::<Timeout>() => again.push((scenario, error)),
                    result => tests.test(scenario.name, || result),
                }
            }
        });
    }
    for (scenario, error) in again {
        println!("Running \"{}\" again by itself, after timeouts:\n{error:#}", scenario.name);
        tests.test(scenario.name, || match check(scenario) {
            Err(error) if scenario.is_close_call && error.is::<Timeout>() => check(scenario),
            result => result,
        });
    }
    autopath::run(tests, &plane, &clients);
    policy::run(tests, &clients);
    load::run(tests);
    Ok(())
}

/// For the work that takes CPU: starting servers and clients. Much of it at once would make the
/// replies of other scenarios late.
fn one_at_a_time<T>(work: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    work()
}

fn play(
    subject: Subject,
    scenario: &Scenario,
    plane: &ControlPlane,
    clients: &Clients,
) -> Result<(Vec<Cell>, Rig)> {
    let mut rig = one_at_a_time(|| Rig::start(subject, &scenario.setup, plane.address))?;
    let mut cells = Vec::new();
    for (round, prepare) in (1..).zip(scenario.rounds) {
        prepare(&mut rig)?;
        cells.extend(clients.look_up(&rig, round)?);
    }
    Ok((cells, rig))
}

fn check(scenario: &Scenario, plane: &ControlPlane, clients: &Clients) -> Result<()> {
    let play = |subject| play(subject, scenario, plane, clients);
    let (ours, searching, theirs) = thread::scope(|scope| {
        let theirs = scope.spawn(|| play(Subject::CoreDns));
        let searching = scope.spawn(|| play(Subject::OnNode { pod: USUAL_POD, autopath: true }));
        (play(Subject::Portolan), searching.join(), theirs.join())
    });
    let (theirs, _) = theirs.map_err(|_| anyhow!("the run on CoreDNS panicked"))??;
    grades::save(scenario, &theirs)?;
    let (ours, rig) = ours?;
    let (searching, _) = searching.map_err(|_| anyhow!("the run with autopath panicked"))??;
    let mut problems = grades::compare(scenario, &ours, &theirs);
    problems.extend(grades::differences(&searching, &ours));
    if scenario.setup.holds_reserve {
        // The server turns to its reserve when its own wait for the first upstream runs out.
        let used = rig.ensure_reserve_unused().err();
        problems.extend(used.map(|error| (scenario.is_close_call, format!("{error:#}"))));
    }
    grades::conclude(problems)
}

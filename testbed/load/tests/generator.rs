//! The generator tells right, wrong and missing replies apart, over real sockets.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};

use portolan_load::Tally;
use portolan_load::cluster::Cluster;
use portolan_load::questions::{Mix, Questions, Unique};
use portolan_load::responder::Upstream;
use portolan_load::udp::{self, Pace};

const WINDOW: u64 = 32;

/// The upstream has an address of its own, since with `SO_REUSEPORT`, port 0 could land on another
/// test's port.
fn upstream() -> Upstream {
    static HOST: AtomicU8 = AtomicU8::new(1);
    Upstream::start(([127, 0, 0, HOST.fetch_add(1, Ordering::Relaxed)], 0).into()).unwrap()
}

fn ask_one_window(upstream: &Upstream, questions: &mut dyn Questions) -> Tally {
    let first = Cell::new(true);
    udp::run(upstream.address, questions, Pace::Window(WINDOW as usize), &|_| first.take()).unwrap()
}

#[test]
fn every_query_of_a_segmented_send_is_answered() {
    let upstream = upstream();
    let tally = ask_one_window(&upstream, &mut Unique::default());
    assert_eq!((tally.right, tally.wrong, tally.lost), (WINDOW, 0, 0));
    assert_eq!(upstream.queries(), WINDOW);
}

#[test]
fn a_wrong_address_is_reported_with_its_question() {
    let upstream = upstream();
    let tally = ask_one_window(&upstream, &mut Mix::pods(&[Cluster::SMALL.trio()]));
    // The upstream's only right answers are the empty ones for AAAA, since no pod has such a record.
    assert_eq!((tally.right, tally.wrong, tally.lost), (WINDOW / 2, WINDOW / 2, 0));
    let report = tally.first_wrong.unwrap();
    assert!(report.contains("service-00005.team-001.svc.cluster.local. A: NOERROR"), "{report}");
}

#[test]
fn silence_counts_as_loss() {
    let upstream = upstream();
    upstream.set_silent(true);
    let tally = ask_one_window(&upstream, &mut Unique::default());
    assert_eq!((tally.right, tally.wrong, tally.lost), (0, 0, WINDOW));
}

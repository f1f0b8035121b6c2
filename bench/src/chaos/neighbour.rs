//! A quiet client's outside lookups, beside one pod that floods the server with names that stall.

use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_load::PATIENCE;
use portolan_load::questions::query;
use portolan_load::udp::lookup;
use portolan_wire::{Rcode, Type};

use super::Form;

/// Answers that are cached during a flood lie between its lookups in the heap, and keep those pages
/// from being given back. The next burst uses the gaps, so this is added to the level only once.
pub const PINNED_MIB: f64 = 3.0;

const FLOOD_PER_SECOND: f64 = 1500.0;

/// The quiet client has this many lookups under way, each of which takes the upstream 20 ms.
const QUIET_THREADS: usize = 4;

/// The zone of the flood, and whether it asks for unique names in it or for one.
const FLOODS: [(&str, bool); 4] =
    [("silent", false), ("silent", true), ("slow", false), ("slow", true)];

pub fn play(server: SocketAddr, form: Form) -> Result<String> {
    // The shortest still fills kubeadm's 1,000 places for half of its time.
    let time = (form.outage / 3).max(Duration::from_millis(1500));
    let calm = quiet_client(server, time);
    let (mut asked, mut failed, mut worst) = (0, 0, Duration::ZERO);
    for (zone, is_unique) in FLOODS {
        let (beside, flooded) = thread::scope(|scope| {
            let flood = scope.spawn(|| flood(server, zone, is_unique, time));
            (quiet_client(server, time), flood.join())
        });
        flooded.expect("the flood does not panic")?;
        asked += beside.len();
        failed += beside.iter().filter(|took| took.is_none()).count();
        worst = worst.max(p99(&beside));
    }
    let calm = p99(&calm);
    let text = format!(
        "{failed} of {asked} quiet lookups failed; worst p99 {} ms, against {} ms alone",
        worst.as_millis(),
        calm.as_millis()
    );
    // The short form runs a debug build on a busy machine, where times mean nothing.
    ensure!(failed == 0 && (form.leniency > 1 || worst <= 2 * calm), "{text}");
    Ok(text)
}

/// A name that was never asked before, so that no cache has it.
fn unique(zone: &str) -> String {
    static ASKED: AtomicU64 = AtomicU64::new(0);
    format!("n{}.{zone}.example", ASKED.fetch_add(1, Relaxed))
}

/// How long each lookup took, or `None` for one that failed. None is sent twice.
fn quiet_client(server: SocketAddr, time: Duration) -> Vec<Option<Duration>> {
    let end = Instant::now() + time;
    let one = || {
        let start = Instant::now();
        let reply = lookup(server, &unique("near"), PATIENCE);
        let took = reply
            .is_ok_and(|(rcode, found)| rcode == Rcode::NOERROR && found.len() == 1)
            .then(|| start.elapsed());
        // A refusal comes at once, and must not make the client ask faster.
        sleep(Duration::from_millis(40).saturating_sub(start.elapsed()));
        took
    };
    let many = || Vec::from_iter(std::iter::from_fn(|| (Instant::now() < end).then(one)));
    thread::scope(|scope| {
        let threads = [(); QUIET_THREADS].map(|()| scope.spawn(many));
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("the client does not panic"))
            .collect()
    })
}

/// Sends from one address, and reads no reply.
fn flood(server: SocketAddr, zone: &str, is_unique: bool, time: Duration) -> Result<()> {
    let (socket, start) = (UdpSocket::bind("127.2.0.1:0")?, Instant::now());
    let (one, mut sent) = (unique(zone), 0.0);
    while start.elapsed() < time {
        while sent < start.elapsed().min(time).as_secs_f64() * FLOOD_PER_SECOND {
            let name = if is_unique { unique(zone) } else { one.clone() };
            socket.send_to(&query(&name, Type::A), server)?;
            sent += 1.0;
        }
        sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Of the lookups that succeeded.
fn p99(lookups: &[Option<Duration>]) -> Duration {
    let latencies = lookups.iter().flatten().copied().collect();
    portolan_load::Tally { latencies, ..Default::default() }.latency(0.99)
}

//! Whole clusters against files and a scripted API server, with waits shortened where a test needs
//! them to run out. `cargo xtask e2e api` does the same with a real one.

mod connection;
mod encode;
mod expansion;
mod fields;
mod following;
mod formats;
mod framing;
mod hostnames;
mod json;
mod listing;
mod restoring;
mod resuming;
mod script;
mod snapshot_file;
mod watching;

use std::io::{self, Write};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use portolan_records::{Key, Object, Service, ServiceKind};

use crate::timing::Timing;
use crate::{Cluster, ClusterSettings};

const PATIENCE: Duration = Duration::from_secs(60);

/// Retries come at once, and no deadline passes.
fn timing() -> Timing {
    let (moment, never) = (Duration::from_millis(10), 10 * PATIENCE);
    Timing {
        first_rest: moment,
        grace: never,
        settle: never,
        probe: never,
        bookmark_silence: never,
        plugin: never,
        connect: never,
        list_silence: never,
        restore_after: Some(never),
        first_pause: moment,
        longest_pause: moment,
        snapshot_every: moment,
        manifest_poll: moment,
        ..Timing::default()
    }
}

struct Running {
    cluster: Cluster,
    log: Log,
}

impl Running {
    fn start(settings: ClusterSettings, timing: Timing) -> Self {
        let log = Log::default();
        Self { cluster: log.during(|| Cluster::start_with(settings, timing)).unwrap(), log }
    }

    fn services(&self) -> usize {
        self.cluster.reader().load().counts().services
    }

    #[track_caller]
    fn wait_for_services(&self, number: usize) {
        until(|| self.services() == number);
    }

    fn watch(&self, resource: &str) -> crate::Watch {
        self.cluster.stats().watches.into_iter().find(|watch| watch.resource == resource).unwrap()
    }
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        // Without a global subscriber, one thread's lack of interest in a message can be cached for all.
        static GLOBAL: Once = Once::new();
        GLOBAL.call_once(|| tracing_subscriber::fmt().with_writer(io::sink).init());
        let log = self.clone();
        tracing::subscriber::with_default(
            tracing_subscriber::fmt().with_writer(move || log.clone()).finish(),
            work,
        )
    }

    fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }

    fn count(&self, text: &str) -> usize {
        self.text().matches(text).count()
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        assert!(holds_soon(|| self.count(text) > 0), "no {text:?} in:\n{}", self.text());
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[track_caller]
pub(crate) fn until(condition: impl FnMut() -> bool) {
    assert!(holds_soon(condition), "the condition never held");
}

fn holds_soon(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn key(namespace: &str, name: &str) -> Key {
    Key { namespace: namespace.to_owned(), name: name.to_owned() }
}

/// A Service in `default` with one address and no ports.
fn service(name: &str, address: &str) -> Object {
    let kind = ServiceKind::ClusterIp(vec![address.parse().unwrap()]);
    Object::Service(plain_service(key("default", name), kind))
}

fn plain_service(key: Key, kind: ServiceKind) -> Service {
    Service {
        key,
        kind,
        ports: Vec::new(),
        tolerate_unready: false,
        external: Vec::new(),
        claimant: None,
    }
}

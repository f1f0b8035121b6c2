//! The upstreams of one directive, as its addresses, files and host names give them now.

mod hosts;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portolan_corefile::config::{self, Forward, Policy, Transport};
use portolan_host::read_text;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

pub(crate) use self::hosts::has_local_host;
pub use self::hosts::{LocalAnswer, LocalNames};
use crate::entry::Origin;
use crate::transport::{Endpoint, TlsClient};
use crate::upstream::{ProbeZone, Upstream};
use crate::{Error, MAX_FILE, Sockets, Task, lock, resolv_conf};

/// A file is read again by the first lookup after this long. An idle server does not poll.
const REREAD_AFTER: Duration = Duration::from_secs(1);

/// The last generation that any pool took.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// What a pool shares with the rest of the server.
pub(crate) struct PoolResources {
    pub sockets: Arc<Sockets>,
    pub local_names: Option<Arc<dyn LocalNames>>,
}

pub(crate) struct UpstreamPool {
    has_local_host: bool,
    shared: Arc<Shared>,
    _host_lookups: Vec<Task>,
}

struct Shared {
    config: Arc<Forward>,
    sockets: Arc<Sockets>,
    probe_zone: ProbeZone,
    /// A number that is unique among all pools. It changes when a file names other upstreams, and
    /// when a host that had no address gets one.
    generation: AtomicU64,
    /// How often an upstream has answered after a failed health check.
    recoveries: Arc<AtomicU32>,
    state: Mutex<State>,
    /// Host names that have not been looked up once yet.
    unresolved: watch::Sender<usize>,
    used: Notify,
}

struct State {
    /// One for each of `config.to`.
    targets: Vec<Target>,
    files: Vec<File>,
    files_read: Instant,
    members: Vec<(Arc<Upstream>, Task)>,
}

struct Target {
    addresses: Vec<SocketAddr>,
    tls: Option<TlsClient>,
}

struct File {
    target: usize,
    path: PathBuf,
    /// What was last read, so that each change is acted on and logged once.
    text: Result<String, String>,
}

impl UpstreamPool {
    pub fn new(
        config: &Arc<Forward>,
        resources: &PoolResources,
        probe_zone: ProbeZone,
    ) -> Result<Self, Error> {
        let mut shared_tls = None;
        let mut tls = |transport: &Transport, written: &str, port: u16| {
            let (Transport::Tls { server_name } | Transport::Https { server_name }) = transport
            else {
                return Ok(None);
            };
            let settings =
                shared_tls.take().map_or_else(|| resources.sockets.tls_config(&config.tls), Ok)?;
            let settings = Arc::clone(shared_tls.insert(settings));
            let client = TlsClient::new(settings, server_name.as_deref().unwrap_or(written))?;
            let is_https = matches!(transport, Transport::Https { .. });
            Ok::<_, Error>(Some(if is_https {
                client.with_https(port, config.doh_get)
            } else {
                client
            }))
        };
        let (mut targets, mut files, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for (target, upstream) in config.to.iter().enumerate() {
            targets.push(match upstream {
                config::Upstream::Address { address, interface, transport } => Target {
                    addresses: vec![resolv_conf::scoped(*address, interface.as_deref())?],
                    tls: tls(transport, &address.ip().to_string(), address.port())?,
                },
                config::Upstream::Host { name, port, transport } => {
                    names.push(hosts::Host::new(target, name, *port, config, resources)?);
                    Target { addresses: Vec::new(), tls: tls(transport, name, *port)? }
                }
                config::Upstream::File(path) => {
                    let text = read_text(path, MAX_FILE)
                        .map_err(|cause| Error::File(path.clone(), cause))?;
                    let addresses = nameservers(path, &text);
                    files.push(File { target, path: path.clone(), text: Ok(text) });
                    Target { addresses, tls: None }
                }
            });
        }
        let state = State { targets, files, files_read: Instant::now(), members: Vec::new() };
        let shared = Arc::new(Shared {
            config: Arc::clone(config),
            sockets: Arc::clone(&resources.sockets),
            probe_zone,
            generation: next_generation().into(),
            recoveries: Arc::default(),
            state: Mutex::new(state),
            unresolved: watch::Sender::new(names.len()),
            used: Notify::new(),
        });
        shared.update_members(&mut lock(&shared.state));
        let follow = |host: hosts::Host| Task(tokio::spawn(host.follow(Arc::clone(&shared))));
        let lookups = names.into_iter().map(follow).collect();
        let has_local_host = has_local_host(config, resources);
        Ok(Self { has_local_host, shared, _host_lookups: lookups })
    }

    pub fn has_local_host(&self) -> bool {
        self.has_local_host
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        let Shared { generation, recoveries, .. } = &*self.shared;
        Origin { upstreams: generation.load(Relaxed), recoveries: recoveries.load(Relaxed) }
    }

    pub fn reread_files(&self) {
        self.shared.reread_files();
    }

    pub fn current(&self) -> Vec<Arc<Upstream>> {
        lock(&self.shared.state).members.iter().map(|(upstream, _)| Arc::clone(upstream)).collect()
    }

    /// The upstreams for a lookup. It waits for the first lookup of the host names if only they
    /// can give any, or under `sequential`, where a reserve must not stand in for one of them.
    pub async fn ready(&self, deadline: Instant) -> Vec<Arc<Upstream>> {
        self.shared.used.notify_waiters();
        let current = self.current();
        let is_sequential = self.shared.config.policy == Policy::Sequential;
        if !current.is_empty() && (!is_sequential || *self.shared.unresolved.borrow() == 0) {
            return current;
        }
        let mut unresolved = self.shared.unresolved.subscribe();
        let first_lookups = unresolved.wait_for(|&count| count == 0);
        drop(Box::pin(timeout_at(deadline, first_lookups)).await);
        self.current()
    }
}

impl Shared {
    fn reread_files(&self) {
        let state = &mut *lock(&self.state);
        if state.files.is_empty() || state.files_read.elapsed() < REREAD_AFTER {
            return;
        }
        state.files_read = Instant::now();
        let mut changed = false;
        for file in &mut state.files {
            let text = read_text(&file.path, MAX_FILE).map_err(|error| error.to_string());
            if text == file.text {
                continue;
            }
            // A file that is half written, or gone, must not take working upstreams with it.
            let (path, known) = (file.path.display(), &mut state.targets[file.target].addresses);
            match text.as_ref().map(|text| nameservers(&file.path, text)) {
                Ok(found) if found.is_empty() || found == *known => {}
                Ok(found) => {
                    tracing::info!("forward: {path} now names {found:?}");
                    (*known, changed) = (found, true);
                }
                Err(error) => {
                    tracing::warn!("forward: cannot read {path}, so its upstreams stay: {error}");
                }
            }
            file.text = text;
        }
        if changed {
            self.generation.store(next_generation(), Relaxed);
            self.update_members(state);
        }
    }

    /// Makes the members match the targets. One that stays keeps its sockets and its health.
    fn update_members(&self, state: &mut State) {
        let mut old = std::mem::take(&mut state.members);
        for Target { addresses, tls } in &state.targets {
            for &address in addresses {
                let endpoint = Endpoint { address, tls: tls.clone() };
                let same = |(upstream, _): &(Arc<Upstream>, Task)| upstream.endpoint == endpoint;
                if state.members.iter().any(same) {
                    continue;
                }
                if state.members.len() == Forward::MAX_UPSTREAMS {
                    let limit = Forward::MAX_UPSTREAMS;
                    return tracing::warn!("forward: only the first {limit} upstreams are used");
                }
                state.members.push(match old.iter().position(same) {
                    Some(at) => old.swap_remove(at),
                    None => {
                        let link = self.sockets.link(&endpoint, &self.config);
                        let upstream = Upstream::new(
                            endpoint,
                            link,
                            &self.config,
                            Arc::clone(&self.recoveries),
                        );
                        let monitor = upstream.monitor(self.probe_zone.clone());
                        (upstream, monitor)
                    }
                });
            }
        }
    }
}

fn next_generation() -> u64 {
    GENERATION.fetch_add(1, Relaxed) + 1
}

fn nameservers(path: &Path, text: &str) -> Vec<SocketAddr> {
    let (found, faults): (Vec<_>, Vec<_>) = resolv_conf::nameservers(text).partition(Result::is_ok);
    let path = path.display();
    if let Some(Err(fault)) = faults.first() {
        tracing::warn!("forward: a nameserver line of {path} is skipped: {fault}");
    }
    if found.is_empty() {
        tracing::warn!("forward: {path} names no upstream; it needs a `nameserver ADDRESS` line");
    }
    found.into_iter().flatten().collect()
}

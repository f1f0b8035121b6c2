//! The shell around the pipeline: listeners, reload and shutdown.
//!
//! UDP has a thread for each socket. TCP and upstream queries share one asynchronous runtime.
//! Signals and probes run on the main thread, so that load never delays them. A reload is driven
//! from there too, but does its slow work on a blocking thread.

mod acceptor;
mod addresses;
mod apply;
mod certificate;
mod connections;
mod drain;
mod endpoints;
mod file_check;
mod heap;
mod held;
mod listener;
mod lists;
mod observe;
pub mod output;
mod plan;
mod pulse;
mod relayed;
mod reload;
mod role;
mod scrape;
mod shared;
mod sockets;
mod status;
mod stream;
mod tcp;
mod tls_stream;
mod udp;
mod udp_errors;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use portolan_cluster::Overrides;
use portolan_corefile::config::Config;
use portolan_corefile::format_duration;
use portolan_engine::lock;
use portolan_node_cache::Placement;
use portolan_node_cache::lease;
use portolan_wire::NameBuf;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::info;

use self::apply::Server;
use self::observe::record::{self, Running};
use self::plan::Planner;
use self::reload::Reloader;
use self::role::Role;

pub use connections::is_taken;
pub use endpoints::Access;
pub use file_check::{FileFaults, check_files};
pub use listener::Listener;
pub use observe::record::{Heir, RecordOptions};
pub use reload::Corefile;
pub use role::{NodeOptions, RoleOptions};
pub use status::Status;

/// kubeadm sets no CPU limit and nodes have many cores, but four workers already answer more
/// than a large cluster asks. `multisocket` and `--workers` may ask for more.
const MAX_DEFAULT_WORKERS: usize = 4;

/// How long an exit waits for work in flight. No query waits this long for an upstream.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Options {
    pub config: Config,
    /// Where `config` came from, unless from flags.
    pub corefile: Option<Corefile>,
    pub overrides: Overrides,
    pub placement: Placement,
    pub role: RoleOptions,
    pub record: RecordOptions,
    /// The cluster's zone, for a Corefile that has no `kubernetes`.
    pub cluster_zone: NameBuf,
    pub workers: Option<usize>,
    pub pidfile: Option<PathBuf>,
    /// The private port, and who may use it.
    pub top: Option<(SocketAddr, Access)>,
}

/// Serves until a signal says to stop. `started` is called once the listeners are up.
pub fn run(options: Options, started: impl FnOnce(&Status)) -> Result<()> {
    let Options {
        config,
        corefile,
        overrides,
        placement,
        role,
        record,
        cluster_zone,
        workers,
        pidfile,
        top,
    } = options;
    heap::prepare();
    if top.is_some() {
        crate::observe::top::enable();
    }
    let record = record::start(record)?;
    let files = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files });

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = workers.unwrap_or(cores.min(MAX_DEFAULT_WORKERS));
    let control = Builder::new_current_thread().enable_all().build()?;
    let data = Builder::new_multi_thread()
        .worker_threads(workers.min(cores))
        .thread_name("async")
        .on_thread_start(portolan_udp::prefer_short_slices)
        .enable_all()
        .build()?;
    let runtime = data.handle().clone();
    let role = Arc::new(Role::start(role, &runtime));
    let server = Server::new(Planner {
        overrides,
        placement,
        role,
        cluster_zone,
        default_workers: workers,
        runtime,
    });
    let result =
        control.block_on(serve(server, config, corefile, pidfile.as_ref(), top, record, started));
    data.shutdown_background();
    control.shutdown_background();
    result
}

async fn serve(
    mut server: Server,
    config: Config,
    corefile: Option<Corefile>,
    pidfile: Option<&PathBuf>,
    top: Option<(SocketAddr, Access)>,
    record: Option<Running>,
    started: impl FnOnce(&Status),
) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut quit = signal(SignalKind::quit())?;
    let reload = signal(SignalKind::user_defined1())?;
    let _ignored = (signal(SignalKind::hangup())?, signal(SignalKind::user_defined2())?);
    let _pidfile = pidfile.map(PidFile::write).transpose()?;

    server.take_over();
    let mut _top_port = None;
    let life = async {
        let reloader = Reloader::start(&mut server, config, corefile, reload).await?;
        _top_port = top.and_then(|(address, access)| server.open_top(address, access));
        started(&server.status());
        reloader.follow(&mut server).await
    };
    let lameduck = tokio::select! {
        result = life => return result,
        _ = quit.recv() => return Ok(()),
        _ = interrupt.recv() => Duration::ZERO,
        _ = terminate.recv() => server.status().lameduck(),
    };

    tokio::select! {
        () = shut_down(server, lameduck, interrupt, record) => {}
        _ = quit.recv() => {}
    }
    Ok(())
}

async fn shut_down(
    server: Server,
    lameduck: Duration,
    mut interrupt: Signal,
    record: Option<Running>,
) {
    server.stop_being_ready();
    let linger = async {
        if !lameduck.is_zero() {
            info!("plugin/health: Going into lameduck mode for {}", format_duration(lameduck));
            _ = tokio::time::timeout(lameduck, interrupt.recv()).await;
        }
    };
    tokio::join!(linger, lease::lapse());
    info!("Shutting down");
    let role = server.status().role.clone();
    _ = tokio::time::timeout(DRAIN_TIMEOUT, server.drain()).await;
    if let Some(record) = record {
        record.finish(Vec::from_iter(role.relay().and_then(|relay| relay.central.service()))).await;
    }
}

struct PidFile<'a>(&'a PathBuf);

impl<'a> PidFile<'a> {
    fn write(path: &'a PathBuf) -> Result<Self> {
        std::fs::write(path, format!("{}\n", std::process::id()))
            .with_context(|| format!("cannot write the pid file {}", path.display()))?;
        Ok(Self(path))
    }
}

impl Drop for PidFile<'_> {
    fn drop(&mut self) {
        _ = std::fs::remove_file(self.0);
    }
}

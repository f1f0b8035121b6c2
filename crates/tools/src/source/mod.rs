//! Where `uses` and the page get their facts: one server, a cluster's servers, or their logs.

mod aliases;
mod log;
mod log_text;
mod owners;

use std::cell::RefCell;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use kube::config::Kubeconfig;
use portolan_admin::top;
use portolan_admin::uses::{self, Decision, Question, Role, UsesReport, Verdict};
use tokio::runtime::Handle;
use tokio::sync::mpsc::Receiver;
use tokio::task::spawn_blocking;
use tracing::warn;

use self::aliases::Aliases;
pub use self::aliases::alias_target;
use self::log::Log;
pub use self::log_text::find_log_lines;
use self::owners::Owners;
use crate::config_flags::ConfigFlags;
use crate::remote::{Peer, Remote, Servers};
use crate::tail::{self, TailEvent, TailFilter};
use crate::top::{Summary, Target};

/// The most bytes of names in a request, whose whole limit is 1 MiB.
const MAX_NAME_BYTES: usize = 128 << 10;

/// The rows of each table in a [`Summary`].
const SUMMARY_ROWS: usize = 10;

/// The flags that choose a [`Source`].
#[derive(Args)]
pub struct SourceArgs {
    /// Read log lines from these files, or - for standard input, and ask no server
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["cluster", "top"])]
    from: Vec<PathBuf>,

    /// What the server was given as --top [default: $PORTOLAN_TOP, or 127.0.0.1:9553]
    #[arg(long, value_name = "ADDRESS", value_parser = top::parse_address)]
    #[arg(conflicts_with = "cluster")]
    top: Option<SocketAddr>,

    #[command(flatten)]
    remote: Remote,
}

/// Servers or logs, and the API server if any flag names a cluster.
pub struct Source {
    origin: Origin,
    client: Option<kube::Client>,
    remote: Remote,
}

enum Origin {
    Servers(Servers),
    Logs(Vec<Log>),
}

impl SourceArgs {
    /// Reads the kubeconfig, if there is one to read. It contacts no server yet.
    pub async fn open(&self) -> Result<Source> {
        let (origin, client) = if self.from.is_empty() {
            let (servers, client) = self.remote.connect(self.top, false).await?;
            (Origin::Servers(servers), client)
        } else {
            let logs = self.from.iter().cloned().map(Log::new).collect();
            (Origin::Logs(logs), self.remote.client(false).await?)
        };
        Ok(Source { origin, client, remote: self.remote.clone() })
    }
}

impl Source {
    /// The server whose private port is at `address`.
    pub fn local(address: SocketAddr) -> Self {
        let origin = Origin::Servers(Servers::Local(address));
        Self { origin, client: None, remote: Remote::default() }
    }

    /// Copies standard input and other pipes to temporary files, so that they can be read again.
    pub fn spool(&mut self) -> Result<()> {
        match &mut self.origin {
            Origin::Logs(logs) => logs.iter_mut().try_for_each(Log::spool),
            Origin::Servers(_) => Ok(()),
        }
    }

    /// The flags with which `explain` reads the same cluster, if any flag names one.
    pub fn config_flags(&self) -> Option<ConfigFlags> {
        let (kubeconfig, context) = (self.remote.kubeconfig.clone(), self.remote.context.clone());
        self.client.as_ref().map(|_| ConfigFlags { kubeconfig, context, ..ConfigFlags::default() })
    }

    /// The kubeconfig's context, if any flag names a cluster.
    pub fn context(&self) -> Option<String> {
        let current = || {
            let path = self.remote.kubeconfig.as_ref();
            path.map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?.current_context
        };
        self.client.as_ref().and_then(|_| self.remote.context.clone().or_else(current))
    }

    /// What it reads, in a few words.
    pub fn title(&self) -> String {
        match &self.origin {
            Origin::Logs(_) => "Log lines".into(),
            Origin::Servers(Servers::Local(address)) => format!("The server at {address}"),
            Origin::Servers(_) => self.context().unwrap_or_default(),
        }
    }

    pub(crate) fn client(&self) -> Option<&kube::Client> {
        self.client.as_ref()
    }

    pub(crate) fn is_log(&self) -> bool {
        matches!(self.origin, Origin::Logs(_))
    }

    /// A warning, if the cluster has servers that were not asked for `report`.
    pub fn unasked(&self, report: &UsesReport) -> Option<&'static str> {
        let has_peers = report.servers.iter().any(|server| server.role != Role::Alone);
        match self.origin {
            Origin::Servers(Servers::Local(_)) if has_peers => {
                Some("This server has only its share of the lookups. --cluster reads them all.")
            }
            _ if self.remote.node.is_some() => {
                Some("--node leaves out the other servers, which may answer this node's pods too.")
            }
            _ => None,
        }
    }

    /// The finished sum of all reports. Where only an address is known, its pod is named if it can be.
    pub async fn gather(&self, question: &Question) -> Result<UsesReport> {
        let service = match &question.target {
            Some(uses::Target::Service(service)) => Some(service),
            _ => None,
        };
        let aliases = match &self.client {
            Some(client) if service.is_some() || question.services => Aliases::list(client).await,
            _ => Ok(Aliases::default()),
        };
        let mut question = question.clone();
        if let (Ok(aliases), Some(service)) = (&aliases, service) {
            question.aliases = aliases.leading_to(service);
        }
        let question = &question;
        let mut report = match self.client.as_ref().filter(|_| !question.services) {
            Some(client) => self.read_and_name(client, question).await?,
            None => self.read(question).await?,
        };
        match aliases {
            Ok(aliases) => aliases.credit_targets(&mut report.services),
            Err(error) => report.unread.push(format!("uses through ExternalNames: {error:#}")),
        }
        report.servers.sort_by(|a, b| a.host.cmp(&b.host));
        let is_denial = |decision: &Decision| decision.verdict != Verdict::Allowed;
        report.uses.retain(|used| !question.denied || used.decisions.iter().any(is_denial));
        report.finish(question);
        Ok(report)
    }

    async fn read_and_name(
        &self,
        client: &kube::Client,
        question: &Question,
    ) -> Result<UsesReport> {
        let lacks_pods = |report: &UsesReport| report.servers.iter().any(|one| !one.knows_pods);
        let is_filtered = question.namespace.is_some() || question.workload.is_some();
        // Listing all pods is slow, so it waits until it is needed. A pipe can be read only once.
        if !is_filtered || question.namespace.is_none() && !self.is_log() {
            let mut report = self.read(question).await?;
            if !is_filtered || !lacks_pods(&report) {
                match Owners::of_clients(client, &report).await {
                    Ok(owners) => owners.rename(&mut report, question),
                    Err(error) => warn!("some clients are shown as addresses: {error:#}"),
                }
                return Ok(report);
            }
        }
        let owners = Owners::listed(client, question.namespace.as_deref()).await;
        let clients = owners.iter().flat_map(|owners| owners.addresses(question)).collect();
        let mut report = self.read(&Question { clients, ..question.clone() }).await?;
        match owners {
            Ok(owners) => owners.rename(&mut report, question),
            Err(error) if lacks_pods(&report) => report.unread.push(format!("{error:#}")),
            Err(_) => {}
        }
        Ok(report)
    }

    /// Reads the report. A pair may fail on one server or in one period, and succeed later in another.
    /// So the pairs that `failed` and `denied` select are read again without those filters.
    async fn read(&self, question: &Question) -> Result<UsesReport> {
        let mut whole = Question { failed: false, denied: false, ..question.clone() };
        let servers = match &self.origin {
            Origin::Servers(servers) => servers,
            Origin::Logs(logs) => {
                let logs = logs.clone();
                return spawn_blocking(move || log::read(&logs, &whole)).await?;
            }
        };
        let report = ask(servers, question).await?;
        if whole == *question || report.uses.is_empty() || report.servers.len() == 1 {
            return Ok(report);
        }
        whole.names = report.uses.into_iter().map(|used| used.name).collect();
        if whole.names.iter().map(String::len).sum::<usize>() > MAX_NAME_BYTES {
            whole.names.clear();
        }
        ask(servers, &whole).await
    }

    /// What `top -o json` prints, with each server's trouble.
    pub async fn summary(&self) -> Result<Summary> {
        Target::new(self.servers()?, self.client.clone(), None).read(SUMMARY_ROWS).await
    }

    /// Follows the servers' queries until the receiver is dropped.
    pub fn tail(&self, filter: TailFilter) -> Result<Receiver<TailEvent>> {
        let (servers, client, runtime) = (self.servers()?, self.client.clone(), Handle::current());
        let (sender, receiver) = tail::channel();
        // The future is not `Send`, so it is made on the thread that runs it.
        std::thread::Builder::new().name("tail".into()).spawn(move || {
            if let Err(error) = runtime.block_on(tail::follow(servers, client, filter, &sender)) {
                _ = sender.blocking_send(TailEvent::Note { note: format!("{error:#}") });
            }
        })?;
        Ok(receiver)
    }

    fn servers(&self) -> Result<Servers> {
        match &self.origin {
            Origin::Servers(servers) => Ok(servers.clone()),
            Origin::Logs(_) => bail!("this needs running servers, and --from reads only logs"),
        }
    }
}

async fn ask(servers: &Servers, question: &Question) -> Result<UsesReport> {
    // Each report is added as it comes, so memory grows with the number of pairs, and not of servers.
    let sum = RefCell::new(UsesReport::default());
    let add = async |peer: &Peer| {
        let reply = peer.post(uses::PATH, question).await?;
        let mut report: UsesReport = reply.json_within(2 * uses::MAX_REPLY).await?;
        let server = report.servers.first_mut().context("it is not Portolan")?;
        if let Peer::Pod(..) = peer {
            server.host = peer.title();
        }
        let mut sum = sum.borrow_mut();
        sum.merge(report);
        // Each server lists every Service, and only `finish` joins the copies.
        if question.services {
            sum.finish(question);
        }
        Ok(())
    };
    let answers = servers.clone().ask(add).await?;
    let mut sum = sum.into_inner();
    sum.unread.extend(answers.problems.into_iter().chain(answers.doubts));
    Ok(sum)
}

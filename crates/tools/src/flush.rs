//! `portolan flush`: makes running servers forget what their upstreams said.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args};
use portolan_admin::flush::{self, Flushed};
use portolan_admin::selection::Names;
use portolan_admin::top;
use portolan_wire::NameBuf;

use super::inspect;
use super::present::{self, counted, escape, some_of};
use super::remote::{Answers, Peer, Remote, Servers};

const EXAMPLES: &str = "\
Examples:
  portolan flush api.example.com --cluster       One name, on all replicas
  portolan flush --zone example.com --cluster    That name and all below it
  portolan flush --all                           The server on this machine, or in this pod";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("what").required(true), mut_arg("kubeconfig", in_cluster))]
#[command(mut_arg("context", in_cluster))]
pub struct Flush {
    /// Forget this name, for every type, and the aliases that lead to it
    #[arg(group = "what", value_parser = one_name)]
    name: Option<NameBuf>,

    /// Forget this name and all below it
    #[arg(long, group = "what", value_parser = inspect::suffix)]
    zone: Option<NameBuf>,

    /// Forget everything
    #[arg(long, group = "what")]
    all: bool,

    /// Forget even the answers that cannot be fetched again, since their upstreams are failing
    #[arg(long)]
    force: bool,

    #[arg(short, long, hide = true, value_parser = no_namespace)]
    namespace: Option<String>,

    /// What the server was given as --top [default: $PORTOLAN_TOP, or 127.0.0.1:9553]
    #[arg(long, value_name = "ADDRESS", value_parser = top::parse_address)]
    #[arg(conflicts_with_all = ["cluster", "kubeconfig", "context"])]
    top: Option<SocketAddr>,

    #[command(flatten)]
    remote: Remote,
}

/// Makes the flag require `--cluster`, since a user who names a cluster does not mean to flush the
/// server on this machine.
fn in_cluster(argument: clap::Arg) -> clap::Arg {
    argument.requires("cluster")
}

/// A wildcard would be taken for a name, and flush nothing.
fn one_name(text: &str) -> Result<NameBuf, String> {
    match text != "." && text.starts_with(['*', '.']) {
        true => Err("for a name and all below it, use --zone. For every name, use --all".into()),
        false => text.parse::<NameBuf>().map_err(|error| error.to_string()),
    }
}

fn no_namespace(_: &str) -> Result<String, &'static str> {
    Err("-n names the clients, and they all share the cache. For the replicas' namespace, use \
         --server-namespace")
}

/// Fails if the flush would leave clients with no answer. A server that cannot say is passed over.
async fn ensure_replaceable(servers: &mut Servers, names: &Names) -> Result<()> {
    let preview = async |peer: &Peer| peer.post(flush::PREVIEW_PATH, names).await?.json().await;
    let given = servers.ask(preview).await.map(|answers| answers.given).unwrap_or_default();
    let harmed = given.into_iter().map(|(_, flushed): (_, Flushed)| flushed);
    let harmed = Vec::from_iter(harmed.filter(|flushed| flushed.irreplaceable > 0));
    if harmed.is_empty() {
        return Ok(());
    }
    let examples: BTreeSet<_> = harmed.iter().flat_map(|flushed| &flushed.examples).collect();
    bail!(
        "nothing was flushed. It would remove {} from {} whose upstreams are failing, for {}. What \
         is removed cannot be fetched again, so those lookups would fail. To flush anyway, add --force",
        counted(harmed.iter().map(|flushed| flushed.irreplaceable).sum(), "answer"),
        counted(harmed.len(), "server"),
        escape(some_of(examples.into_iter().cloned()))
    )
}

impl Flush {
    pub fn run(self) -> Result<ExitCode> {
        let names = match self.name {
            Some(name) => Names::Name(name),
            None => Names::Zone(self.zone.unwrap_or(NameBuf::ROOT)),
        };
        let flush = async |peer: &Peer| peer.post(flush::PATH, &names).await?.json().await;
        let Answers { given, problems, doubts } = inspect::run(async {
            let (mut servers, _) = self.remote.connect(self.top, false).await?;
            if !self.force {
                ensure_replaceable(&mut servers, &names).await?;
            }
            servers.ask(flush).await
        })?;
        present::print(|out| {
            given.iter().try_for_each(|(peer, Flushed { entries, irreplaceable, .. })| {
                let noun = if *entries == 1 { "entry" } else { "entries" };
                write!(out, "{}: flushed {entries} {noun}", escape(peer.title()))?;
                match irreplaceable {
                    0 => writeln!(out),
                    _ => writeln!(out, ", of which {irreplaceable} cannot be fetched again now"),
                }
            })
        })?;
        problems.iter().chain(&doubts).for_each(|text| eprintln!("portolan: {}", escape(text)));
        Ok(if problems.is_empty() && doubts.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

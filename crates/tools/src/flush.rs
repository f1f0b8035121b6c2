//! `portolan flush`: makes running servers forget what their upstreams said.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgGroup, Args};
use portolan_admin::flush::{self, Flushed};
use portolan_admin::selection::Names;
use portolan_admin::top;
use portolan_wire::NameBuf;

use super::inspect;
use super::present::{self, escape};
use super::remote::{self, Answers, Peer, Remote};

const EXAMPLES: &str = "\
Examples:
  portolan flush api.example.com --cluster       One name, on all replicas
  portolan flush --zone example.com --cluster    That name and all below it
  portolan flush --all                           The server on this machine, or in this pod";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("server_namespace", remote::as_namespace))]
#[command(group = ArgGroup::new("what").required(true), mut_arg("kubeconfig", in_cluster))]
#[command(mut_arg("context", in_cluster))]
pub struct Flush {
    /// Forget this name, for every type, and the aliases that lead to it
    #[arg(group = "what")]
    name: Option<NameBuf>,

    /// Forget this name and all below it
    #[arg(long, group = "what")]
    zone: Option<NameBuf>,

    /// Forget everything
    #[arg(long, group = "what")]
    all: bool,

    /// What the server was given as --top [default: $PORTOLAN_TOP, or 127.0.0.1:9553]
    #[arg(long, value_name = "ADDRESS", value_parser = top::parse_address)]
    #[arg(conflicts_with_all = ["cluster", "kubeconfig", "context"])]
    top: Option<SocketAddr>,

    #[command(flatten)]
    remote: Remote,
}

/// Whoever names a cluster does not mean to flush the server on this machine.
fn in_cluster(argument: clap::Arg) -> clap::Arg {
    argument.requires("cluster")
}

impl Flush {
    pub fn run(self) -> Result<ExitCode> {
        let names = match self.name {
            Some(name) => Names::Name(name),
            None => Names::Zone(self.zone.unwrap_or(NameBuf::ROOT)),
        };
        let flush = async |peer: &Peer| peer.post(flush::PATH, &names).await?.json().await;
        let Answers { given, problems, doubts } =
            inspect::run(async { self.remote.connect(self.top, false).await?.0.ask(flush).await })?;
        present::print(|out| {
            given.iter().try_for_each(|(peer, Flushed { entries, .. })| {
                let noun = if *entries == 1 { "entry" } else { "entries" };
                writeln!(out, "{}: flushed {entries} {noun}", escape(peer.title()))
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

//! `portolan tail`: the queries of running servers, as they are answered.

mod follow;
mod print;

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use portolan_admin::selection::Clients;
use portolan_admin::tail::Subscription;
use portolan_admin::top;
use portolan_wire::NameBuf;
use tokio::sync::mpsc;

use self::follow::Follower;
use self::print::Printer;
use super::inspect::{self, object_name};
use super::present::Format;
use super::remote::{Namer, PodFilter, Remote, pod_name};

const EXAMPLES: &str = "\
Examples:
  portolan tail                                  The server on this machine, or in this pod
  portolan tail --cluster --pod shop/web-0       One pod's queries, on all replicas
  portolan tail --cluster -n shop --failed
  portolan tail --cluster --name example.com -o json | jq .upstream";

/// Lines that may wait to be printed. Beyond this the servers wait, and count what is missed.
const BACKLOG: usize = 1024;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Tail {
    /// What the server was given as --top [default: $PORTOLAN_TOP, or 127.0.0.1:9553]
    #[arg(value_parser = top::parse_address, conflicts_with = "cluster")]
    address: Option<SocketAddr>,

    /// Only this pod's queries
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = pod_name)]
    pod: Option<PodFilter>,

    /// Only the queries of this namespace's pods
    #[arg(short, long, alias = "client-namespace", value_parser = object_name)]
    #[arg(conflicts_with = "pod")]
    namespace: Option<String>,

    /// Only this name and those below it
    #[arg(long, value_name = "SUFFIX")]
    name: Option<NameBuf>,

    /// Only queries that got any code but NOERROR, or no reply
    #[arg(long)]
    failed: bool,

    /// How to print them; json gives one object a line
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    remote: Remote,
}

impl Tail {
    pub fn run(self) -> Result<ExitCode> {
        inspect::run(self.show()).map(|()| ExitCode::SUCCESS)
    }

    async fn show(self) -> Result<()> {
        let filter = self.pod.or(self.namespace.map(PodFilter::namespace));
        let (servers, client) = self.remote.connect(self.address, filter.is_some()).await?;
        let subscription = Subscription {
            id: rand::random(),
            clients: Clients::default(),
            suffix: self.name.unwrap_or(NameBuf::ROOT),
            failed: self.failed,
        };
        // A filter's pods are listed with their names, so there is nothing more to look up.
        let namer = client.clone().filter(|_| filter.is_none()).map(Namer::new);
        let (sender, receiver) = mpsc::channel(BACKLOG);
        let follower = Follower::new(servers, filter.zip(client), subscription, sender);
        tokio::select! {
            result = follower.run() => result,
            result = Printer::new(self.output, namer).run(receiver) => result,
        }
    }
}

//! `portolan tail`: the queries of running servers, as they are answered.

mod events;
mod follow;
mod print;

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use portolan_admin::top;
use portolan_wire::NameBuf;

pub use self::events::{TailEvent, TailFilter, channel, follow};
use self::print::Printer;
use super::inspect::{self, object_name};
use super::present::Format;
use super::remote::{PodFilter, Remote, pod_name};

const EXAMPLES: &str = "\
Examples:
  portolan tail                                  The server on this machine, or in this pod
  portolan tail --cluster --pod shop/web-0       One pod's queries, on all replicas
  portolan tail --cluster -n shop --failed
  portolan tail --cluster --name example.com -o json | jq .upstream";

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
    #[arg(long, value_name = "SUFFIX", value_parser = inspect::suffix)]
    name: Option<NameBuf>,

    /// Only queries that got any code but NOERROR, a stale answer or no reply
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
        let pods = self.pod.or(self.namespace.map(PodFilter::namespace));
        let (servers, client) = self.remote.connect(self.address, pods.is_some()).await?;
        let filter = TailFilter { pods, suffix: self.name, failed: self.failed };
        let (sender, receiver) = channel();
        // The printer ends when the sender has gone, after the last event.
        let following = async move { follow(servers, client, filter, &sender).await };
        let (followed, printed) = tokio::join!(following, Printer::new(self.output).run(receiver));
        followed.and(printed)
    }
}

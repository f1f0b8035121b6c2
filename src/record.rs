//! The flags of the record of uses.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use portolan_admin::uses::Role;
use portolan_cluster::PodsForRecord;
use portolan_records::Key;
use portolan_server::{Heir, RecordOptions, RoleOptions};
use portolan_wire::NameBuf;

use crate::own_node::service;

#[derive(Args)]
#[command(next_help_heading = "The record of uses")]
pub struct RecordFlags {
    /// The memory for a week of which workload uses which name, or 0 for no record
    #[arg(long, value_name = "MB", env = "PORTOLAN_RECORD_SIZE", default_value_t = 16)]
    #[arg(value_parser = clap::value_parser!(u16).range(..=1024))]
    record_size: u16,

    /// Watch pods to know each client's workload, even if the Corefile needs none
    #[arg(long, env = "PORTOLAN_RECORD_PODS")]
    record_pods: bool,

    /// Also write the record to the log this often, such as 5m, as a JSON line for each pair
    #[arg(long, value_name = "PERIOD", env = "PORTOLAN_RECORD_LOG", value_parser = period)]
    record_log: Option<Duration>,

    /// Save the record here [default: the state directory]
    #[arg(long, value_name = "DIR", env = "PORTOLAN_RECORD_DIR")]
    record_dir: Option<PathBuf>,

    /// The cluster's domain, if the Corefile has no `kubernetes`
    #[arg(
        long,
        value_name = "ZONE",
        env = "PORTOLAN_RECORD_ZONE",
        default_value = "cluster.local"
    )]
    pub record_zone: NameBuf,

    /// On stopping, hand the record to a replica: their Service as NAMESPACE/NAME, or IP:PORT
    #[arg(long, value_name = "WHERE", env = "PORTOLAN_RECORD_HEIR", value_parser = heir)]
    record_heir: Option<Heir>,

    /// Take over the records of this Service's endpoints, and of those of --node-servers
    #[arg(long, value_name = "NAMESPACE/NAME", env = "PORTOLAN_RECORD_PEERS", value_parser = service)]
    record_peers: Option<Key>,
}

fn period(text: &str) -> Result<Duration, String> {
    let period = portolan_corefile::parse_duration(text)?;
    let is_sound = (1..=24 * 3600).contains(&period.as_secs());
    is_sound.then_some(period).ok_or_else(|| "write a period from 1s to 24h, such as 5m".into())
}

fn heir(text: &str) -> Result<Heir, &'static str> {
    let address = text.parse::<SocketAddr>().map(Heir::Address);
    address.or_else(|_| service(text).map(Heir::Service))
}

impl RecordFlags {
    pub fn pods(&self) -> PodsForRecord {
        match (self.record_size, self.record_pods) {
            (0, _) => PodsForRecord::Never,
            (_, false) => PodsForRecord::IfWatched,
            (_, true) => PodsForRecord::Always,
        }
    }

    /// A node's server hands its record to the replicas that it relays to.
    pub fn options(&self, state_dir: Option<&Path>, role: &RoleOptions) -> RecordOptions {
        let central = role.node.iter().flat_map(|node| &node.directory.fixed);
        RecordOptions {
            budget: usize::from(self.record_size) * 1_000_000,
            directory: self.record_dir.as_deref().or(state_dir).map(Path::to_owned),
            log_period: self.record_log,
            role: match (&role.node, &self.record_peers) {
                (Some(_), _) => Role::Node,
                (None, Some(_)) => Role::Replica,
                (None, None) => Role::Alone,
            },
            heirs: self
                .record_heir
                .iter()
                .cloned()
                .chain(central.copied().map(Heir::Address))
                .collect(),
            replicas: self.record_peers.clone(),
            nodes: role.node_servers.clone(),
        }
    }
}

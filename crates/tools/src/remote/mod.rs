//! For commands that talk to running servers: one on this machine, or a cluster's replicas.

mod clients;
mod deadline;
mod peer;
pub mod pods;
mod replicas;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use portolan_cluster::Connection;

pub use self::clients::{Namer, PodFilter, PodsByAddress, pod_name};
pub use self::deadline::in_time;
pub use self::peer::{Peer, Reply};
use self::replicas::Replicas;
use super::inspect::object_name;

/// The flags that say which servers a command is for.
#[derive(Args, Clone, Default)]
pub struct Remote {
    /// Use all of the cluster's replicas, through port-forwarding
    #[arg(long, help_heading = "A whole cluster")]
    cluster: bool,

    /// Look for replicas only in this namespace
    #[arg(long, value_name = "NAMESPACE", requires = "cluster", help_heading = "A whole cluster")]
    #[arg(value_parser = object_name)]
    server_namespace: Option<String>,

    /// The replicas' labels [default: those of the chart, or k8s-app=kube-dns]
    #[arg(short = 'l', long, requires = "cluster", help_heading = "A whole cluster")]
    selector: Option<String>,

    /// Use only the servers that run on this node
    #[arg(long, value_name = "NAME", requires = "cluster", help_heading = "A whole cluster")]
    #[arg(value_parser = object_name)]
    pub node: Option<String>,

    /// The kubeconfig to use [default: the usual one, or the pod's service account]
    #[arg(long, value_name = "FILE", help_heading = "A whole cluster")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", help_heading = "A whole cluster")]
    pub context: Option<String>,
}

#[derive(Clone)]
pub enum Servers {
    Local(SocketAddr),
    Cluster(Box<Replicas>),
}

/// What the servers said. At least one of them answered.
pub struct Answers<T> {
    pub given: Vec<(Peer, T)>,
    /// Why each of the other replicas did not answer.
    pub problems: Vec<String>,
    /// Why each DNS pod that may run some other server did not answer.
    pub doubts: Vec<String>,
}

impl Remote {
    /// Gives the servers, and a client of the API server if any flag calls for one.
    pub async fn connect(
        &self,
        address: Option<SocketAddr>,
        needs_pods: bool,
    ) -> Result<(Servers, Option<kube::Client>)> {
        let client = self.client(needs_pods).await?;
        let servers = match client.clone().filter(|_| self.cluster) {
            Some(client) => {
                let (namespace, selector) = (self.server_namespace.clone(), self.selector.clone());
                let replicas = Replicas::new(client, namespace, selector, self.node.clone());
                Servers::Cluster(Box::new(replicas))
            }
            None => Servers::Local(address.map_or_else(peer::address_beside, Ok)?),
        };
        Ok((servers, client))
    }

    /// A client of the API server, if `is_needed` or any flag calls for one.
    pub async fn client(&self, is_needed: bool) -> Result<Option<kube::Client>> {
        let connection = match (self.kubeconfig.clone(), self.context.clone()) {
            (None, None) if !self.cluster && !is_needed => return Ok(None),
            (None, None) => Connection::Default,
            (path, context) => Connection::Kubeconfig { path, context },
        };
        Ok(Some(portolan_cluster::client(&connection).await?))
    }
}

impl Servers {
    /// Puts a request to each server that runs now.
    pub async fn ask<T>(&mut self, ask: impl AsyncFn(&Peer) -> Result<T>) -> Result<Answers<T>> {
        let address = match self {
            Self::Local(address) => *address,
            Self::Cluster(replicas) => return replicas.ask(ask).await,
        };
        let peer = Peer::Local(address);
        let answer = ask(&peer).await.map_err(|error| {
            anyhow!(
                "cannot use a server at {address}: {error:#}. Give the address of its --top, or \
                 use --cluster for the replicas in a cluster"
            )
        })?;
        Ok(Answers { given: vec![(peer, answer)], problems: Vec::new(), doubts: Vec::new() })
    }
}

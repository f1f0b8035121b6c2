//! `portolan ui --example`: a made-up cluster for a real server, with no packet leaving loopback.

mod history;
mod manifests;
mod traffic;
mod world;

use std::collections::HashMap;
use std::fs;
use std::future::ready;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::stream::{LocalBoxStream, StreamExt};
use portolan_admin::uses::{Question, UsesReport, Workload};
use tempfile::TempDir;

use self::world::{Client, DOMAIN};
use crate::site::Site;
use crate::source::{Pending, Servers, Source, TailEvent, TailFilter};
use crate::words::now;

/// The files and the upstream of a server that the caller runs.
pub struct Example {
    folder: TempDir,
    clients: Rc<[Client]>,
    upstream: UdpSocket,
    dns: SocketAddr,
    /// A free address for the server's private port.
    pub private: SocketAddr,
}

impl Example {
    /// Writes the files of a cluster with at least this many workloads.
    pub fn new(workloads: usize) -> Result<Self> {
        let any_port = (Ipv4Addr::LOCALHOST, 0);
        let upstream = UdpSocket::bind(any_port)?;
        upstream.set_nonblocking(true)?;
        let free = [TcpListener::bind(any_port)?, TcpListener::bind(any_port)?];
        let example = Self {
            folder: tempfile::tempdir().context("cannot make a folder for the example")?,
            clients: world::clients(workloads).into(),
            upstream,
            dns: free[0].local_addr()?,
            private: free[1].local_addr()?,
        };
        let (port, upstream) = (example.dns.port(), example.upstream.local_addr()?);
        let corefile = format!(
            ".:{port} {{
                bind 127.0.0.1
                kubernetes {DOMAIN} in-addr.arpa {{
                    pods verified
                }}
                dns_policy
                cache 30
                forward . {upstream}
            }}\n"
        );
        fs::write(example.corefile(), corefile)?;
        fs::write(example.manifests(), manifests::list(&example.clients).to_string())?;
        Ok(example)
    }

    pub fn corefile(&self) -> PathBuf {
        self.folder.path().join("Corefile")
    }

    pub fn manifests(&self) -> PathBuf {
        self.folder.path().join("cluster.json")
    }

    /// The pages of `server`, with an invented past.
    pub fn site(&self, server: Box<dyn Source>) -> Site {
        let clients = self.clients.clone();
        Site::of_example(Box::new(WithHistory { server, clients, began: now() }))
    }

    /// Makes the pods' lookups and answers as their upstream, until it is dropped.
    pub async fn run(&self) -> Result<()> {
        let upstream = tokio::net::UdpSocket::from_std(self.upstream.try_clone()?)?;
        tokio::select! {
            () = traffic::look_up(&self.clients, self.dns) => Ok(()),
            result = traffic::answer(upstream) => result.context("the example's upstream failed"),
        }
    }
}

struct WithHistory {
    server: Box<dyn Source>,
    clients: Rc<[Client]>,
    began: u64,
}

impl Source for WithHistory {
    fn uses<'a>(&'a self, question: &'a Question) -> Pending<'a, UsesReport> {
        Box::pin(async move {
            let mut report = self.server.uses(question).await?;
            history::add(&mut report, question, &self.clients, self.began);
            report.finish(question);
            for server in &mut report.servers {
                server.complete_since = self.began - history::SECONDS;
            }
            Ok(report)
        })
    }

    fn servers(&self) -> Pending<'_, Servers> {
        self.server.servers()
    }

    fn explain<'a>(
        &'a self,
        name: &'a str,
        namespace: Option<&'a str>,
        pod: Option<&'a str>,
    ) -> Pending<'a, serde_json::Value> {
        self.server.explain(name, namespace, pod)
    }

    /// Only an API server could name the pods, so this does.
    fn tail(&self, mut filter: TailFilter) -> Result<LocalBoxStream<'static, TailEvent>> {
        let (wanted, mut pods) = (filter.namespace.take(), HashMap::new());
        for Client { workload: Workload { namespace, .. }, pods: own, .. } in self.clients.iter() {
            for (name, address) in own {
                if wanted.as_ref().is_none_or(|wanted| wanted == namespace) {
                    pods.insert(IpAddr::from(*address), format!("{namespace}/{name}"));
                }
            }
        }
        let named = move |event| match event {
            TailEvent::Query(seen, _) => {
                let pod = pods.get(&seen.client).cloned();
                (pod.is_some() || wanted.is_none()).then_some(TailEvent::Query(seen, pod))
            }
            other => Some(other),
        };
        Ok(self.server.tail(filter)?.filter_map(move |event| ready(named(event))).boxed_local())
    }
}

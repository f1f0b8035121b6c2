//! Reads the servers' reports, and makes one summary of them.

use std::time::Duration;

use anyhow::Result;
use portolan_admin::selection::Clients;
use portolan_admin::top::{self, TopReport};

use super::summary::Summary;
use crate::remote::{Namer, Peer, PodFilter, PodsByAddress, Servers};

/// The servers that are watched.
pub struct Target {
    servers: Servers,
    filter: Option<(PodFilter, kube::Client)>,
    namer: Option<Namer>,
}

impl Target {
    pub fn new(servers: Servers, client: Option<kube::Client>, filter: Option<PodFilter>) -> Self {
        Self { servers, filter: filter.zip(client.clone()), namer: client.map(Namer::new) }
    }

    pub async fn read(&mut self, rows: usize) -> Result<Summary> {
        let pods = match &self.filter {
            Some((filter, client)) => Some(filter.addresses(client).await?),
            None => None,
        };
        let clients = Clients(pods.as_ref().map(|pods| pods.keys().copied().collect()));
        let read =
            async |peer: &Peer| peer.post(top::PATH, &clients).await?.json::<TopReport>().await;
        let answers = self.servers.ask(read).await?;

        let (mut merged, mut problems) = (TopReport::default(), answers.problems);
        for (peer, mut report) in answers.given {
            if let Peer::Pod(..) = peer {
                report.servers.iter_mut().for_each(|server| server.host = peer.title());
            }
            if pods.is_some() && !report.filtered {
                problems.push(format!("{} is too old to filter, and is in no table", peer.title()));
                let TopReport { clients, names, failures, searches, .. } = &mut report;
                [clients, names, failures, searches].into_iter().for_each(Vec::clear);
            }
            merged.merge(report);
        }
        let filter = self.filter.as_ref().map(|(filter, _)| filter.title());
        if let Some(filter) =
            filter.as_ref().filter(|_| pods.as_ref().is_some_and(|all| all.is_empty()))
        {
            problems.push(format!("found no address for {filter}"));
        }
        let mut summary = Summary::new(merged, rows);
        if let Err(error) = self.name_clients(&mut summary, &pods.unwrap_or_default()).await {
            problems.push(format!("{error:#}"));
        }
        Ok(Summary { problems, filter, ..summary })
    }

    async fn name_clients(&mut self, summary: &mut Summary, listed: &PodsByAddress) -> Result<()> {
        let Some(namer) = &mut self.namer else { return Ok(()) };
        let trouble = summary.servers.iter_mut().flat_map(|server| &mut server.trouble);
        let trouble = trouble.filter_map(|one| Some((one.client.as_ref()?, &mut one.pod)));
        let clients = summary.clients.iter_mut().map(|one| (&one.address, &mut one.pod));
        let places =
            trouble.chain(clients).filter_map(|(text, pod)| Some((text.parse().ok()?, pod)));
        let places: Vec<_> = places.collect();
        let addresses = places.iter().map(|(address, _)| *address);
        let learnt = namer.learn(addresses.filter(|address| !listed.contains_key(address))).await;
        for (address, pod) in places {
            *pod = listed.get(&address).cloned().or_else(|| namer.name(address));
        }
        learnt
    }

    pub fn interval(&self) -> Duration {
        // Each reading of a replica, or of a filter's pods, is a request to the API server.
        let uses_api = matches!(self.servers, Servers::Cluster(_)) || self.filter.is_some();
        Duration::from_secs(if uses_api { 3 } else { 1 })
    }
}

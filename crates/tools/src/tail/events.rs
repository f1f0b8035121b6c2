//! The queries of running servers as a stream of events, with their clients by pod name.

use anyhow::{Error, Result, ensure};
use portolan_admin::selection::Clients;
use portolan_admin::tail::{Seen, Subscription};
use portolan_wire::NameBuf;
use serde::Serialize;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::follow::{Follower, Message};
use crate::inspect::object_name;
use crate::remote::{Namer, PodFilter, PodsByAddress, Servers, pod_name};

/// Lines that may wait at each stage. Beyond this the servers wait, and count what is missed.
pub const BACKLOG: usize = 1024;

/// Which queries to follow.
#[derive(Default)]
pub struct TailFilter {
    pub(super) pods: Option<PodFilter>,
    pub(super) suffix: Option<NameBuf>,
    pub(super) failed: bool,
}

/// What `tail -o json` prints, one a line. It sends notes to standard error.
#[derive(Serialize)]
#[serde(untagged)]
pub enum TailEvent {
    Query {
        #[serde(flatten)]
        seen: Box<Seen>,
        pod: Option<String>,
        server: String,
    },
    Missed {
        missed: u64,
        server: String,
    },
    Note {
        note: String,
    },
}

impl TailFilter {
    /// Takes the text of the flags `-n`, `--pod` and `--name`.
    pub fn new(
        namespace: Option<&str>,
        pod: Option<&str>,
        suffix: Option<&str>,
        failed: bool,
    ) -> Result<Self> {
        let of_namespace = namespace.map(|text| object_name(text).map(PodFilter::namespace));
        let pods = pod.map(pod_name).or(of_namespace).transpose().map_err(Error::msg)?;
        Ok(Self { pods, suffix: suffix.map(str::parse).transpose()?, failed })
    }
}

pub fn channel() -> (Sender<TailEvent>, Receiver<TailEvent>) {
    mpsc::channel(BACKLOG)
}

/// Sends events until their receiver has gone. Fails if no server can be followed at the start,
/// or when the only one goes.
pub async fn follow(
    servers: Servers,
    client: Option<kube::Client>,
    TailFilter { pods, suffix, failed }: TailFilter,
    out: &Sender<TailEvent>,
) -> Result<()> {
    ensure!(pods.is_none() || client.is_some(), "to follow pods, give --cluster or --kubeconfig");
    let (id, suffix) = (rand::random(), suffix.unwrap_or(NameBuf::ROOT));
    let subscription = Subscription { id, clients: Clients::default(), suffix, failed };
    // A filter's pods are listed with their names, so there is nothing more to look up.
    let namer = client.clone().filter(|_| pods.is_none()).map(Namer::new);
    let (sender, receiver) = mpsc::channel(BACKLOG);
    tokio::select! {
        result = Follower::new(servers, pods.zip(client), subscription, sender).run() => result,
        result = name_clients(receiver, namer, out) => result,
        () = out.closed() => Ok(()),
    }
}

async fn name_clients(
    mut messages: Receiver<Message>,
    mut namer: Option<Namer>,
    out: &Sender<TailEvent>,
) -> Result<()> {
    // The filter's pods in the last two listings, since queries of a pod that has gone may still
    // arrive.
    let mut pods: [PodsByAddress; 2] = Default::default();
    let (mut batch, mut has_warned) = (Vec::new(), false);
    let send = async |event| _ = out.send(event).await;
    while messages.recv_many(&mut batch, BACKLOG).await > 0 {
        let clients = batch.iter().filter_map(|message| match message {
            Message::Line(_, line) => Some(line.query.as_ref()?.client),
            _ => None,
        });
        if let Some(namer) = &mut namer
            && let Err(error) = namer.learn(clients).await
            && !std::mem::replace(&mut has_warned, true)
        {
            send(TailEvent::Note { note: format!("{error:#}") }).await;
        }
        for message in batch.drain(..) {
            match message {
                Message::Line(server, line) => {
                    if let Some(seen) = line.query.map(Box::new) {
                        let listed = pods.iter().find_map(|pods| pods.get(&seen.client).cloned());
                        let pod = listed.or_else(|| namer.as_ref()?.name(seen.client));
                        send(TailEvent::Query { seen, pod, server: server.to_string() }).await;
                    }
                    if line.missed > 0 {
                        send(TailEvent::Missed { missed: line.missed, server: server.to_string() })
                            .await;
                    }
                }
                Message::Pods(now) => pods[1] = std::mem::replace(&mut pods[0], now),
                Message::Note(note) => send(TailEvent::Note { note }).await,
                Message::Ended(error) => return Err(error),
            }
        }
    }
    Ok(())
}

//! Keeps a stream open to each server, while replicas and the pods of interest come and go.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use portolan_admin::selection::Clients;
use portolan_admin::tail::{self, Line, Subscription};
use tokio::sync::mpsc::Sender;
use tokio::task::JoinHandle;

use crate::remote::{Peer, PodFilter, PodsByAddress, Reply, Servers, in_time};

/// How often the replicas and the pods are listed again.
const INTERVAL: Duration = Duration::from_secs(3);

/// Far more than a server sends in one line.
const MAX_LINE: usize = 1 << 20;

/// What there is to print, in order.
pub enum Message {
    /// A line from the server that has this title.
    Line(Arc<str>, Box<Line>),
    /// The pods that the filter takes now.
    Pods(PodsByAddress),
    Note(String),
    /// The only server has gone.
    Ended(Error),
}

pub struct Follower {
    servers: Servers,
    filter: Option<(PodFilter, kube::Client)>,
    subscription: Subscription,
    out: Sender<Message>,
    /// By the server's title.
    streams: HashMap<String, Stream>,
    /// The problems of the last refresh. Each is printed once, however long it lasts.
    problems: Vec<String>,
}

struct Stream {
    reader: JoinHandle<()>,
    /// The clients that its server was last told.
    clients: Clients,
}

impl Follower {
    pub fn new(
        servers: Servers,
        filter: Option<(PodFilter, kube::Client)>,
        subscription: Subscription,
        out: Sender<Message>,
    ) -> Self {
        Self { servers, filter, subscription, out, streams: HashMap::new(), problems: Vec::new() }
    }

    /// Fails if no server can be followed at the start. Later faults are only noted.
    pub async fn run(mut self) -> Result<()> {
        let mut problems = self.refresh().await?;
        loop {
            for problem in problems.iter().filter(|problem| !self.problems.contains(problem)) {
                _ = self.out.send(Message::Note(problem.clone())).await;
            }
            self.problems = problems;
            tokio::time::sleep(INTERVAL).await;
            problems = self.refresh().await.unwrap_or_else(|error| vec![format!("{error:#}")]);
        }
    }

    /// Sends every server the current pods' addresses, and returns any problems.
    async fn refresh(&mut self) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        if let Some((filter, client)) = &self.filter {
            let pods = filter.addresses(client).await?;
            if pods.is_empty() {
                problems.push(format!("waiting for {} to have an address", filter.title()));
            }
            self.subscription.clients = Clients(Some(pods.keys().copied().collect()));
            _ = self.out.send(Message::Pods(pods)).await;
        }

        self.streams.retain(|_, stream| !stream.reader.is_finished());
        let (streams, subscription) = (&self.streams, &self.subscription);
        let subscribe = async |peer: &Peer| match streams.get(&peer.title()) {
            Some(stream) if stream.clients == subscription.clients => Ok(None),
            Some(_) => peer.post(tail::UPDATE_PATH, subscription).await.map(|_| None),
            None => peer.post(tail::PATH, subscription).await.map(Some),
        };
        let answers = self.servers.ask(subscribe).await?;
        for (peer, reply) in answers.given {
            let (title, clients) = (peer.title(), self.subscription.clients.clone());
            if let Some(reply) = reply {
                _ = self.out.send(Message::Note(format!("following {title}"))).await;
                let is_local = matches!(peer, Peer::Local(_));
                let reader =
                    tokio::spawn(read(title.as_str().into(), reply, is_local, self.out.clone()));
                self.streams.insert(title, Stream { reader, clients });
            } else if let Some(stream) = self.streams.get_mut(&title) {
                stream.clients = clients;
            }
        }
        Ok([problems, answers.problems, answers.doubts].concat())
    }
}

async fn read(server: Arc<str>, reply: Reply, is_local: bool, out: Sender<Message>) {
    let Err(error) = pass_on(&server, reply, is_local, &out).await else { return };
    let error = error.context(format!("lost {server}"));
    _ = out
        .send(if is_local { Message::Ended(error) } else { Message::Note(format!("{error:#}")) })
        .await;
}

async fn pass_on(
    server: &Arc<str>,
    mut reply: Reply,
    is_local: bool,
    out: &Sender<Message>,
) -> Result<()> {
    let mut unread = Vec::new();
    loop {
        // A server sends a line each second. A tunnel can break in silence, but loopback cannot.
        let piece = reply.next_piece();
        unread.extend(if is_local { piece.await? } else { in_time(piece).await? });
        let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        for text in unread[..whole].split_inclusive(|&byte| byte == b'\n') {
            let line = serde_json::from_slice(text).context("it is not of this version")?;
            if out.send(Message::Line(server.clone(), line)).await.is_err() {
                return Ok(());
            }
        }
        unread.drain(..whole);
        ensure!(unread.len() <= MAX_LINE, "it sends a line with no end");
    }
}

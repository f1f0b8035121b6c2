//! One query's trip to the central replicas.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use portolan_relay::{Central, Reason, Relayed, Request, Response};
use portolan_wire::{Query, Reply, Type};
use tokio::time::{sleep_until, timeout_at};

use crate::Client;
use crate::doubt::Doubt;

/// An upstream that has not replied by then may be out of this node's reach, so the replicas are
/// asked too. It is also the longest wait for them when the node has an old answer.
const PATIENCE: Duration = Duration::from_millis(400);

pub(crate) struct Attempt {
    central: Arc<Central>,
    message: Box<[u8]>,
    client: SocketAddr,
    is_stream: bool,
    stage: Stage,
    /// The replicas are cut off too. They may still reach an upstream, or know the client.
    was_declined: bool,
}

enum Stage {
    Unsent,
    Sent(Relayed),
    Ended(Option<Response>),
}

impl Attempt {
    /// `None` for a NOTIFY or a transfer, which concern one server.
    pub fn new(
        central: &Arc<Central>,
        query: &Query<'_>,
        message: &[u8],
        client: &Client,
    ) -> Option<Box<Self>> {
        let is_transfer = matches!(query.question.qtype, Type::AXFR | Type::IXFR);
        (query.opcode == 0 && !is_transfer).then(|| {
            Box::new(Self {
                central: central.clone(),
                message: message.into(),
                client: client.address,
                is_stream: client.transport.is_stream(),
                stage: Stage::Unsent,
                was_declined: false,
            })
        })
    }

    /// The reply for the client, or `None` if the node must answer alone.
    pub async fn settle(&mut self, doubt: &Doubt, deadline: Instant) -> Option<Vec<u8>> {
        let began = Instant::now();
        let deadline = if doubt.has_fallback { deadline.min(began + PATIENCE) } else { deadline };
        let response =
            timeout_at(deadline.into(), self.response(doubt.cut_off_for)).await.ok()??;
        if response.is_declined {
            (self.stage, self.was_declined) = (Stage::Unsent, true);
            return None;
        }
        if doubt.has_fallback && is_failure(response) {
            return None;
        }
        let (is_shareable, reply) = (response.is_shareable, std::mem::take(&mut response.reply));
        if let Some(cache) = doubt.cache.as_ref().filter(|_| is_shareable)
            && let Ok(query) = Query::parse(&self.message)
            && let Some(parsed) = Reply::parse(&reply).ok().filter(|parsed| !parsed.truncated)
            && let Ok(answer) = parsed.read_answer()
            // The replicas decide how long a failure lasts.
            && answer.rcode.is_conclusive()
        {
            cache.keep_relayed((&query).into(), answer, began);
        }
        self.central.count(doubt.reason);
        Some(reply)
    }

    /// Whether [`Self::settle`] may be called again, after it gave no reply.
    pub fn is_unsent(&self) -> bool {
        matches!(self.stage, Stage::Unsent)
    }

    pub fn was_declined(&self) -> bool {
        self.was_declined
    }

    /// Runs beside a fetch of a query that came at `since`. It ends only with a good reply.
    pub async fn overtake(&mut self, since: Instant) -> Vec<u8> {
        sleep_until((since + PATIENCE).into()).await;
        if self.central.is_up()
            && let Some(response) = self.response(None).await.filter(|it| !is_failure(it))
        {
            let reply = std::mem::take(&mut response.reply);
            self.central.count(Reason::Upstream);
            return reply;
        }
        std::future::pending().await
    }

    async fn response(&mut self, cut_off_for: Option<Duration>) -> Option<&mut Response> {
        if let Stage::Unsent = self.stage {
            let request = Request {
                query: self.message.to_vec(),
                is_stream: self.is_stream,
                cut_off_seconds: cut_off_for.map(|span| span.as_secs()),
                ..Request::default()
            };
            self.stage = Stage::Sent(self.central.ask(self.client, request));
        }
        if let Stage::Sent(relayed) = &mut self.stage {
            self.stage = Stage::Ended(relayed.response().await);
        }
        match &mut self.stage {
            Stage::Ended(response) => response.as_mut(),
            Stage::Unsent | Stage::Sent(_) => None,
        }
    }
}

fn is_failure(response: &Response) -> bool {
    !Reply::parse(&response.reply).is_ok_and(|it| it.rcode.is_conclusive())
}

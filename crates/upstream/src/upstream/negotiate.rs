//! Gets as whole an answer as one upstream can give: with or without EDNS, over UDP or TCP.

use std::pin::pin;
use std::time::Duration;

use portolan_wire::{ADVERTISED_SIZE, Answer, Options, Rcode, Section};
use tokio::time::{Instant, timeout, timeout_at};

use super::Upstream;
use crate::key::Key;
use crate::transport::{Exchange, Heard, Style};
use crate::{Fault, lock};

/// The UDP size that we offer after TCP has failed: all that a datagram holds. The reply may be
/// fragmented, which is why it is not the first choice.
const LARGEST_DATAGRAM: u16 = 65_507;

/// Hedge delays for which a UDP client waits for the rest of a truncated answer: one for TCP alone,
/// and two for TCP and a larger datagram together.
const COMPLETION_DELAYS: u32 = 3;

/// How long EDNS is left out for an upstream that has only ever answered without it. One lost
/// packet looks the same as a firewall, so this is brief.
const AVOID_EDNS_FOR: Duration = Duration::from_secs(30);

/// Whether queries with EDNS get through to an upstream.
#[derive(Clone, Copy, Default)]
pub(super) enum EdnsSupport {
    #[default]
    Unknown,
    Works,
    AvoidedUntil(Instant),
}

/// One of a lookup's attempts on one upstream.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attempt {
    /// How many the lookup has sent to this upstream before.
    pub earlier: u32,
    pub client_used_tcp: bool,
    pub is_bulk: bool,
}

impl<T: Exchange> Upstream<T> {
    pub(super) async fn negotiate(
        &self,
        key: &Key,
        attempt: Attempt,
        deadline: Instant,
    ) -> Result<Box<Answer>, Fault> {
        let style = self.style(key, attempt);
        let first =
            timeout_at(deadline, self.query(key, style)).await.map_err(|_| Fault::Timeout)?;
        if first.is_ok() {
            self.note_edns(style, attempt);
        }
        let is_cut =
            first.as_deref().map_or_else(|f| matches!(f, Fault::Malformed), Answer::overflowed);
        if !is_cut || style.tcp {
            return first;
        }
        let now = Instant::now();
        let deadline = if attempt.client_used_tcp {
            // As in CoreDNS, the second exchange has a `read_timeout` of its own.
            now + self.config.read_timeout
        } else {
            deadline.min(now + COMPLETION_DELAYS * self.hedge_delay())
        };
        // Boxed, so that the many small answers do not each reserve room for it.
        if let Ok(Some(whole)) = Box::pin(timeout_at(deadline, self.complete(key, style))).await {
            return Ok(whole);
        }
        // A TCP client cannot retry over another transport, and would read an empty reply as a
        // denial.
        let is_empty = |answer: &Answer| answer.section(Section::Answer).next().is_none();
        if attempt.client_used_tcp && first.as_deref().is_ok_and(is_empty) {
            return Err(Fault::Truncated);
        }
        first
    }

    /// Every second attempt is the plainest query that will do, since some firewalls drop TCP and
    /// some drop EDNS.
    fn style(&self, key: &Key, attempt: Attempt) -> Style {
        let is_plain = attempt.earlier % 2 == 1 && !self.is_tcp_only();
        let follows_client = attempt.client_used_tcp && !self.config.prefer_udp && !is_plain;
        let is_avoided =
            matches!(*lock(&self.edns), EdnsSupport::AvoidedUntil(end) if Instant::now() < end);
        let request = key.request();
        let has_edns =
            !(is_plain || is_avoided) || request.dnssec_ok || !request.options.is_empty();
        Style {
            tcp: self.is_tcp_only() || follows_client,
            edns_size: has_edns.then_some(ADVERTISED_SIZE),
            recursion_desired: true,
            subnet: request.options.get(Options::SUBNET).is_some(),
            is_bulk: attempt.is_bulk,
            is_retry: attempt.earlier > 0,
        }
    }

    /// Records whether EDNS works, after an attempt in this style was answered.
    fn note_edns(&self, style: Style, attempt: Attempt) {
        let mut support = lock(&self.edns);
        if style.edns_size.is_some() {
            *support = EdnsSupport::Works;
        } else if attempt.earlier > 0 && !matches!(*support, EdnsSupport::Works) {
            *support = EdnsSupport::AvoidedUntil(Instant::now() + AVOID_EDNS_FOR);
        }
    }

    /// Fetches a truncated answer again over TCP. If that fails or is late, a larger datagram is
    /// tried as well.
    async fn complete(&self, key: &Key, first: Style) -> Option<Box<Answer>> {
        let ask = async |tcp, size| {
            let style = Style { tcp, edns_size: Some(size), ..first };
            let answer = self.query(key, style).await.ok()?;
            (answer.rcode.is_conclusive() && (tcp || !answer.overflowed())).then_some(answer)
        };
        let mut over_tcp = pin!(ask(true, ADVERTISED_SIZE));
        match timeout(self.hedge_delay(), &mut over_tcp).await {
            Ok(Some(answer)) => Some(answer),
            Ok(None) => ask(false, LARGEST_DATAGRAM).await,
            Err(_) => tokio::select! {
                Some(answer) = over_tcp => Some(answer),
                Some(answer) = ask(false, LARGEST_DATAGRAM) => Some(answer),
                else => None,
            },
        }
    }

    /// Asks again without the client's subnet (RFC 7871, 7.1.3), and then without EDNS, if the
    /// upstream refuses them. That is not remembered, so one forged reply cannot strip DNSSEC.
    async fn query(&self, key: &Key, mut style: Style) -> Result<Box<Answer>, Fault> {
        loop {
            match self.exchange(key, style).await? {
                Heard::Answer(answer)
                    if style.subnet && matches!(answer.rcode, Rcode::REFUSED | Rcode::FORMERR) =>
                {
                    style.subnet = false;
                }
                Heard::Answer(answer) => return Ok(answer),
                Heard::EdnsRefused if style.subnet => style.subnet = false,
                Heard::EdnsRefused if style.edns_size.take().is_some() => {}
                Heard::EdnsRefused | Heard::Malformed => return Err(Fault::Malformed),
            }
        }
    }
}

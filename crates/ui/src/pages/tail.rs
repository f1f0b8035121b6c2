//! The live tail: its page, and the stream of server-sent events that fills it.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use maud::html;
use portolan_admin::tail::{Denial, Seen};
use portolan_admin::uses::Verdict;
use serde::Serialize;

use super::frame::{Page, field, heading};
use crate::guard::Initiator;
use crate::source::{Source, TailEvent, TailFilter};
use crate::view::{Parameters, link};
use crate::words::duration;

pub const STREAM_PATH: &str = "/tail/stream";

/// The browser gets one batch in this time, with at most this many rows.
const INTERVAL: Duration = Duration::from_millis(250);
const MOST_ROWS: usize = 100;

const COLUMNS: [&str; 7] = ["Time (UTC)", "Client", "Name", "Type", "Result", "Took", "Answer"];

#[derive(Default, Serialize)]
struct Batch {
    rows: Vec<Row>,
    missed: u64,
    notes: Vec<String>,
    ended: bool,
}

#[derive(Serialize)]
struct Row {
    tone: &'static str,
    cells: [String; COLUMNS.len()],
}

/// Another site's link opens it paused.
pub fn page(asked: &Parameters, initiator: Initiator) -> Page {
    let filter = ["namespace", "name", "failed"].map(|key| (key, asked.get(key)));
    let [namespace, name, failed] = filter.map(|(_, value)| value);
    let status = html! { span #status role="status" { "Connecting" } };
    let body = html! {
        (heading("Live tail", status, html! { button #pause { "Pause" } }))
        form.panel action="/tail" { .fields {
            (field("Clients in", "namespace", namespace, "any namespace"))
            (field("Names under", "name", name, "any domain"))
            label { input type="checkbox" name="failed" checked[failed.is_some()]; "Only failures" }
            button.primary { "Follow" }
        } }
        section.panel.scroll {
            table #queries data-stream=(link(STREAM_PATH, &filter))
                data-paused[initiator == Initiator::OtherSite] {
                thead { tr { @for column in COLUMNS { th { (column) } } } }
                tbody {}
            }
        }
    };
    Page { title: "Live tail".into(), body }
}

/// An empty batch is sent too: writing is how a browser that has gone is noticed.
pub fn stream(source: &dyn Source, asked: &Parameters) -> LocalBoxStream<'static, Bytes> {
    let [namespace, suffix] = ["namespace", "name"].map(|key| asked.get(key).map(String::from));
    let filter = TailFilter { namespace, suffix, failed: asked.get("failed").is_some() };
    let events = (source.tail(filter))
        .unwrap_or_else(|why| stream::iter([TailEvent::Note(format!("{why:#}"))]).boxed_local());
    let batches = stream::unfold(Some(events), async |events| {
        let (mut events, mut batch) = (events?, Batch::default());
        let filling = async {
            while !batch.ended {
                batch.add(events.next().await);
            }
        };
        _ = tokio::time::timeout(INTERVAL, filling).await;
        let text = format!("data: {}\n\n", serde_json::to_string(&batch).ok()?);
        Some((Bytes::from(text), (!batch.ended).then_some(events)))
    });
    batches.boxed_local()
}

impl Batch {
    fn add(&mut self, event: Option<TailEvent>) {
        match event {
            Some(TailEvent::Query(..)) if self.rows.len() == MOST_ROWS => self.missed += 1,
            Some(TailEvent::Query(seen, pod)) => self.rows.push(row(*seen, pod)),
            Some(TailEvent::Missed(count)) => self.missed = self.missed.saturating_add(count),
            Some(TailEvent::Note(note)) => self.notes.push(note),
            None => self.ended = true,
        }
    }
}

fn row(seen: Seen, pod: Option<String>) -> Row {
    let (tone, result) = match seen.rcode.as_str() {
        _ if seen.policy.as_ref().is_some_and(|it| it.verdict == Verdict::Denied) => {
            ("denied", "DENIED")
        }
        _ if seen.stale => ("unsteady", "STALE"),
        "NOERROR" => ("good", "NOERROR"),
        "NXDOMAIN" if seen.meant.is_some() => ("step", "NXDOMAIN"),
        "NXDOMAIN" => ("outside", "NXDOMAIN"),
        other => ("failing", other),
    };
    let mut answer = seen.answer;
    answer.extend(seen.error);
    answer.extend(seen.policy.map(|Denial { policy, rule, verdict }| {
        let did = if verdict == Verdict::Denied { "denies" } else { "would deny" };
        format!("policy {policy}, rule {rule}, {did} it")
    }));
    answer.extend(seen.meant.map(|meant| format!("in a search for {meant}")));
    let cells = [
        seen.time.get(11..23).unwrap_or(&seen.time).to_owned(),
        pod.unwrap_or_else(|| seen.client.to_string()),
        seen.name,
        seen.qtype,
        result.into(),
        duration(seen.seconds),
        answer.join(", "),
    ];
    Row { tone, cells }
}

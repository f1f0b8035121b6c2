//! Describes an outcome for `portolan tail`.

use portolan_admin::tail::Seen;
use portolan_engine::{Ending, Outcome};
use portolan_wire::{Query, Section};

use crate::output;

/// How many of an answer's records are shown, and how much of each.
const MAX_RECORDS: usize = 8;
const MAX_RECORD_TEXT: usize = 256;

pub(super) fn seen(outcome: &Outcome<'_>, query: &Query<'_>) -> Seen {
    let mut seen = Seen {
        time: output::timestamp(),
        client: outcome.client.address.ip(),
        name: query.question.name.to_lowercase().to_string(),
        meant: None,
        stale: false,
        qtype: query.question.qtype.to_string(),
        rcode: "DROPPED".into(),
        answer: Vec::new(),
        records: 0,
        seconds: outcome.received.elapsed().as_secs_f64(),
        directive: None,
        upstream: None,
        error: None,
    };
    match &outcome.ending {
        Ending::Answered(answered) => {
            let records = || answered.answer.section(Section::Answer);
            let texts = records().take(MAX_RECORDS).map(|record| shorten(record.data_text()));
            seen.answer = texts.collect();
            seen.records = records().count();
            seen.rcode = answered.written.rcode.to_string();
            seen.directive = answered.reason.directive().map(|by| by.name().into());
            seen.upstream = answered.upstream.map(|upstream| upstream.address.to_string());
            seen.error = answered.cause.map(String::from);
        }
        Ending::Dropped { by, .. } => seen.directive = Some(by.name().into()),
        Ending::Malformed(_) => {}
    }
    seen
}

fn shorten(text: String) -> String {
    match text.char_indices().nth(MAX_RECORD_TEXT) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

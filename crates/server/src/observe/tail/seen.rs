//! Describes an outcome for `portolan tail`.

use portolan_admin::tail::{Denial, Seen};
use portolan_engine::{Ending, Outcome};
use portolan_wire::{Name, NameBuf, Query, Rcode, Section};

use crate::observe::record::ruling;
use crate::observe::surroundings;
use crate::output;

/// How many of an answer's records are shown, and how much of each.
const MAX_RECORDS: usize = 8;
const MAX_RECORD_TEXT: usize = 256;

/// The name that the program meant, if the query was a step of a search for it.
pub(super) fn meant(outcome: &Outcome<'_>) -> Option<NameBuf> {
    let Ending::Answered(answered) = &outcome.ending else { return None };
    let stem = || {
        let asked = answered.query.question.name.to_lowercase();
        surroundings::current().search_paths().stem(asked.as_name())
    };
    let is_missing = answered.written.rcode == Rcode::NXDOMAIN;
    answered.found.map(Name::to_lowercase).or_else(|| is_missing.then(stem)?)
}

pub(super) fn seen(outcome: &Outcome<'_>, query: &Query<'_>, meant: Option<&NameBuf>) -> Seen {
    let mut seen = Seen {
        time: output::timestamp(),
        client: outcome.client.address.ip(),
        name: query.question.name.to_lowercase().to_string(),
        meant: meant.map(NameBuf::to_string),
        stale: false,
        qtype: query.question.qtype.to_string(),
        rcode: "DROPPED".into(),
        answer: Vec::new(),
        records: 0,
        seconds: outcome.received.elapsed().as_secs_f64(),
        directive: None,
        upstream: None,
        error: None,
        policy: None,
    };
    match &outcome.ending {
        Ending::Answered(answered) => {
            let records = || answered.answer.section(Section::Answer);
            let texts = records().take(MAX_RECORDS).map(|record| shorten(record.data_text()));
            seen.answer = texts.collect();
            seen.stale = answered.is_stale();
            seen.policy = answered.policy.map(ruling).map(|it| Denial {
                policy: it.policy.into(),
                rule: it.rule,
                verdict: it.verdict,
            });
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

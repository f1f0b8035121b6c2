//! Writes the record as lines of a log, and reads it back.

use serde::{Deserialize, Serialize};

use super::counts::Period;
use super::pair::{OTHER_NAMES, Use};
use super::question::Question;
use super::report::{KnownService, Loss, Server, UsesReport};

/// One pair in one period, as one server saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    /// [`Self::VERSION`]. A log store can select the lines by this key.
    pub portolan_use: u32,
    pub server: String,
    pub start: u64,
    pub seconds: u64,
    /// It has no `periods`.
    #[serde(flatten)]
    pub used: Use,
}

impl LogLine {
    pub const VERSION: u32 = 1;

    /// Finds one in a line of text. What is around it, such as `kubectl logs` adds, is skipped.
    pub fn parse(text: &str) -> Option<Self> {
        let key = text.find("\"portolan_use\"")?;
        // A log store may have sorted the keys, so any brace ahead of this one may be the start.
        text[..key].rmatch_indices('{').take(256).find_map(|(start, _)| {
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Self>();
            values.next()?.ok().filter(|line| line.portolan_use == Self::VERSION)
        })
    }
}

impl UsesReport {
    /// Adds what `question` selects of a line. Call [`Self::finish`] after the last.
    pub fn add_line(&mut self, question: &Question, line: LogLine) {
        let LogLine { server: host, start, seconds, mut used, .. } = line;
        let period = Period { start, seconds, counts: used.counts, wait: used.wait };
        used.periods = vec![period];
        // A log is one source, however many servers have come and gone in it.
        if self.servers.is_empty() {
            self.servers.push(Server { host, complete_since: start, ..Server::default() });
        }
        let log = &mut self.servers[0];
        (log.complete_since, log.now) = (log.complete_since.min(start), log.now.max(period.end()));
        log.knows_pods |= !used.workload.is_address();
        self.offer(question, used);
    }

    /// Adds what `question` selects of one use: itself, or its Service, and its loss of detail.
    pub fn offer(&mut self, question: &Question, used: Use) {
        if question.since.is_some_and(|since| used.last < since) {
            return;
        }
        if used.name == OTHER_NAMES && question.includes(&used.workload) {
            self.losses.push(Loss { workload: used.workload.clone(), until: used.last });
        }
        if question.services {
            let known = |service| KnownService { service, exists: false, last: Some(used.last) };
            self.services.extend(used.service.map(known));
        } else if let Some(used) = question.select(used) {
            self.add(used);
        }
    }
}

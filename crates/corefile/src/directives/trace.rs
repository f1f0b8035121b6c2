//! `trace` is accepted, and does nothing.

use super::Block;
use crate::line::{Line, Options};

const OPTIONS: &Options<()> = &[
    ("every", skip),
    ("service", skip),
    ("client_server", skip),
    ("datadog_analytics_rate", skip),
    ("zipkin_max_backlog_size", skip),
    ("zipkin_max_batch_size", skip),
    ("zipkin_max_batch_interval", skip),
];

pub(super) fn read(_: &mut Block, line: &mut Line<'_, '_>) {
    if line.rest.len() > 1 {
        line.choice(&[("zipkin", ()), ("datadog", ())]);
    }
    skip(&mut (), line);
    line.options(&mut (), OPTIONS);
    line.notice(
        "`trace` is accepted, and sends no spans; `portolan tail` and `dnstap` show queries",
    );
}

/// Takes one word, if there is one.
fn skip((): &mut (), line: &mut Line<'_, '_>) {
    line.rest = line.rest.get(1..).unwrap_or_default();
}

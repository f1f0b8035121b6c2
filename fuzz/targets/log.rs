//! The log lines that `portolan uses --from` reads.
#![no_main]

use libfuzzer_sys::fuzz_target;
use portolan_admin::uses::{Question, UsesReport};

const LOG: &str = include_str!("../../tests/inspect/uses.log");

fn seeds() -> impl Iterator<Item = String> {
    let quoted = |line: &str| format!("{{\n  \"log\": {line:?}\n}}\n");
    LOG.lines().flat_map(move |line| [line.into(), quoted(line), line.replace('"', "\"\"")])
}

fuzz_target!(init: portolan_fuzz::sow("log", seeds()), |bytes: &[u8]| {
    let (mut report, question) = (UsesReport::default(), Question::default());
    _ = portolan_tools::find_log_lines(bytes, |line| report.add_line(&question, line));
    report.finish(&question);
    _ = report.complete_since();
    report.uses.iter().for_each(|used| _ = (used.lookups(), used.failing_since()));
});

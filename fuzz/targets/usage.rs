//! A record of uses, as a file or another server gives it. The checksum is left out, so that
//! changes reach the rest.
#![no_main]

use libfuzzer_sys::fuzz_target;
use portolan_admin::uses::{LogLine, Question, UsesReport};
use portolan_usage::{Ledger, Lineage, SavedRecord};

const FIXTURE: &[u8] = include_bytes!("../../crates/usage/src/tests/format-1.record");
const LINE: &[u8] = br#"x {"portolan_use":1,"server":"a","start":1,"seconds":60,"name":"a.test"}"#;

/// The time of the fixture.
const NOW: u32 = 1_799_990_000;

fuzz_target!(init: portolan_fuzz::sow("usage", [&FIXTURE[15..FIXTURE.len() - 4], LINE]), |bytes: &[u8]| {
    let (question, mut report) = (Question::default(), UsesReport::default());
    if let Some(line) = str::from_utf8(bytes).ok().and_then(LogLine::parse) {
        [line.clone(), line].into_iter().for_each(|line| report.add_line(&question, line));
    }
    if let Ok(saved) = SavedRecord::read_body(bytes) {
        let (mut ledger, mut written) = (Ledger::new(4096), Vec::new());
        saved.additions(NOW).chain(saved.additions(NOW)).for_each(|add| add(&mut ledger));
        ledger.age(NOW);
        ledger.copy().uses(&question).for_each(|used| report.offer(&question, used));
        let mut lineage = Lineage::default();
        lineage.absorb(&saved.lineage, false, NOW);
        ledger.copy().write(&lineage, &mut written).unwrap();
        assert_eq!(SavedRecord::read(&written).unwrap().lineage, lineage);
    }
    report.finish(&question);
});

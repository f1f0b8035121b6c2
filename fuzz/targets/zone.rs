//! Zone files, and the messages of transfers. Whatever zone comes of either must give sound replies,
//! and come through a transfer unchanged.
#![no_main]

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use libfuzzer_sys::fuzz_target;
use portolan_fuzz::{name, through_the_wire};
use portolan_wire::{Answer, NameBuf, Query, Type, ixfr_serial, reply_rcode};
use portolan_zone::{Incoming, Outgoing, Zone, parse};

const SEEDS: [&str; 2] = [
    include_str!("../../crates/engine/tests/steps/example.zone"),
    include_str!("../seeds/forms.zone"),
];

/// `$GENERATE` makes large zones of small inputs, and asking for all of one would take too long.
const MAX_ASKED: usize = 50;

fuzz_target!(init: set_up(), |bytes: &[u8]| {
    _ = (ixfr_serial(bytes), reply_rcode(bytes, 0));
    let received = Incoming::new(0, name("z.test").as_name()).receive(bytes).ok().flatten();
    received.into_iter().chain(read(&String::from_utf8_lossy(bytes))).for_each(exercise);
});

/// The text after a form feed is the file `part`. No real file is opened.
fn read(text: &str) -> Option<Zone> {
    let (own, part) = text.split_once('\x0c').unwrap_or((text, "included A 192.0.2.1"));
    let loaded =
        parse(Path::new("db"), name("z.test").as_name(), &mut |path| match path.to_str() {
            Some("db") => Ok(own.into()),
            Some("part") => Ok(part.into()),
            _ => Err(ErrorKind::NotFound.into()),
        });
    let loaded = loaded.inspect_err(|fault| {
        assert!(!fault.message.contains(char::is_control), "unsafe in a log: {fault:?}");
    });
    Some(loaded.ok()?.zone)
}

fn messages(zone: &Arc<Zone>) -> Outgoing {
    Outgoing::new(zone.clone().into_source(), &Query::new(0, zone.origin(), Type::AXFR), None)
}

fn exercise(zone: Zone) {
    let zone = Arc::new(zone);
    for record in zone.records().take(MAX_ASKED) {
        let below = NameBuf::join([&b"x"[..]], record.owner).unwrap_or(record.owner.to_buf());
        for (name, qtype) in [(record.owner, record.rtype), (below.as_name(), Type::A)] {
            let (question, mut answer) = (Query::new(0, name, qtype).question, Answer::default());
            let mark = answer.mark();
            zone.answer(question, name, &mut answer);
            zone.add_dnssec(name, mark, &mut answer, &mut Answer::default());
            through_the_wire(question, &answer);
        }
    }
    let mut incoming = Incoming::new(0, zone.origin());
    let copy = messages(&zone).find_map(|message| incoming.receive(&message).unwrap());
    assert!(copy.expect("the transfer ends").records().eq(zone.records()));
}

fn set_up() {
    let zones = SEEDS.map(|seed| Arc::new(read(seed).expect("a seed is a valid zone")));
    let transfers = zones.iter().flat_map(messages);
    portolan_fuzz::sow("zone", transfers.chain(SEEDS.map(Vec::from)));
}

//! An upstream's reply: read, cached, and written for a client.
#![no_main]

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use libfuzzer_sys::fuzz_target;
use portolan_fuzz::{sow, through_the_wire, upstream_replies};
use portolan_upstream::{Cache, Request};
use portolan_wire::{Answer, Rcode, Record, Reply};

static CACHE: LazyLock<Arc<Cache>> = LazyLock::new(|| Cache::new(&Default::default()));

fuzz_target!(init: sow("reply", upstream_replies()), |message: &[u8]| {
    let Ok(reply) = Reply::parse(message) else { return };
    let (Some(question), Ok(sent)) = (reply.question, reply.read_answer()) else { return };
    for record in sent.records() {
        let text = record.to_string();
        assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~')), "unsafe in a log: {text:?}");
    }

    let request = Request { question, dnssec_ok: false, checking_disabled: false };
    let mut served = Answer::default();
    CACHE.store(request, sent.clone(), Instant::now()).write(question.name, &mut served);
    CACHE.store(request, Answer::default(), Instant::now());
    let (received, truncated) = through_the_wire(question, &served);

    // Records that were compressed more tightly than we do may no longer all fit.
    assert!(truncated || received.records().len() == sent.records().len() || message.len() > 512);
    for (received, sent) in received.records().zip(sent.records()) {
        assert!(received.ttl <= sent.ttl || served.rcode == Rcode::SERVFAIL);
        assert_eq!(Record { ttl: sent.ttl, ..received }, sent);
    }
});

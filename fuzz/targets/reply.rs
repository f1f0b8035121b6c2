//! An upstream's reply: read, cached, and written for a client.
#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use portolan_fuzz::{sow, through_the_wire, upstream_replies};
use portolan_upstream::{Cache, Request, Resolver, Resources};
use portolan_wire::{Answer, Rcode, Record, Reply};
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(portolan_fuzz::runtime);

static RESOLVER: LazyLock<Arc<Resolver>> = LazyLock::new(|| {
    let cache = Some(Cache::new(&Default::default(), &Arc::default()));
    Resolver::new(&[], Resources { cache, ..Default::default() }, RUNTIME.handle().clone()).unwrap()
});

fuzz_target!(init: sow("reply", upstream_replies()), |message: &[u8]| {
    let Ok(reply) = Reply::parse(message) else { return };
    let (Some(question), Ok(sent)) = (reply.question, reply.read_answer()) else { return };
    for record in sent.records() {
        let text = record.to_string();
        assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~')), "unsafe in a log: {text:?}");
    }

    let request = Request { question, ..Request::new(question.name, question.qtype) };
    let mut served = Answer::default();
    RESOLVER.store(request, sent.clone()).write(question.name, &mut served);
    RESOLVER.store(request, Answer::default());
    let (received, truncated) = through_the_wire(question, &served);

    // Records that were compressed more tightly than we do may no longer all fit.
    assert!(truncated || received.records().len() == sent.records().len() || message.len() > 512);
    // Aliases may have been put in order, and TTLs lowered.
    for received in received.records() {
        assert!(sent.records().any(|sent| {
            let ttl_holds = received.ttl <= sent.ttl || served.rcode == Rcode::SERVFAIL;
            ttl_holds && Record { ttl: sent.ttl, ..received } == sent
        }));
    }
});

//! Answers a question of `portolan uses`. A reply can be many times the record's size, so it is
//! written as it is read.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use portolan_admin::uses::{
    Departure, KnownService, Loss, MAX_REPLY, Question, Server, Service, Workload,
};
use portolan_usage::LedgerCopy;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};

use super::recorder::{self, Recorder};
use crate::observe::surroundings;
use crate::output;

/// How many seconds a query may stay out of a report, while its pod is yet to be reported.
const POD_PATIENCE: u32 = 5;

const CHUNK: usize = 64 * 1024;

/// A reader that takes no chunk for this long is given up.
const STALL: Duration = Duration::from_secs(20);

/// Each report that is being written keeps a thread and a copy of the record.
static TURNS: Semaphore = Semaphore::const_new(4);

/// The pieces of a `UsesReport` in JSON, or `None` if there is no record.
pub async fn report(question: Question) -> Option<mpsc::Receiver<Vec<u8>>> {
    let (recorder, turn) = (recorder::get()?, TURNS.acquire().await);
    let ((sender, chunks), runtime) = (mpsc::channel(1), Handle::current());
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        write(recorder, &question, |chunk| runtime.block_on(sender.send_timeout(chunk, STALL)).ok())
    });
    Some(chunks)
}

fn write(
    recorder: &Recorder,
    question: &Question,
    send: impl Fn(Vec<u8>) -> Option<()>,
) -> Option<()> {
    recorder.restored.wait();
    let (copy, mut server) = read(recorder);
    let (mut chunk, mut sent, mut is_first) = (br#"{"uses":["#.to_vec(), 0, true);
    let uses = (!question.services).then(|| copy.uses(question)).into_iter().flatten();
    for used in uses.filter_map(|used| question.select(used)) {
        if sent >= MAX_REPLY - MAX_REPLY / 8 {
            server.omitted += 1;
            continue;
        }
        chunk.extend((!std::mem::take(&mut is_first)).then_some(b','));
        serde_json::to_writer(&mut chunk, &used).ok()?;
        if chunk.len() >= CHUNK {
            sent += chunk.len();
            send(std::mem::take(&mut chunk))?;
        }
    }
    // The clients that were pooled as `(others)` may belong to any workload.
    let is_asked = |workload: &Workload| {
        let may_be_any = |namespace: &String| [namespace, ""].contains(&&*workload.namespace);
        question.services
            || question.includes(workload)
            || workload.name == Workload::OTHERS
                && question.namespace.as_ref().is_none_or(may_be_any)
    };
    let losses = copy.losses().filter(|(it, until)| is_asked(it) && Some(*until) >= question.since);
    let losses = Vec::from_iter(losses.map(|(workload, until)| Loss { workload, until }));
    let services = if question.services { services(&copy, question) } else { Vec::new() };
    chunk.extend(br#"],"losses":"#);
    serde_json::to_writer(&mut chunk, &losses).ok()?;
    chunk.extend(br#","services":"#);
    serde_json::to_writer(&mut chunk, &services).ok()?;
    chunk.extend(br#","servers":"#);
    serde_json::to_writer(&mut chunk, &[server]).ok()?;
    chunk.push(b'}');
    send(chunk)
}

fn read(recorder: &Recorder) -> (LedgerCopy, Server) {
    let state = recorder.collect(POD_PATIENCE);
    let departures = |all: &[(IpAddr, u32)]| {
        all.iter().map(|&(address, time)| Departure { address, time: time.into() }).collect()
    };
    let lineage = &state.lineage;
    let server = Server {
        host: output::host(),
        now: recorder::now().into(),
        complete_since: lineage.gap_until.unwrap_or_default().max(lineage.began).into(),
        gap_until: lineage.gap_until.map(u64::from),
        role: recorder.options.role,
        departed: departures(&lineage.departed),
        inherited: departures(&lineage.inherited),
        knows_pods: surroundings::current().knows_pods(),
        bytes: state.ledger.bytes() as u64,
        budget_bytes: recorder.options.budget as u64,
        omitted: 0,
    };
    (state.ledger.copy(), server)
}

fn services(copy: &LedgerCopy, question: &Question) -> Vec<KnownService> {
    let mut known = BTreeMap::<Service, (bool, Option<u64>)>::new();
    for state in surroundings::current().search_paths().states {
        let services =
            state.service_keys().map(|it| Service { namespace: it.namespace, name: it.name });
        known.extend(services.map(|service| (service, (true, None))));
    }
    for used in copy.uses(question).filter(|used| Some(used.last) >= question.since) {
        if let Some(service) = used.service.clone().filter(|_| used.lookups().total > 0) {
            let (_, last) = known.entry(service).or_default();
            *last = (*last).max(Some(used.last));
        }
    }
    known
        .into_iter()
        .map(|(service, (exists, last))| KnownService { service, exists, last })
        .collect()
}

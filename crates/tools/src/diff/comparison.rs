//! Asks both servers, and keeps only the differences that neither a cache nor a rotation explains.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use portolan_wire::{NameBuf, Type};
use tokio::time::{Instant, sleep};

use super::questions::{AnswerOrigin, Question};
use super::reading::Reading;
use super::report::{DiffReport, Difference};
use crate::asker::{Asker, MAX_IN_FLIGHT};
use crate::present::{self, bare};
use crate::verify::schedule::Unasked;

/// The run stops at this many differences, since the servers then clearly serve different things.
const MAX_DIFFERENCES: usize = 1000;

/// A question whose answers differed is asked at least this many more times, and is cleared if that
/// many agree in a row.
const RECHECKS: usize = 3;

/// The pause between rechecks, and between the later ones that wait for a TTL to end.
const SHORT_PAUSE: Duration = Duration::from_millis(300);
const LONG_PAUSE: Duration = Duration::from_secs(2);

pub struct Comparison {
    /// The old server's, and the new one's.
    askers: [Asker; 2],
    longest_wait: u32,
    progress: ProgressBar,
    /// The stub domains in which the old server has not yet given an address.
    unproven: RefCell<BTreeSet<NameBuf>>,
    answered: Cell<usize>,
    failed_on_both: Cell<usize>,
}

struct Suspect {
    question: Question,
    /// The latest two answers that differed.
    readings: [Reading; 2],
    /// Whether each server has changed its records.
    changed: [bool; 2],
    agreements: usize,
    /// When the first answers will have left the servers' caches.
    expiry: Instant,
}

impl Comparison {
    pub fn new(askers: [Asker; 2], longest_wait: u32, stubs: BTreeSet<NameBuf>) -> Self {
        let (answered, failed_on_both) = Default::default();
        let (progress, unproven) = (present::progress_bar(), stubs.into());
        Self { askers, longest_wait, progress, unproven, answered, failed_on_both }
    }

    pub async fn run(
        self,
        total: usize,
        questions: &mut dyn Iterator<Item = Question>,
    ) -> Result<DiffReport> {
        let mut questions = questions.peekable();
        let first = questions.peek().context("there is nothing to ask; give --names")?;
        for asker in &self.askers {
            asker.make_contact(first.name.as_name(), first.qtype).await?;
        }
        self.progress.set_length(total as u64);
        let (mut differences, mut changing) = (BTreeMap::new(), BTreeMap::new());
        while questions.peek().is_some() && differences.len() < MAX_DIFFERENCES {
            let suspects = self.ask_all(&mut questions).await;
            for suspect in self.recheck(suspects).await {
                let list = if suspect.is_rotating() { &mut changing } else { &mut differences };
                let (Question { name, qtype, .. }, [old, new]) =
                    (suspect.question, suspect.readings);
                let (name, rtype) = (name.to_string(), qtype.to_string());
                // Sorted by zone, so that the names of one lost directive stand together.
                let key = (Vec::from_iter(name.rsplit('.').map(String::from)), qtype);
                list.insert(key, Difference { name, rtype, old, new });
            }
        }
        ensure!(
            self.answered.get() > 0 || !differences.is_empty(),
            "neither server gave a single record, so nothing was compared; check the addresses, \
             and give the Corefile with -conf or the cluster's domain with --zone"
        );
        Ok(DiffReport {
            old: self.askers[0].server,
            new: self.askers[1].server,
            passed: differences.is_empty(),
            complete: questions.peek().is_none(),
            gave_up: questions.peek().is_some(),
            unasked: Unasked::default(),
            questions: self.progress.position() as usize,
            failed_on_both: self.failed_on_both.get(),
            corefile: None,
            missing_files: Vec::new(),
            unproven: self.unproven.take().iter().map(|zone| bare(zone.as_name())).collect(),
            differences: differences.into_values().collect(),
            changing: changing.into_values().collect(),
        })
    }

    /// An upstream that hands out addresses in turn would give each server the same one every
    /// time, unless they also take turns to go first.
    async fn ask(&self, question: &Question, first: usize) -> [Reading; 2] {
        let mut readings = <[Reading; 2]>::default();
        for side in [first, 1 - first] {
            readings[side] = self.read(side, question).await;
        }
        let [old, new] = &mut readings;
        let is_new_failure = new.failed && !old.failed && old.agrees_with(new, question.qtype);
        if is_new_failure && self.has_other_family(question).await {
            // This alias leads somewhere, and musl fails a lookup if either of its queries fails.
            old.is_alias = false;
            new.is_alias = false;
        }
        readings
    }

    /// Whether the old server has an A record for a question about AAAA, or the reverse.
    async fn has_other_family(&self, question: &Question) -> bool {
        let qtype = match question.qtype {
            Type::A => Type::AAAA,
            Type::AAAA => Type::A,
            _ => return false,
        };
        !self.read(0, &Question { qtype, ..question.clone() }).await.records.is_empty()
    }

    async fn read(&self, side: usize, question: &Question) -> Reading {
        let (asker, name) = (&self.askers[side], question.name.as_name());
        let heard = match question.origin {
            AnswerOrigin::Local => asker.ask(name, question.qtype).await,
            _ => asker.ask_outside(name, question.qtype).await,
        };
        Reading::new(question, heard)
    }

    /// Takes questions until they run out or there are many suspects.
    async fn ask_all(&self, questions: &mut dyn Iterator<Item = Question>) -> Vec<Suspect> {
        self.progress.set_message("Asking");
        let suspects = RefCell::new(Vec::new());
        let limited = std::iter::from_fn(|| {
            (suspects.borrow().len() < MAX_DIFFERENCES).then(|| questions.next())?
        });
        let run = async |question: Question| {
            let readings = self.ask(&question, 0).await;
            self.note(&question, &readings);
            if !readings[0].agrees_with(&readings[1], question.qtype) {
                let ttls = readings.iter().map(|reading| reading.ttl);
                let ttl = ttls.filter(|&ttl| ttl <= self.longest_wait).max();
                // A TTL is rounded down.
                let wait =
                    Duration::from_secs(ttl.filter(|&ttl| ttl > 0).map_or(0, |ttl| ttl + 1).into());
                let (changed, expiry) = ([false; 2], Instant::now() + wait);
                let suspect = Suspect { question, readings, changed, agreements: 0, expiry };
                suspects.borrow_mut().push(suspect);
            }
        };
        stream::iter(limited).map(run).buffer_unordered(MAX_IN_FLIGHT).count().await;
        suspects.take()
    }

    fn note(&self, question: &Question, [old, new]: &[Reading; 2]) {
        self.progress.inc(1);
        self.failed_on_both.update(|count| count + usize::from(old.failed && new.failed));
        if !old.records.is_empty() {
            self.answered.update(|count| count + 1);
            if matches!(question.qtype, Type::A | Type::AAAA) {
                let name = question.name.as_name();
                self.unproven.borrow_mut().retain(|zone| !name.is_within(zone.as_name()));
            }
        }
    }

    /// Returns the suspects whose answers still differ, or rotate.
    async fn recheck(&self, mut suspects: Vec<Suspect>) -> Vec<Suspect> {
        let (mut settled, mut round) = (Vec::new(), 0);
        while !suspects.is_empty() {
            self.progress.set_message("Asking again");
            sleep(if round < RECHECKS { SHORT_PAUSE } else { LONG_PAUSE }).await;
            round += 1;
            let began = Instant::now();
            let again = async |mut suspect: Suspect| {
                suspect.update(self.ask(&suspect.question, round % 2).await);
                suspect
            };
            suspects =
                stream::iter(suspects).map(again).buffer_unordered(MAX_IN_FLIGHT).collect().await;
            suspects.retain(|suspect| suspect.agreements < RECHECKS);
            settled.extend(suspects.extract_if(.., |suspect| {
                let is_due = round >= RECHECKS && began >= suspect.expiry;
                suspect.agreements == 0 && (is_due || suspect.is_rotating())
            }));
        }
        settled
    }
}

impl Suspect {
    fn update(&mut self, readings: [Reading; 2]) {
        for ((changed, earlier), later) in
            self.changed.iter_mut().zip(&self.readings).zip(&readings)
        {
            *changed |= earlier.is_of_a_kind_with(later) && earlier.records != later.records;
        }
        if readings[0].agrees_with(&readings[1], self.question.qtype) {
            self.agreements += 1;
        } else {
            (self.readings, self.agreements) = (readings, 0);
        }
    }

    /// If only one server changes a local record, the other is stale. An upstream may well give
    /// one of them the same address twice.
    fn is_rotating(&self) -> bool {
        let changes = match self.question.origin {
            AnswerOrigin::Local => self.changed == [true; 2],
            _ => self.changed != [false; 2],
        };
        changes && self.readings[0].is_of_a_kind_with(&self.readings[1])
    }
}

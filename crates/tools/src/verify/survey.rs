//! Runs every check, and blames the server only for what stays wrong while the cluster stays put.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use portolan_wire::{NameBuf, Type};
use serde::Serialize;
use tokio::time::{Instant, sleep_until};

use super::checks::{Check, Plan};
use super::judge::Difference;
use super::schedule::{Schedule, Unasked};
use crate::asker::{Asker, MAX_IN_FLIGHT};
use crate::inspect::Inspection;
use crate::present;

/// The run stops at this many differences, since the server then clearly has another cluster.
const MAX_DIFFERENCES: usize = 1000;

/// A check that failed is repeated this many times, this far apart. With the timeouts, that keeps a
/// failing run on a small cluster under 5 s.
const RECHECKS: usize = 3;
const SPACING: Duration = Duration::from_millis(900);

#[derive(Serialize)]
pub struct Findings {
    pub server: SocketAddr,
    pub passed: bool,
    /// False if it stopped early, at too many differences or at the time limit.
    pub complete: bool,
    pub questions: usize,
    pub unasked: Unasked,
    pub differences: Vec<Difference>,
    /// The answers that differed, but whose records the cluster changed during the run.
    pub changing: Vec<Difference>,
    #[serde(skip)]
    pub domain_unknown: bool,
    /// It stopped at too many differences.
    #[serde(skip)]
    pub gave_up: bool,
}

struct Suspect {
    check: Check,
    found: Difference,
    changed: bool,
}

pub struct Survey<'a> {
    inspection: &'a Inspection,
    asker: Asker,
    progress: ProgressBar,
}

impl<'a> Survey<'a> {
    pub fn new(inspection: &'a Inspection, asker: Asker) -> Self {
        Self { inspection, asker, progress: present::progress_bar() }
    }

    pub async fn run(self, schedule: &Schedule) -> Result<Findings> {
        let plan = Plan::new(self.inspection);
        let Some(first) = plan.checks().next() else { bail!("the zones have no record to check") };
        self.asker.make_contact(first.name.as_name(), first.qtype).await?;
        let total = plan.checks().count();
        self.progress.set_length(total as u64);
        self.progress.reset_eta();

        let (mut differences, mut changing, mut questions) = (Vec::new(), Vec::new(), 0);
        let mut checks = schedule.checks(&plan, |_| true).peekable();
        while checks.peek().is_some() && differences.len() < MAX_DIFFERENCES {
            self.progress.set_message("Asking");
            let (asked, suspects) = self.ask(&mut checks).await;
            questions += asked;
            for Suspect { found, changed, .. } in self.recheck(suspects).await? {
                if changed { &mut changing } else { &mut differences }.push(found);
            }
        }
        for list in [&mut differences, &mut changing] {
            list.sort_by_cached_key(|found| {
                (found.name.rsplit('.').map(String::from).collect::<Vec<_>>(), found.rtype.clone())
            });
        }
        let first = first.name.to_string();
        Ok(Findings {
            server: self.asker.server,
            passed: differences.is_empty(),
            complete: questions == total,
            gave_up: checks.peek().is_some(),
            unasked: schedule.unasked(),
            domain_unknown: differences.iter().any(|d| d.name == first && d.problem.is_some()),
            questions,
            differences,
            changing,
        })
    }

    /// Takes checks until they run out or there are many suspects, and says how many it took.
    async fn ask(&self, mut checks: impl Iterator<Item = Check>) -> (usize, Vec<Suspect>) {
        let (mut asked, suspects) = (0, RefCell::new(Vec::new()));
        let limited = std::iter::from_fn(|| {
            let check = (suspects.borrow().len() < MAX_DIFFERENCES).then(|| checks.next())??;
            asked += 1;
            Some(check)
        });
        let run = async |check: Check| {
            if let Some(found) = check.run(&self.asker).await {
                suspects.borrow_mut().push(Suspect { check, found, changed: false });
            }
            self.progress.inc(1);
        };
        stream::iter(limited).map(run).buffer_unordered(MAX_IN_FLIGHT).count().await;
        (asked, suspects.take())
    }

    /// Keeps the suspects that are wrong every time.
    async fn recheck(&self, mut suspects: Vec<Suspect>) -> Result<Vec<Suspect>> {
        let mut due = Instant::now();
        for _ in 0..RECHECKS {
            if suspects.is_empty() {
                break;
            }
            self.progress.set_message("Asking again");
            sleep_until(due).await;
            due = Instant::now() + SPACING;
            self.read_again(&mut suspects).await?;
            let run = async |suspect: Suspect| {
                Some(Suspect { found: suspect.check.run(&self.asker).await?, ..suspect })
            };
            let results = stream::iter(suspects).map(run).buffer_unordered(MAX_IN_FLIGHT);
            suspects = results.filter_map(std::future::ready).collect().await;
        }
        if !suspects.is_empty() {
            self.read_again(&mut suspects).await?;
        }
        Ok(suspects)
    }

    async fn read_again(&self, suspects: &mut [Suspect]) -> Result<()> {
        let inspection = self.inspection.again().await?;
        let key = |check: &Check| -> (NameBuf, Type) { (check.name.clone(), check.qtype) };
        let mut current: HashMap<_, _> = suspects.iter().map(|s| (key(&s.check), None)).collect();
        for check in Plan::new(&inspection).checks() {
            current.entry(key(&check)).and_modify(|place| *place = Some(check));
        }
        for suspect in suspects {
            match current.remove(&key(&suspect.check)).flatten() {
                Some(check) if check == suspect.check => {}
                Some(check) => (suspect.check, suspect.changed) = (check, true),
                None => suspect.changed = true,
            }
        }
        Ok(())
    }
}

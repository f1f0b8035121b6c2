//! Keeps the entries that are in use fresh, by fetching each again just before it expires.
//!
//! A hit only leaves a mark in its entry. One task for the whole server surveys the caches for
//! those marks, so an entry that has been flushed or evicted is never refreshed.

mod budget;
mod plan;
mod survey;
#[cfg(test)]
mod tests;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use portolan_wire::Name;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::sleep_until;

use self::plan::Plan;
use self::survey::{Source, Survey};
use crate::entry::Origin;
use crate::{Cache, CacheBudget, Resolver, Task};

/// A survey of more entries than this takes milliseconds, and so runs on a blocking thread.
const LARGE_SURVEY: usize = 40_000;

/// Says whether the client at an address may still have a name sent upstream.
pub type RefreshGate = Arc<dyn Fn(Name<'_>, IpAddr) -> bool + Send + Sync>;

type Blocks = Vec<Arc<Block>>;

/// Refreshes the caches of all server blocks, within each upstream's budget. It stops when dropped.
#[derive(Default)]
pub struct Refresher {
    blocks: watch::Sender<Blocks>,
    task: OnceLock<Task>,
}

struct Block {
    resolver: Arc<Resolver>,
    cache: Arc<Cache>,
    gate: Option<RefreshGate>,
}

impl Source for Block {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn origin(&self, name: Name<'_>) -> Origin {
        self.resolver.origin(name)
    }

    fn upstreams(&self, name: Name<'_>) -> Vec<SocketAddr> {
        self.resolver.addresses(name)
    }

    fn permits(&self, name: Name<'_>, client: IpAddr) -> bool {
        self.gate.as_ref().is_none_or(|gate| gate(name, client))
    }
}

impl Refresher {
    /// From now on refreshes the caches of these resolvers, and of no others. The caches must
    /// count toward `caches`, which must be the same in each call. Each refresh must pass `gate`.
    pub fn follow<'a>(
        &self,
        resolvers: impl IntoIterator<Item = &'a Arc<Resolver>>,
        gate: Option<RefreshGate>,
        caches: &Arc<CacheBudget>,
        runtime: &Handle,
    ) {
        let blocks = resolvers.into_iter().filter_map(|resolver| {
            let cache = resolver.cache().filter(|cache| cache.keeps_fresh())?;
            Some(Arc::new(Block {
                resolver: Arc::clone(resolver),
                cache: Arc::clone(cache),
                gate: gate.clone(),
            }))
        });
        self.blocks.send_replace(blocks.collect());
        let run = || run(self.blocks.subscribe(), Arc::clone(caches));
        self.task.get_or_init(|| Task(runtime.spawn(run())));
    }
}

async fn run(mut blocks: watch::Receiver<Blocks>, caches: Arc<CacheBudget>) {
    let (mut plan, mut running) = (Plan::<Block>::default(), FuturesUnordered::new());
    loop {
        let now = caches.now();
        if plan.wants_survey(now) {
            let surveyed = blocks.borrow_and_update().clone();
            let entries: usize = surveyed.iter().map(|block| block.cache.len()).sum();
            let survey = move || Survey::new(&surveyed, now);
            let survey = match entries {
                ..LARGE_SURVEY => Ok(survey()),
                _ => tokio::task::spawn_blocking(survey).await,
            };
            let Ok(survey) = survey else { return };
            plan.adopt(survey, now);
        }
        // A reload during a large survey must not let the old blocks send anything.
        while !blocks.has_changed().unwrap_or(true)
            && let Some(job) = plan.next_job(caches.now())
        {
            match job.route.source.resolver.keep_fresh(&job.entry) {
                Some(lookup) => running.push(async move { (lookup.await, job).1 }),
                None => plan.postpone(job, caches.now()),
            }
        }
        let wake_at = plan.wake_at(caches.now());
        tokio::select! {
            biased;
            changed = blocks.changed() => match changed {
                Ok(()) => plan.start_over(),
                Err(_) => return,
            },
            Some(job) = running.next() => plan.finish(job, caches.now()),
            () = caches.stored.notified(), if plan.awaits_store() => plan.note_store(),
            () = sleep_until(caches.instant(wake_at.unwrap_or(0)).into()), if wake_at.is_some() => {}
        }
    }
}

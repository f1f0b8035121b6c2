//! The consumers of outcomes: the metrics, the record, `top`, `tail`, and `log`, `errors` and `dnstap`.

mod dnstap;
mod errors;
mod log;
pub mod metrics;
pub mod origins;
mod per_thread;
pub mod record;
pub mod surroundings;
pub mod tail;
pub mod top;

use std::cell::{LazyCell, RefCell};
use std::sync::Arc;
use std::time::Instant;

use portolan_corefile::config::Key;
use portolan_engine::{Block, Blocks, Ending, Observer, Outcome, Route, Worker};
use tokio::runtime::Handle;

use self::dnstap::Tap;
use self::errors::Errors;
use self::metrics::{Scope, Tally};
use self::record::UseCounter;
use self::top::Sampler;

pub type Pipeline = portolan_engine::Pipeline<Observers>;

/// One thread's observers.
#[derive(Default)]
pub struct Observers {
    tally: Tally,
    sampler: Sampler,
    uses: UseCounter,
    dnstap: dnstap::Buffers,
}

/// What the observers need for one zone of one listener.
pub struct Context {
    /// `None` for messages that no block takes.
    block: Option<Arc<Block>>,
    /// `None` unless the block has `prometheus`.
    scope: Option<Arc<Scope>>,
    errors: Option<Arc<Errors>>,
    taps: Arc<[Tap]>,
}

impl Observer for Observers {
    type Context = Context;

    fn with_local_worker<T>(work: impl FnOnce(&mut Worker<Self>) -> T) -> T {
        thread_local!(static LOCAL: RefCell<Worker<Observers>> = RefCell::default());
        LOCAL.with_borrow_mut(work)
    }

    #[inline]
    fn begin_batch(&mut self, now: Instant) {
        self.sampler.begin(now);
        self.uses.begin(now);
    }

    #[inline]
    fn observe(&mut self, context: &Context, outcome: &Outcome<'_>) {
        self.tally.count(context.scope.as_deref(), outcome);
        self.uses.count(outcome);
        tail::observe(outcome);
        if let Some(block) = &context.block {
            context.taps.iter().for_each(|tap| tap.observe(block, outcome, &mut self.dnstap));
        }
        let Ending::Answered(answered) = &outcome.ending else { return };
        self.sampler.count(outcome, answered);
        if let Some(block) = &context.block {
            log::write(block, outcome, answered);
        }
        if let Some((errors, cause)) = context.errors.as_ref().zip(answered.cause) {
            errors.report(outcome.client.address.ip(), answered, cause);
        }
    }

    #[inline]
    fn end_batch(&mut self, began: Instant) {
        let elapsed = LazyCell::new(|| began.elapsed());
        self.tally.settle(|| *elapsed);
        self.sampler.settle(|| *elapsed);
    }
}

/// Makes the observed pipelines of one configuration.
pub struct Pipelines<'a> {
    blocks: &'a Blocks,
    /// One for each block. Its listeners share it, so that `consolidate` counts over all of them.
    errors: Vec<Option<Arc<Errors>>>,
    /// The `dnstap` directives of each block.
    taps: Vec<Arc<[Tap]>>,
}

impl<'a> Pipelines<'a> {
    pub fn new(blocks: &'a Blocks, runtime: &Handle) -> Self {
        let errors = |block: &Arc<Block>| {
            Some(Arc::new(Errors::new(block.config.errors.as_ref()?, runtime)))
        };
        let taps = |block: &Arc<Block>| {
            block.config.dnstap.iter().map(|tap| Tap::new(tap, runtime)).collect()
        };
        Self {
            blocks,
            errors: blocks.iter().map(errors).collect(),
            taps: blocks.iter().map(taps).collect(),
        }
    }

    /// The pipeline of the keys that `listens` picks. `server` is its label in metrics.
    pub fn make(&self, server: &str, listens: impl Fn(usize, &Key) -> bool) -> Arc<Pipeline> {
        let is_counted = self.blocks.iter().enumerate().any(|(place, block)| {
            let config = &block.config;
            config.prometheus.is_some() && config.keys.iter().any(|key| listens(place, key))
        });
        Pipeline::new(self.blocks, listens, |route| match route {
            Some(Route { zone, place, block, .. }) => Context {
                block: Some(block.clone()),
                scope: block
                    .config
                    .prometheus
                    .as_ref()
                    .map(|_| Scope::named(server, &zone.to_string(), block.config.view_name())),
                errors: self.errors[*place].clone(),
                taps: self.taps[*place].clone(),
            },
            None => {
                let scope = is_counted.then(|| Scope::named(server, "dropped", ""));
                Context { block: None, scope, errors: None, taps: Arc::default() }
            }
        })
    }
}

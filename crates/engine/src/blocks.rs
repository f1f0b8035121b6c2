//! Builds a configuration's server blocks, keeping what it can of the one before.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result};
use portolan_corefile::config::{self, Config, Key, MetaLabel, RewriteRule};
use portolan_corefile::{BlockNeeds, ClusterNeeds};
use portolan_host::host_name;
use portolan_lists::{Followed, Lists};
use portolan_upstream::{
    Cache, CacheBudget, LocalNames, Refresher, Resolver, Resources, Sockets, Stats,
};
use portolan_zone::{BlockZones, OpenZones};
use tokio::runtime::Handle;

use crate::admission::RateLimit;
use crate::identity::{Arrivals, Identifier};
use crate::local_names::ClusterNames;
use crate::lookup::Step;
use crate::metadata::Labeller;
use crate::policy_gate::PolicyGate;
use crate::relay::{NodeMode, Relay, RelayCache};
use crate::source::SourceId;
use crate::steps::Parts;
use crate::{Answered, Gauge, Outcome, Source, chain, zone_gauges};

/// A server block that is ready to answer.
pub struct Block {
    /// What it was built from.
    pub config: config::Block,
    /// What it needs from its clusters.
    pub needs: BlockNeeds,
    /// Present if it has `cache`.
    pub cache: Option<Arc<Cache>>,
    /// Present if it has `forward`.
    pub resolver: Option<Arc<Resolver>>,
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) labeller: Option<Arc<Labeller>>,
    /// The identifier that its `nsid` gives.
    pub(crate) nsid: Option<String>,
    pub(crate) zones: Arc<BlockZones>,
    pub(crate) steps: Vec<Box<dyn Step>>,
    /// Its last step hands every query to the central replicas.
    relays_all: bool,
}

impl Block {
    /// The current values of its directives' gauges.
    pub fn gauges(&self) -> impl Iterator<Item = Gauge> {
        self.steps.iter().flat_map(|step| step.gauges()).chain(zone_gauges::of(&self.zones))
    }

    /// The value that a metadata label has for a query that this block answered.
    pub fn metadata<'a>(
        &'a self,
        label: &MetaLabel,
        outcome: &Outcome<'a>,
        answered: &Answered<'a>,
    ) -> Option<Cow<'a, str>> {
        let (labeller, name) = (self.labeller.as_ref()?, answered.query.question.name);
        match label {
            MetaLabel::Upstream if labeller.covers(name) => {
                Some(Cow::Borrowed(&answered.upstream?.address))
            }
            _ => labeller.value(
                label,
                name,
                outcome.client.address.ip(),
                outcome.pods,
                outcome.received,
            ),
        }
    }

    /// CoreDNS refuses other classes than IN unless one of these directives could answer them.
    pub(crate) fn takes_any_class(&self) -> bool {
        let config::Block { chaos, template, rewrite, .. } = &self.config;
        chaos.is_some()
            || self.relays_all
            || self.resolver.is_some()
            || !template.is_empty()
            || rewrite.iter().any(|one| matches!(one.rule, RewriteRule::Class { .. }))
    }
}

/// All the blocks of one configuration. The default has none.
#[derive(Default)]
pub struct Blocks {
    blocks: Vec<Arc<Block>>,
    pub(crate) sources: Vec<Arc<dyn Source>>,
    /// On a node, the way to the central replicas, and the port whose queries may take it.
    pub(crate) relay: Option<(Relay, u16)>,
    /// Present if any block has `dns_policy`.
    pub(crate) policy_gate: Option<Arc<PolicyGate>>,
    /// These pass from each configuration to the next.
    sockets: Arc<Sockets>,
    cache_budget: Arc<CacheBudget>,
    refresher: Arc<Refresher>,
    arrivals: Arc<Arrivals>,
    open_zones: Arc<OpenZones>,
    open_lists: Option<Arc<Lists>>,
}

/// What each block must know of the others.
struct Shared {
    local_names: Arc<dyn LocalNames>,
    has_policy: bool,
    policy_gate: Option<Arc<PolicyGate>>,
}

impl Blocks {
    /// No blocks. Those that follow them load the lists of `dns_policy`, which after the default
    /// never load.
    pub fn with_lists(lists: Arc<Lists>) -> Self {
        Self { open_lists: Some(lists), ..Self::default() }
    }

    /// The lists of `dns_policy`.
    pub fn lists(&self) -> impl Iterator<Item = &Arc<Followed>> {
        self.policy_gate.iter().flat_map(|gate| gate.lists.iter())
    }

    /// Takes over the caches and `forward` directives of `previous` whose settings are unchanged.
    /// `open` finds or starts the cluster for each set of needs. Background work runs on `runtime`,
    /// and ends when its block is dropped.
    pub fn new(
        config: &Config,
        previous: &Self,
        runtime: &Handle,
        open: impl FnMut(&ClusterNeeds) -> Result<Arc<dyn Source>>,
    ) -> Result<Self> {
        Self::with_needs(config, &config.needs(), previous, runtime, open)
    }

    /// As [`Self::new`], for a command that has turned some directives off since it read `needs`.
    pub fn with_needs(
        config: &Config,
        needs: &[BlockNeeds],
        previous: &Self,
        runtime: &Handle,
        mut open: impl FnMut(&ClusterNeeds) -> Result<Arc<dyn Source>>,
    ) -> Result<Self> {
        let mut new = Self {
            sockets: previous.sockets.clone(),
            cache_budget: previous.cache_budget.clone(),
            refresher: previous.refresher.clone(),
            arrivals: previous.arrivals.clone(),
            open_zones: previous.open_zones.clone(),
            open_lists: previous.open_lists.clone(),
            ..Self::default()
        };
        let sources =
            needs.iter().map(|needs| needs.kubernetes.as_ref().map(&mut open).transpose());
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let local_names: Arc<dyn LocalNames> =
            Arc::new(ClusterNames::new(&config.blocks, &sources));
        let has_policy = config.blocks.iter().any(|block| !block.acl.is_empty());
        if let Some(directive) = config.dns_policy() {
            let mut clusters = needs.iter().zip(&sources);
            let home = clusters.find(|(own, _)| own.kubernetes.iter().any(|it| it.policies));
            let source = home.and_then(|(_, source)| source.clone());
            let source = source.context("`dns_policy` has no cluster")?;
            let identifier = new.identify(source.clone());
            let lists = new.open_lists.as_deref();
            new.policy_gate =
                Some(PolicyGate::new(&directive, config, identifier, source, lists, runtime));
        }
        let shared = Shared { local_names, has_policy, policy_gate: new.policy_gate.clone() };
        for ((block, needs), source) in config.blocks.iter().zip(needs).zip(sources) {
            let source = source.map(|source| (new.identify(source.clone()), source));
            let gateway = needs.gateway.as_ref().map(|own| open(&own.cluster)).transpose()?;
            let gateway = gateway.map(|source| new.identify(source));
            // Several blocks may have the same keys and view, so they pair up in order.
            let is_alike = |other: &&Arc<Block>| is_same_block(&other.config, block);
            let old = previous.iter().filter(is_alike).nth(new.iter().filter(is_alike).count());
            let built = previous
                .successor((block, needs), old, source, gateway, &shared, runtime)
                .with_context(|| format!("in the block for {}", keys_text(&block.keys)))?;
            new.blocks.push(Arc::new(built));
        }
        Ok(new)
    }

    /// Makes these the blocks of a node, whose queries on `port` may go to the central replicas.
    /// Call it before any pipeline is made.
    pub fn relay_through(&mut self, relay: Relay, port: u16) {
        let reason = match relay.mode {
            NodeMode::Full => None,
            NodeMode::Cache => Some(portolan_relay::Reason::CacheMiss),
            NodeMode::Standby => Some(portolan_relay::Reason::Standby),
        };
        for block in self.iter_mut() {
            let step = reason.map(|reason| RelayCache { reason, cache: block.cache.clone() });
            block.relays_all = step.is_some();
            block.steps.extend(step.map(|step| Box::new(step) as _));
        }
        self.relay = Some((relay, port));
    }

    /// The blocks in the order written.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.blocks.iter()
    }

    /// Starts the probes of each `loop` directive. Call it once the blocks are listening.
    pub fn detect_loops(&self) {
        for block in self.iter().filter(|block| block.config.detect_loops) {
            if let Some((resolver, key)) = block.resolver.as_ref().zip(block.config.keys.first()) {
                resolver.detect_loops(key.zone.as_name());
            }
        }
    }

    /// Makes the refresher follow these blocks' caches, in place of the previous configuration's.
    /// Call it once the blocks are listening.
    pub fn keep_fresh(&self, runtime: &Handle) {
        let resolvers = self.iter().filter_map(|block| block.resolver.as_ref());
        let gate = self.policy_gate.clone().map(PolicyGate::for_refreshes);
        self.refresher.follow(resolvers, gate, &self.cache_budget, runtime);
    }

    /// Starts to copy the zones of `secondary`, and to notify the servers that `transfer` lists.
    /// Call it once the blocks are listening.
    pub fn start_transfers(&self, runtime: &Handle) {
        self.open_zones.note_start();
        for block in self.iter() {
            block.zones.follow_primaries(runtime);
            block.steps.iter().for_each(|step| step.start(runtime));
        }
    }

    /// Whether a zone of `secondary` is worth waiting for before the server says that it is ready.
    pub fn awaits_first_transfer(&self) -> bool {
        self.open_zones.awaits_first_transfer()
    }

    /// The upstreams' figures, added up over all blocks.
    pub fn upstream_stats(&self) -> Stats {
        let mut total = Stats::default();
        let resolvers = self.iter().filter_map(|block| block.resolver.as_ref());
        resolvers.for_each(|resolver| total.merge(resolver.stats()));
        total
    }

    /// Every block, until a pipeline has been made of it.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.blocks.iter_mut().filter_map(Arc::get_mut)
    }

    fn identify(&mut self, source: Arc<dyn Source>) -> Identifier {
        let live = source.is_live().then(|| source.reader().clone());
        let node = source.node().map(String::from);
        let known = self.sources.iter().position(|known| Arc::ptr_eq(known, &source));
        let source = SourceId(known.unwrap_or_else(|| {
            self.sources.push(source);
            self.sources.len() - 1
        }));
        Identifier { source, live, node, arrivals: self.arrivals.clone() }
    }

    /// Builds a block of the next configuration, with what it can use of our block `old`.
    fn successor(
        &self,
        (new, needs): (&config::Block, &BlockNeeds),
        old: Option<&Arc<Block>>,
        source: Option<(Identifier, Arc<dyn Source>)>,
        gateway: Option<Identifier>,
        shared: &Shared,
        runtime: &Handle,
    ) -> Result<Block> {
        let (identifier, source) = source.unzip();
        let zones = BlockZones::new(new, &self.open_zones, runtime)?;
        let kept =
            old.filter(|old| old.config.cache == new.cache).and_then(|old| old.cache.clone());
        let cache = kept.or_else(|| Some(Cache::new(new.cache.as_ref()?, &self.cache_budget)));
        let old = old.filter(|old| old.config.detect_loops == new.detect_loops);
        let resources = Resources {
            cache: cache.clone(),
            sockets: self.sockets.clone(),
            local_names: Some(shared.local_names.clone()),
            previous: old.and_then(|old| old.resolver.as_deref()),
        };
        let resolver = (!new.forward.is_empty())
            .then(|| Resolver::new(&new.forward, resources, runtime.clone()))
            .transpose()?;
        let cluster = new.kubernetes.as_ref().zip(identifier.as_ref().map(|own| own.source));
        let labeller = Labeller::new(new, identifier.clone()).map(Arc::new);
        let parts = Parts {
            labeller,
            has_policy: shared.has_policy,
            policy_gate: shared.policy_gate.clone(),
            config: new,
            needs,
            cluster,
            identifier,
            gateway,
            source,
            zones,
            cache,
            resolver,
            runtime,
        };
        let steps = chain::build(&parts)?;
        let rate_limit = new.ratelimit.as_ref().map(RateLimit::new);
        Ok(Block {
            config: new.clone(),
            needs: needs.clone(),
            cache: parts.cache,
            resolver: parts.resolver,
            rate_limit,
            nsid: new.nsid.clone().map(|nsid| nsid.text.unwrap_or_else(host_name)),
            labeller: parts.labeller,
            zones: parts.zones,
            steps,
            relays_all: false,
        })
    }
}

fn is_same_block(a: &config::Block, b: &config::Block) -> bool {
    a.keys == b.keys && a.binds == b.binds && a.view_name() == b.view_name()
}

fn keys_text(keys: &[Key]) -> String {
    keys.iter().map(|key| format!("{}:{}", key.zone, key.port)).collect::<Vec<_>>().join(" ")
}

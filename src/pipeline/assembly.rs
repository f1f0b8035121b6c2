//! Builds a configuration's blocks, and from them each listener's pipeline.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Context, Result};
use portolan_corefile::config::{self, Config, Key, Kubernetes};
use portolan_upstream::{Cache, Resolver};
use tokio::runtime::Handle;

use super::block::Parts;
use super::lookup::SourceId;
use super::{Block, Pipeline, Route, Source};
use crate::metrics::Scope;

#[derive(Default)]
pub struct Assembly {
    blocks: Vec<Arc<Block>>,
    sources: Vec<Arc<dyn Source>>,
}

impl Assembly {
    /// Takes over the caches and resolvers of `previous` whose settings are unchanged.
    /// Background work runs on `runtime`, and ends when its block is dropped.
    pub fn new(
        config: &Config,
        previous: &Self,
        runtime: &Handle,
        mut open: impl FnMut(&Kubernetes) -> Result<Arc<dyn Source>>,
    ) -> Result<Self> {
        let mut assembly = Self::default();
        for block in &config.blocks {
            let source = block.kubernetes.as_ref().map(&mut open).transpose()?;
            let source = source.map(|source| assembly.identify(source));
            let built = previous
                .parts(block, source, runtime)
                .and_then(|parts| Block::new(block, parts))
                .with_context(|| format!("in the block for {}", keys_text(&block.keys)))?;
            assembly.blocks.push(Arc::new(built));
        }
        Ok(assembly)
    }

    pub fn blocks(&self) -> &[Arc<Block>] {
        &self.blocks
    }

    /// Every block, until a pipeline has been made of it.
    pub(super) fn unshared_blocks(&mut self) -> impl Iterator<Item = &mut Block> {
        self.blocks.iter_mut().filter_map(Arc::get_mut)
    }

    /// The pipeline of the keys that `listens` picks. `server` is its label in metrics.
    pub fn pipeline(&self, server: &str, listens: impl Fn(usize, &Key) -> bool) -> Arc<Pipeline> {
        let mut routes = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            for key in block.config.keys.iter().filter(|key| listens(index, key)) {
                let counted = block.config.prometheus.is_some();
                let scope = counted.then(|| Scope::named(server, &key.zone.to_string()));
                routes.push(Route { zone: key.zone.clone(), block: block.clone(), scope });
            }
        }
        routes.sort_by_key(|route| Reverse(route.zone.as_name().as_bytes().len()));
        let counted = routes.iter().any(|route| route.scope.is_some());
        Arc::new(Pipeline {
            sources: self.sources.clone(),
            unrouted: counted.then(|| Scope::named(server, "dropped")),
            can_forward: routes.iter().any(|route| route.block.resolver.is_some()),
            routes,
        })
    }

    fn identify(&mut self, source: Arc<dyn Source>) -> SourceId {
        let known = self.sources.iter().position(|known| Arc::ptr_eq(known, &source));
        SourceId(known.unwrap_or_else(|| {
            self.sources.push(source);
            self.sources.len() - 1
        }))
    }

    /// What the successor of one of our blocks needs, reusing what that block has.
    fn parts(
        &self,
        new: &config::Block,
        source: Option<SourceId>,
        runtime: &Handle,
    ) -> Result<Parts> {
        let same_place =
            |old: &&Arc<Block>| old.config.keys == new.keys && old.config.binds == new.binds;
        let old = self.blocks.iter().find(same_place).filter(|old| old.config.cache == new.cache);
        let cache = old.and_then(|old| old.cache.clone());
        let cache = cache.or_else(|| new.cache.as_ref().map(Cache::new));
        let same_forwards = |old: &&Arc<Block>| {
            old.config.forward == new.forward && old.config.detect_loops == new.detect_loops
        };
        let resolver = match old.filter(same_forwards) {
            Some(old) => old.resolver.clone(),
            None if new.forward.is_empty() => None,
            None => Some(Resolver::new(&new.forward, cache.clone(), runtime.clone())?),
        };
        Ok(Parts { source, cache, resolver, runtime: runtime.clone() })
    }
}

fn keys_text(keys: &[Key]) -> String {
    keys.iter().map(|key| format!("{}:{}", key.zone, key.port)).collect::<Vec<_>>().join(" ")
}

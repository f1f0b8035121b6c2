//! A server block: just the steps that its directives need, in CoreDNS's order.

use std::sync::Arc;

use anyhow::Result;
use portolan_corefile::config;
use portolan_upstream::{Cache, Resolver};
use tokio::runtime::Handle;

use super::errors::Errors;
use super::lookup::{SourceId, Step};
use super::{cache, forward, kubernetes, loadbalance};

pub struct Block {
    pub config: config::Block,
    pub cache: Option<Arc<Cache>>,
    pub resolver: Option<Arc<Resolver>>,
    pub(super) steps: Vec<Box<dyn Step>>,
    pub(super) errors: Option<Errors>,
}

/// What a block shares with others, or keeps across a reload.
pub(super) struct Parts {
    /// Present if the block has `kubernetes`.
    pub source: Option<SourceId>,
    pub cache: Option<Arc<Cache>>,
    pub resolver: Option<Arc<Resolver>>,
    pub runtime: Handle,
}

impl Block {
    pub(super) fn new(config: &config::Block, parts: Parts) -> Result<Self> {
        let Parts { source, cache, resolver, runtime } = parts;
        let mut steps: Vec<Box<dyn Step>> = Vec::new();
        if config.loadbalance.is_some() {
            steps.push(Box::new(loadbalance::Loadbalance));
        }
        if let Some(directive) = &config.cache {
            steps.push(Box::new(cache::TtlCap::new(directive)));
        }
        if let Some((directive, source)) = config.kubernetes.as_ref().zip(source) {
            steps.push(Box::new(kubernetes::Kubernetes::new(directive, source, &config.binds)));
        }
        if let Some(resolver) = resolver.clone() {
            steps.push(Box::new(forward::Forward { resolver, cache: cache.clone() }));
        }
        let errors = config.errors.as_ref().map(|directive| Errors::new(directive, &runtime));
        Ok(Self { config: config.clone(), cache, resolver, steps, errors })
    }

    /// CoreDNS refuses other classes than IN unless one of these directives could answer them.
    pub(super) fn takes_any_class(&self) -> bool {
        self.config.chaos.is_some() || self.resolver.is_some() || !self.config.template.is_empty()
    }
}

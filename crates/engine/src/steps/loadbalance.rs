//! `loadbalance`: shuffles each set of records, so that every order is as likely as any other.
//!
//! Rotating would not do. Clients move on to the next address when one is dead, so all clients of
//! a failed node's pods, whose addresses are neighbours, would land on the one pod after them.

use std::io::{self, Read};
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Context;
use portolan_corefile::Weights;
use portolan_corefile::config::Directive;
use portolan_host::{Content, PolledFile, decode_text};
use portolan_wire::Question;

use super::{Built, Parts, built};
use crate::lookup::{Flow, Lookup, Next, Step};

struct Loadbalance {
    /// The networks of `prefer`. Addresses come in their order, and all others last.
    preferred: Vec<RangeInclusive<IpAddr>>,
    weights: Option<Arc<PolledFile<WeightsFile>>>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let Some(directive) = &parts.config.loadbalance else { return Ok(None) };
    let weights = directive.weighted.as_ref().map(|weighted| {
        PolledFile::open(&weighted.path, weighted.reload, parts.runtime, parse_weights)
            .with_context(|| format!("cannot read the weights file {}", weighted.path.display()))
    });
    let preferred = directive.prefer.iter().map(|net| net.network()..=net.broadcast()).collect();
    built(Some(Loadbalance { preferred, weights: weights.transpose()? }))
}

pub(super) fn parse_weights(input: &mut dyn Read) -> io::Result<WeightsFile> {
    let text = decode_text(input, Weights::MAX_BYTES)?;
    Weights::parse(&text).map(WeightsFile).map_err(io::Error::other)
}

#[derive(Default)]
pub(super) struct WeightsFile(Weights);

impl Content for WeightsFile {
    const DIRECTIVE: &str = Directive::Loadbalance.name();

    fn entries(&self) -> usize {
        self.0.count()
    }
}

impl Step for Loadbalance {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let mark = lookup.answer.mark();
        let shuffle = lookup.answer.begin_shuffle(lookup.random as u64, &self.preferred);
        let flow = next.answer(question, lookup);
        lookup.answer.end_shuffle(shuffle);
        if let Some(file) = &self.weights {
            let weights = file.content();
            lookup.answer.lead_by_weight(mark, |name| weights.0.of(name));
        }
        flow
    }
}

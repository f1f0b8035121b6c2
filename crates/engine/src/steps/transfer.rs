//! `transfer`: AXFR and IXFR for the servers that are listed, and notifications to them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use portolan_corefile::config::{self, Directive};
use portolan_wire::{ExtendedError, Name, NameBuf, Question, Rcode, Record, Type};
use portolan_zone::Soa;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::k8s_external::external_zones;
use super::{Built, Parts, built, cluster_zones};
use crate::lookup::{Flow, Lookup, Next, Step};
use crate::transfer::{ClusterZone, Content, Lister, PendingTransfer};
use crate::zones::BlockZones;
use crate::{Event, Gauge, lock, zones};

struct Transfer {
    offer: Arc<Offer>,
    /// `to *` would show every client what `isolate` hides.
    is_isolated: bool,
    allowed: Event,
    refused: Event,
    /// These end when the step is dropped.
    tasks: Mutex<JoinSet<()>>,
}

/// What the block has to transfer, and to whom.
struct Offer {
    rules: Vec<config::Transfer>,
    zones: Arc<BlockZones>,
    clusters: Vec<Arc<ClusterZone>>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let rules = parts.config.transfer.clone();
    built((!rules.is_empty()).then(|| {
        let mut offer = Offer { rules, zones: parts.zones.clone(), clusters: clusters(parts) };
        let rules = &offer.rules;
        offer.clusters.retain(|zone| rules.iter().any(|r| r.zones.covers(zone.origin.as_name())));
        let event = |result| {
            let help = "Requests for a zone transfer.";
            Event::new("portolan_zone_transfers_total", help, &[("result", result)])
        };
        Transfer {
            offer: Arc::new(offer),
            is_isolated: parts.cluster.is_some_and(|(directive, _)| directive.isolate.is_some()),
            allowed: event("allowed"),
            refused: event("refused"),
            tasks: Mutex::default(),
        }
    }))
}

/// The zones of `k8s_external`, and then those of `kubernetes`.
fn clusters(parts: &Parts<'_>) -> Vec<Arc<ClusterZone>> {
    let Some(((directive, _), source)) = parts.cluster.zip(parts.source.as_ref()) else {
        return Vec::new();
    };
    let (cluster, mut all) = (cluster_zones(directive, &parts.config.binds), Vec::new());
    let mut add = |zones: &config::Zones, list: Lister| {
        all.extend(zones.iter().map(|zone| ClusterZone::new(zone, source.clone(), list.clone())));
    };
    if let Some(directive) = &parts.config.k8s_external {
        let external = external_zones(directive, &cluster);
        add(
            &directive.zones,
            Arc::new(move |state, zone, to| external.each_record(state, zone, to)),
        );
    }
    let list: Lister = Arc::new(move |state, zone, to| {
        cluster.record_sets(state, zone).for_each(|set| set.iter().for_each(|(one, _)| to(one)));
    });
    add(&directive.zones, list);
    all
}

impl Offer {
    /// The first of the directives whose zone is the closest.
    fn rule(&self, zone: Name<'_>) -> Option<&config::Transfer> {
        let closeness = |rule: &config::Transfer| Some(rule.zones.closest(zone)?.as_bytes().len());
        let covering = self.rules.iter().rev().filter_map(|rule| Some((closeness(rule)?, rule)));
        covering.max_by_key(|(closeness, _)| *closeness).map(|(_, rule)| rule)
    }

    #[inline]
    fn cluster(&self, origin: Name<'_>) -> Option<&Arc<ClusterZone>> {
        self.clusters.iter().find(|zone| zone.origin.as_name() == origin)
    }

    /// The serial of each zone that could be transferred now. A cluster's hides a file's.
    fn serials(&self) -> HashMap<NameBuf, u32> {
        let loaded = self.zones.all().into_iter().rev().filter_map(|(zone, _)| zone.load());
        let synced = self.clusters.iter().rev().filter(|zone| zone.is_synced());
        let loaded = loaded.map(|zone| (zone.origin().to_buf(), zone.soa().serial));
        loaded.chain(synced.map(|zone| (zone.origin.clone(), zone.serial()))).collect()
    }
}

impl Transfer {
    /// The transfer, or the code and the reason with which it is turned down.
    fn admit(
        &self,
        question: Question<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<Box<PendingTransfer>, (Rcode, &'static str)> {
        let refusal = |text| (Rcode::REFUSED, text);
        if !lookup.client.transport.is_stream() || question != lookup.query.question {
            return Err(refusal("a zone is transferred only over TCP, and under its own name"));
        }
        let cluster = self.offer.cluster(question.name);
        let is_allowed = self.offer.rule(question.name).is_some_and(|rule| {
            rule.to.iter().any(|listed| listed.ip() == lookup.client.address.ip())
                || rule.to_anyone && !(self.is_isolated && cluster.is_some())
        });
        if !is_allowed {
            return Err(refusal("`transfer` does not list this client for this zone"));
        }
        let content = match (cluster, self.offer.zones.named(question.name)) {
            (Some(zone), _) => zone.is_synced().then(|| Content::Cluster(zone.clone())),
            (None, Some(zone)) => zone.load().map(Content::Zone),
            (None, None) => return Err(refusal("this server has no zone of that name")),
        };
        let content = content.ok_or((Rcode::SERVFAIL, "the zone is not loaded yet"))?;
        PendingTransfer::new(content).ok_or((Rcode::SERVFAIL, "too many transfers are under way"))
    }

    /// The serial that belongs in `record`, if it is the SOA of one of the cluster's zones.
    #[inline]
    fn serial_for(&self, record: Record<'_>) -> Option<u32> {
        (record.rtype == Type::SOA).then(|| Some(self.offer.cluster(record.owner)?.serial()))?
    }
}

impl Step for Transfer {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if matches!(question.qtype, Type::AXFR | Type::IXFR) {
            lookup.answered_by(Directive::Transfer);
            match self.admit(question, lookup) {
                Ok(transfer) => lookup.notes.transfer = Some(transfer),
                Err((rcode, text)) => lookup.fail(rcode, ExtendedError::OTHER, text),
            }
            lookup.count(if lookup.notes.transfer.is_some() { self.allowed } else { self.refused });
            return Ok(());
        }
        let mark = lookup.answer.mark();
        next.answer(question, lookup)?;
        if lookup.answer.records_since(mark).any(|record| self.serial_for(record).is_some()) {
            lookup.answer.edit(mark, lookup.spare, |record, answer| {
                let parts = record.data.split_last_chunk::<{ Soa::LEN }>();
                match self.serial_for(record).zip(parts) {
                    Some((serial, (names, numbers))) => {
                        answer.push_parts(record, &[names, &serial.to_be_bytes(), &numbers[4..]])
                    }
                    None => answer.push(record),
                };
            });
        }
        Ok(())
    }

    fn start(&self, runtime: &Handle) {
        let mut tasks = lock(&self.tasks);
        for zone in &self.offer.clusters {
            tasks.spawn_on(zone.clone().follow(), runtime);
        }
        let rules = self.offer.rules.iter();
        for (to, source) in
            BTreeSet::from_iter(rules.flat_map(|rule| rule.to.iter().map(|&to| (to, rule.source))))
        {
            let offer = self.offer.clone();
            let serials = move || {
                let is_theirs =
                    |rule: &config::Transfer| rule.to.contains(&to) && rule.source == source;
                let mut serials = offer.serials();
                serials.retain(|zone, _| offer.rule(zone.as_name()).is_some_and(is_theirs));
                serials
            };
            tasks.spawn_on(portolan_zone::notify(to, source, serials), runtime);
        }
    }

    fn gauges(&self) -> Vec<Gauge> {
        let clusters = self.offer.clusters.iter();
        clusters.map(|zone| zones::serial_gauge(zone.origin.as_name(), zone.serial())).collect()
    }
}

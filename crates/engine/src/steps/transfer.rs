//! `transfer`: AXFR and IXFR for the servers that are listed, and notifications to them.

use std::sync::{Arc, Mutex};

use portolan_corefile::config::{self, Directive};
use portolan_wire::{ExtendedError, Name, Question, Rcode, Record, Type};
use portolan_zone::{BlockZones, Signature, Soa};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::k8s_external::external_zones;
use super::{Built, Parts, built, cluster_zones};
use crate::lookup::{Flow, Lookup, Next, Step};
use crate::transfer::{ClusterZone, Content, Lister, PendingTransfer, Recipient};
use crate::{Event, Gauge, lock, zone_gauges};

struct Transfer {
    zones: Arc<BlockZones>,
    clusters: Vec<Arc<ClusterZone>>,
    /// `to *` with no key would show every client what `isolate` hides.
    is_isolated: bool,
    allowed: Event,
    refused: Event,
    /// These end when the step is dropped.
    tasks: Mutex<JoinSet<()>>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let rules = &parts.config.transfer;
    built((!rules.is_empty()).then(|| {
        let mut clusters = clusters(parts);
        clusters.retain(|zone| rules.iter().any(|r| r.zones.covers(zone.origin.as_name())));
        let event = |result| {
            let help = "Requests for a zone transfer.";
            Event::new("portolan_zone_transfers_total", help, &[("result", result)])
        };
        Transfer {
            zones: parts.zones.clone(),
            clusters,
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
    let mut add = |zones: &config::Zones, lister: Lister| {
        let lister = Arc::new(lister);
        all.extend(zones.iter().map(|zone| ClusterZone::new(zone, source.clone(), lister.clone())));
    };
    if let Some(directive) = &parts.config.k8s_external {
        add(&directive.zones, Lister::External(external_zones(directive, &cluster)));
    }
    add(&directive.zones, Lister::Kubernetes(cluster));
    all
}

impl Transfer {
    #[inline]
    fn cluster(&self, origin: Name<'_>) -> Option<&Arc<ClusterZone>> {
        self.clusters.iter().find(|zone| zone.origin.as_name() == origin)
    }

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
        let cluster = self.cluster(question.name);
        let not_listed = refusal("`transfer` does not list this client for this zone");
        let rule = self.zones.transfer_rule(question.name).ok_or(not_listed)?;
        let address = lookup.client.address.ip();
        let is_listed = rule.to.iter().any(|listed| listed.ip() == address);
        let is_hidden = self.is_isolated && cluster.is_some() && rule.key.is_none();
        if !is_listed && (is_hidden || !rule.to_anyone) {
            return Err(not_listed);
        }
        let key = self.zones.key(&rule.key);
        if key.is_some_and(|key| !lookup.signature.is_some_and(|signature| signature.is_by(&key))) {
            return Err(refusal("the request is not signed with the key that `transfer` names"));
        }
        let content = match (cluster, self.zones.named(question.name)) {
            (Some(zone), _) => zone.is_synced().then(|| Content::Cluster(zone.clone())),
            (None, Some(zone)) => zone.load().map(Content::Zone),
            (None, None) => return Err(refusal("this server has no zone of that name")),
        };
        let content = content.ok_or((Rcode::SERVFAIL, "the zone is not loaded yet"))?;
        let session = lookup.signature.and_then(Signature::session);
        PendingTransfer::new(content, Recipient { address, is_listed }, session)
            .ok_or((Rcode::SERVFAIL, "too many transfers are under way"))
    }

    /// The serial that belongs in `record`, if it is the SOA of one of the cluster's zones.
    #[inline]
    fn serial_for(&self, record: Record<'_>) -> Option<u32> {
        (record.rtype == Type::SOA).then(|| Some(self.cluster(record.owner)?.serial()))?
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
        for zone in &self.clusters {
            tasks.spawn_on(zone.clone().follow(), runtime);
        }
        self.zones.notify_secondaries(&self.clusters, &mut tasks, runtime);
    }

    fn gauges(&self) -> Vec<Gauge> {
        let clusters = self.clusters.iter();
        clusters
            .map(|zone| zone_gauges::serial_gauge(zone.origin.as_name(), zone.serial()))
            .collect()
    }
}

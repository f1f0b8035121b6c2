//! `portolan records`: one zone of the server, as a zone file or as JSON.

mod gateway;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::FutureExt;
use portolan_corefile::config::{Block, Directive};
use portolan_engine::{Explainer, Explanation, ServedZone, hidden};
use portolan_records::{PodMode, RecordSet};
use portolan_wire::{Name, NameBuf, Section, Type};
use serde::Serializer;

use super::config_flags::ConfigFlags;
use super::inspect::{self, Inspection, Served, object_name};
use super::present::{self, FAINT, Format, PLAIN, Painter, RecordText, bare};

const EXAMPLES: &str = "\
Examples:
  portolan records                               The cluster's zone, as a zone file
  portolan records -n shop                       Only one namespace
  portolan records in-addr.arpa                  The PTR records for IPv4
  portolan records -conf Corefile                With the server's own settings
  portolan records corp.example -conf Corefile   A zone of `file`, `auto` or `secondary`
  portolan records --manifests chart.yaml -o json | jq -r '.[].name'";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Records {
    /// Which of the server's zones to print [default: the cluster's domain]
    #[arg(value_name = "ZONE")]
    wanted: Option<NameBuf>,

    /// Print only this namespace's records, beside those of the zone itself
    #[arg(short, long, value_parser = object_name)]
    namespace: Option<String>,

    /// Print only what `isolate` shows to a pod in this namespace
    #[arg(long, value_name = "NAMESPACE", value_parser = object_name)]
    seen_from: Option<String>,

    /// Print what this view of the Corefile answers [default: the blocks that have no view]
    #[arg(long, value_name = "NAME")]
    view: Option<String>,

    /// How to print the records
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten, next_help_heading = "The cluster, and the server's settings")]
    settings: ConfigFlags,
}

impl Records {
    pub fn run(self) -> Result<ExitCode> {
        inspect::run(self.print()).map(|()| ExitCode::SUCCESS)
    }

    async fn print(&self) -> Result<()> {
        let mut inspection = Inspection::load(&self.settings).await?;
        inspection.config.blocks.iter_mut().for_each(|block| {
            // Answers that depend on the client, or on another server, are not part of the zone.
            (block.forward, block.acl, block.autopath) = (Vec::new(), Vec::new(), None);
            block.dns64 = None;
            block.k8s_gateway.iter_mut().for_each(|own| own.fallthrough = Default::default());
        });
        self.enter_view(&mut inspection.config.blocks)?;
        match &self.seen_from {
            Some(namespace) => inspection.assume_pod_in(namespace),
            None => _ = inspection.lift_isolation(),
        }
        let explainer = inspection.explainer()?;
        if let Some(listing) =
            gateway::Listing::of(&inspection, self.wanted.as_ref(), self.namespace.as_deref())
        {
            let ask = |name: &NameBuf, rtype| as_served(&explainer, name, rtype, None);
            let mut records = listing.records(&ask);
            return self.write(listing.comments(&ask), listing.zone.as_name(), &mut records);
        }
        if let Some(whole) = self.choose_whole(&inspection, &explainer) {
            return self.print_whole(&explainer, &whole).await;
        }
        let (served, zone) = self.choose(&inspection, &explainer)?;
        let (state, zone) = (&served.state, zone.as_name());
        if let Some(namespace) = &self.namespace {
            ensure!(
                served.zones.has_namespace(state, namespace),
                "the namespace {namespace} does not exist, or the Corefile filters it out"
            );
        }
        let mut added = added_questions(&explainer, zone);
        added.retain(|_| self.namespace.is_none());
        let wanted = |set: &RecordSet| {
            let is_assumed = self.seen_from.is_some() && is_loopback_pod(set);
            !is_assumed
                && (self.namespace.is_none()
                    || set.namespace.is_none()
                    || set.namespace == self.namespace)
        };
        let listed = served.zones.record_sets(state, zone).filter(wanted);
        let mut sets = listed.map(Some).chain([None]).flat_map(|set| match set {
            Some(set) => {
                added.remove(&(set.name.clone(), set.rtype));
                as_served(&explainer, &set.name, set.rtype, Some(&set))
            }
            None => (added.iter())
                .flat_map(|(name, rtype)| as_served(&explainer, name, *rtype, None))
                .collect(),
        });
        self.write(comments(&inspection, &served, zone), zone, &mut sets)
    }

    /// The zone of `file`, `auto` or `secondary` that is wanted, unless `kubernetes` has it too.
    fn choose_whole(&self, inspection: &Inspection, explainer: &Explainer) -> Option<ServedZone> {
        let mut zones = explainer.zones().into_iter();
        match &self.wanted {
            Some(wanted) if inspection.zones().contains(wanted) => None,
            Some(wanted) => zones.find(|zone| zone.live.origin() == wanted.as_name()),
            None => zones.next().filter(|_| inspection.zones().is_empty()),
        }
    }

    async fn print_whole(&self, explainer: &Explainer, served: &ServedZone) -> Result<()> {
        let origin = served.live.origin();
        ensure!(self.namespace.is_none(), "{origin} has no namespaces; leave out -n");
        if served.path.is_none() {
            explainer.transfer(origin).await?;
        }
        let zone = served.live.load().with_context(|| format!("{origin} did not load"))?;
        self.write(Vec::new(), origin, &mut zone.records().map(RecordText::from))
    }

    fn write(
        &self,
        comments: Vec<String>,
        zone: Name<'_>,
        records: &mut dyn Iterator<Item = RecordText>,
    ) -> Result<()> {
        present::print(|out| match self.output {
            Format::Text => zone_file(out, comments, zone, records),
            Format::Json => {
                serde_json::Serializer::pretty(&mut *out).collect_seq(records)?;
                writeln!(out)
            }
        })
    }

    /// Leaves the blocks that a client meets if it passes the chosen view and no other.
    fn enter_view(&self, blocks: &mut Vec<Block>) -> Result<()> {
        let wanted = self.view.as_deref().unwrap_or_default();
        let views = BTreeSet::from_iter(
            blocks.iter().filter_map(|block| Some(block.view.as_ref()?.name.clone())),
        );
        blocks.retain(|block| block.view.is_none() || block.view_name() == wanted);
        blocks
            .iter_mut()
            .filter_map(|block| block.view.as_mut())
            .for_each(|view| view.conditions.clear());
        let has_cluster =
            blocks.iter().any(|block| block.kubernetes.is_some() || block.k8s_gateway.is_some());
        let is_sound = if self.view.is_some() {
            views.contains(wanted)
        } else {
            has_cluster || views.is_empty()
        };
        ensure!(
            is_sound,
            "--view must name one of the Corefile's views ({})",
            Vec::from_iter(views).join(" ")
        );
        Ok(())
    }

    fn choose<'a>(
        &self,
        inspection: &'a Inspection,
        explainer: &Explainer,
    ) -> Result<(Served<'a>, NameBuf)> {
        let mut zones = inspection.zones();
        zones.extend(explainer.zones().iter().map(|zone| zone.live.origin().to_buf()));
        ensure!(
            !zones.is_empty(),
            "the Corefile has no `kubernetes` directive and no zone, so it has no records"
        );
        let domain = || Some(inspection.all_served().next()?.zones.cluster_domain()?.to_buf());
        let zone = self.wanted.clone().or_else(domain);
        let zone = zone.context("the Corefile has no cluster domain")?.as_name().to_lowercase();
        let known = || {
            let mut zones = BTreeSet::from_iter(zones.iter().map(NameBuf::to_string));
            zones.extend(gateway::zones(inspection).map(|zone| zone.to_string()));
            let zones = Vec::from_iter(zones).join(" ");
            format!(
                "{zone} is not one of the zones ({zones}); for a namespace use -n, for another cluster domain --zone"
            )
        };
        Ok((inspection.serving(&zone).with_context(known)?, zone))
    }
}

/// Whether this is the name of the pod that `--seen-from` assumes.
fn is_loopback_pod(set: &RecordSet) -> bool {
    let labels = set.name.as_name().labels();
    labels.step_by(2).take(2).eq([&b"127-0-0-1"[..], b"pod"])
}

/// The questions for which `hosts` or a zone file may add records to the zone.
fn added_questions(explainer: &Explainer, zone: Name<'_>) -> BTreeSet<(NameBuf, Type)> {
    let names = explainer.names_within(zone).into_iter();
    let listed = names.flat_map(|name| [Type::A, Type::AAAA, Type::PTR].map(|t| (name.clone(), t)));
    let mut questions = BTreeSet::from_iter(listed);
    for whole in explainer.zones().iter().filter_map(|served| served.live.load()) {
        let within = whole.records().filter(|record| record.owner.is_within(zone));
        questions.extend(within.map(|record| (record.owner.to_buf(), record.rtype)));
    }
    questions
}

/// The records that a client gets: those of the cluster, unless another directive comes first.
fn as_served(
    explainer: &Explainer,
    name: &NameBuf,
    rtype: Type,
    own: Option<&RecordSet>,
) -> Vec<RecordText> {
    // With no upstreams there is nothing to wait for.
    let explanation = explainer.ask(name, rtype, Ipv4Addr::LOCALHOST.into()).now_or_never();
    let Some(Ok(Explanation { answer: Some(answer), hops, decisions })) = explanation else {
        return Vec::new();
    };
    let served = answer.section(Section::Answer);
    let served = served.filter(|record| record.owner == name.as_name() && record.rtype == rtype);
    // An address may have PTR records in several namespaces, and `isolate` may leave only some.
    let is_whole = rtype != Type::PTR && hidden(&decisions, name.as_name()).is_none();
    let is_ours = is_whole
        && hops
            .first()
            .is_some_and(|hop| hop.directive == Some(Directive::Kubernetes) && hop.name == *name);
    // A zone file needs its apex whatever else answers, and may hold more than a message can.
    let Some(own) = own.filter(|_| is_ours || matches!(rtype, Type::SOA | Type::NS)) else {
        return served.map(RecordText::from).collect();
    };
    let ttl = served.map(|record| record.ttl).min().unwrap_or(own.ttl);
    own.iter().map(|(record, _)| RecordText { ttl, ..record.into() }).collect()
}

fn comments(inspection: &Inspection, served: &Served<'_>, zone: Name<'_>) -> Vec<String> {
    if Some(zone) != served.zones.cluster_domain() {
        return Vec::new();
    }
    let others = served
        .directive
        .zones
        .iter()
        .chain(gateway::zones(inspection))
        .filter(|&other| other != zone);
    let mut comments =
        Vec::from_iter(others.map(|other| format!("See also: portolan records {}", bare(other))));
    if served.zones.options().pods == PodMode::Insecure {
        comments.push("The names of `pods insecure` are too many to list.".into());
    }
    comments
}

fn zone_file(
    out: &mut dyn Write,
    comments: Vec<String>,
    zone: Name<'_>,
    records: impl Iterator<Item = RecordText>,
) -> io::Result<()> {
    let painter = Painter::for_stdout();
    for text in comments {
        writeln!(out, "{}", painter.paint(FAINT, format!("; {text}")))?;
    }
    writeln!(out, "$ORIGIN {zone}")?;
    for record in records {
        writeln!(out, "{}", painter.paint(PLAIN, record))?;
    }
    Ok(())
}

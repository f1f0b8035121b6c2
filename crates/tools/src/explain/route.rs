//! Explains a question's way through the pipeline: rewrites, aliases, and who answered.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use anyhow::Result;
use portolan_corefile::config::{Block, Directive, K8sGateway};
use portolan_engine::{Decision, Explainer, Explanation, Hop, hidden};
use portolan_records::Claim;
use portolan_wire::{Answer, Name, NameBuf, Rcode, Section, Type};

use super::catalog::Catalog;
use super::finding::{Cause, Finding};
use super::inventory::Inventory;
use super::outside::OutsideNames;
use super::report::{ExplainReport, ServiceReport};
use super::{acl, authority, gateway, isolation, policy, view, zone};
use crate::inspect::Inspection;
use crate::present::{bare, time};

pub struct Reporter<'a> {
    explainer: Explainer,
    blocks: &'a [Block],
    /// The catalog of each block, or `None` if it has no `kubernetes`.
    catalogs: Vec<Option<Catalog<'a>>>,
    /// The `k8s_gateway` of each block, if it has one.
    gateways: Vec<Option<(&'a K8sGateway, Vec<Claim<'a>>)>>,
    has_corefile: bool,
}

impl<'a> Reporter<'a> {
    pub async fn new(inspection: &'a Inspection, has_corefile: bool) -> Result<Self> {
        let (mut catalogs, mut loaded) = (Vec::new(), Vec::<(_, Rc<Inventory>)>::new());
        for block in 0..inspection.config.blocks.len() {
            let Some(served) = inspection.served(block) else {
                catalogs.push(None);
                continue;
            };
            let settings = &served.cluster.settings;
            let inventory = match loaded.iter().find(|known| known.0 == settings) {
                Some(known) => known.1.clone(),
                None => Rc::new(Inventory::load(served.cluster).await),
            };
            loaded.push((settings, inventory.clone()));
            catalogs.push(Some(Catalog { served, all: inventory }));
        }
        Ok(Self {
            explainer: inspection.explainer()?,
            blocks: &inspection.config.blocks,
            gateways: (0..catalogs.len()).map(|block| inspection.gateway(block)).collect(),
            catalogs,
            has_corefile,
        })
    }

    pub fn first_catalog(&self) -> Option<&Catalog<'a>> {
        self.catalogs.iter().flatten().next()
    }

    pub fn is_short(&self, name: Name<'_>) -> bool {
        self.outside_names().is_short(name)
    }

    fn outside_names(&self) -> OutsideNames<'_, 'a> {
        OutsideNames {
            blocks: self.blocks,
            catalog: self.first_catalog(),
            has_corefile: self.has_corefile,
        }
    }

    pub async fn explain(
        &self,
        name: &NameBuf,
        qtype: Type,
        from: IpAddr,
    ) -> Result<ExplainReport> {
        let Explanation { answer, mut hops, decisions } = self.ask(name, qtype, from).await?;
        let no_view =
            view::none_takes(self.blocks, name.as_name(), from).filter(|_| hops.is_empty());
        let served = no_view.is_some() || hops.first().is_some_and(|hop| hop.directive.is_some());
        let mut report = ExplainReport::new(name, qtype, answer.as_ref(), served);
        let Some(answer) = answer else {
            report.findings.push(acl::blocked(from, None));
            return Ok(report);
        };
        // If `kubernetes` itself gave the last hop of a SERVFAIL, its aliases form a cycle.
        let cycles = answer.rcode == Rcode::SERVFAIL
            && hops.last().is_some_and(|hop| {
                matches!(hop.directive, Some(Directive::Kubernetes | Directive::K8sGateway))
            });
        let mut seen = BTreeSet::new();
        hops.retain(|hop| seen.insert(hop.name.clone()));
        if answer.rcode == Rcode::NOERROR {
            // Leave out the search candidates that `autopath` tried and did not find.
            hops.retain(|hop| hop.rcode != Rcode::NXDOMAIN);
        }

        if hops.first().is_none_or(|hop| self.gateways[hop.block].is_none()) {
            let claims = self.gateways.iter().flatten().map(|(_, claims)| claims);
            report
                .findings
                .extend(claims.flat_map(|claims| gateway::outside(claims, name.as_name())));
        }
        match hops.first() {
            None => {
                report.findings.push(
                    no_view.unwrap_or_else(|| self.outside_names().explain(name.as_name(), true)),
                );
            }
            Some(hop) if hop.name != *name => report.findings.push(Cause::Rewritten.because(
                format!("The Corefile turns the name into {}.", bare(hop.name.as_name())),
            )),
            Some(_) => {}
        }
        for (place, hop) in hops.iter().enumerate() {
            let catalog = self.catalogs[hop.block].as_ref();
            let has_autopath = self.blocks[hops[0].block].autopath.is_some();
            if has_autopath && place > 0 && is_search_noise(&answer, report.findings.last()) {
                break;
            }
            let has_records = answer.section(Section::Answer).next().is_some();
            let is_hidden = hidden(&decisions, hop.name.as_name()).is_some();
            let claimed = self.gateways[hop.block].iter().flat_map(|(directive, claims)| {
                gateway::explain(directive, claims, hop, has_records, is_hidden)
            });
            for mut finding in
                claimed.chain(self.explain_hop(hop, &decisions, catalog, place == 0, from))
            {
                if finding.cause == Cause::Alias
                    && hop.rcode == Rcode::NXDOMAIN
                    && !policy::has_denied(&decisions)
                {
                    finding.cause = Cause::DanglingAlias;
                    finding.reason += " That name does not exist, so the alias dangles.";
                    finding.cure = Some(DANGLING_CURE.into());
                }
                if let Some(catalog) = catalog.or(self.first_catalog()) {
                    isolation::qualify(&mut finding, &self.explainer, &catalog.served, from);
                    let described =
                        finding.services.iter().filter_map(|key| ServiceReport::new(catalog, key));
                    described.for_each(|service| report.add_service(service));
                }
                report.findings.push(finding);
            }
        }
        if cycles {
            let finding =
                Cause::AliasCycle.because("The aliases form a cycle, or too long a chain.");
            report.findings.push(finding.cure("Point one of them at a name that has addresses."));
        } else if let Some(target) = unfollowed(&answer, qtype, &hops) {
            report.findings.push(self.outside_names().explain(target, false));
        }
        // If an ExternalName holds an IP address, that alone explains the failure.
        if let Some(at) =
            report.findings.iter().position(|f| f.cause == Cause::ExternalNameIsAddress)
        {
            report.findings.truncate(at + 1);
        }
        report.findings.extend(policy::findings(&decisions));
        report.findings.extend(view::taken(self.blocks, &hops));
        report.findings.extend(acl::may_block(&decisions, &hops, &answer, from));
        Ok(report)
    }

    /// A zone of `secondary` is transferred only once a question leads to it.
    async fn ask(&self, name: &NameBuf, qtype: Type, from: IpAddr) -> Result<Explanation> {
        let mut tried = BTreeSet::new();
        loop {
            let explanation = self.explainer.ask(name, qtype, from).await?;
            let is_secondary = |hop: &&Hop| hop.directive == Some(Directive::Secondary);
            let mut hops = explanation.hops.iter().filter(is_secondary);
            let Some(hop) = hops.find(|hop| tried.insert(hop.name.clone())) else {
                return Ok(explanation);
            };
            if let Err(error) = self.explainer.transfer(hop.name.as_name()).await {
                tracing::warn!("{error:#}");
            }
        }
    }

    fn explain_hop(
        &self,
        hop: &Hop,
        decisions: &[Decision],
        catalog: Option<&Catalog<'_>>,
        is_first: bool,
        from: IpAddr,
    ) -> Vec<Finding> {
        let (name, text) = (hop.name.as_name(), bare(hop.name.as_name()));
        // `k8s_gateway`'s finding names the object as well.
        if let Some(hidden) =
            hidden(decisions, name).filter(|it| it.directive != Directive::K8sGateway)
        {
            return vec![isolation::hidden(hidden, from)];
        }
        let in_cluster = catalog.and_then(|catalog| zone::explain(catalog, name, hop.qtype));
        match hop.directive {
            Some(Directive::Kubernetes) => Vec::from_iter(in_cluster),
            None => vec![in_cluster.unwrap_or_else(|| self.outside_names().explain(name, is_first))],
            Some(Directive::K8sExternal) if hop.rcode == Rcode::NXDOMAIN => vec![
                Cause::Directive
                    .because(format!("{text} is in a zone of `k8s_external`, and does not exist."))
                    .cure("SERVICE.NAMESPACE exists there once the Service has externalIPs or a load balancer."),
            ],
            Some(Directive::K8sGateway | Directive::DnsPolicy) => Vec::new(),
            Some(Directive::File | Directive::Auto | Directive::Secondary) => {
                let own = authority::explain(&self.explainer.zones(), hop);
                in_cluster.filter(|_| hop.rcode != Rcode::NOERROR).into_iter().chain(own).collect()
            }
            Some(Directive::Acl) => {
                let by_type = acl::blocked_type(decisions, hop);
                vec![by_type.unwrap_or_else(|| acl::blocked(from, Some(hop).filter(|_| !is_first)))]
            }
            Some(Directive::Forward | Directive::Cache) => {
                let forwarded = match hop.rcode {
                    Rcode::NOERROR | Rcode::NXDOMAIN => Cause::Forwarded.because(format!(
                        "{text} is forwarded. Asked from this machine, {}.",
                        upstream_says(hop)
                    )),
                    _ => Cause::UpstreamFailed
                        .because(format!(
                            "{text} is forwarded, and from this machine that fails: {}.",
                            hop.cause.clone().unwrap_or_else(|| upstream_says(hop))
                        ))
                        .cure("Check the upstream. The server may reach it even if this machine cannot."),
                };
                let hint = || self.outside_names().meant(name, is_first).filter(|_| hop.rcode != Rcode::NOERROR);
                in_cluster.or_else(hint).into_iter().chain([forwarded]).collect()
            }
            Some(directive) => {
                let directive = directive.name();
                let finding = Cause::Directive.because(format!(
                    "The Corefile's `{directive}` answers for {text}, with {}.",
                    hop.rcode
                ));
                let hides = in_cluster.is_some_and(|own| own.cause == Cause::Found);
                vec![match hides && hop.rcode != Rcode::NOERROR {
                    true => finding.cure(format!(
                        "That hides the cluster's own record. Add `fallthrough` to `{directive}`, or narrow its zones."
                    )),
                    false => finding,
                }]
            }
        }
    }
}

const DANGLING_CURE: &str = "Correct the Service's externalName, or create what it names.";

/// Whether the next lookup is of a name that only `autopath` made up. When that finds nothing, the
/// client gets the first denial.
fn is_search_noise(answer: &Answer, previous: Option<&Finding>) -> bool {
    let led_here = [Cause::Alias, Cause::DanglingAlias, Cause::Rewritten, Cause::Directive];
    answer.rcode == Rcode::NXDOMAIN
        && previous.is_some_and(|previous| !led_here.contains(&previous.cause))
}

fn upstream_says(hop: &Hop) -> String {
    let Some(upstream) = &hop.upstream else { return format!("the upstream says {}", hop.rcode) };
    let took = time(Some(upstream.took.as_secs_f64()));
    format!("the upstream {} says {} in {took}", upstream.address, hop.rcode)
}

/// The last alias's target, if no block took it.
fn unfollowed<'a>(answer: &'a Answer, qtype: Type, hops: &[Hop]) -> Option<Name<'a>> {
    let last = answer.section(Section::Answer).last()?;
    let target = last.target().filter(|_| last.rtype == Type::CNAME)?;
    let was_asked = hops.iter().any(|hop| hop.name.as_name() == target);
    let by_us = hops.last().is_some_and(|hop| {
        !matches!(hop.directive, Some(Directive::Forward | Directive::Cache | Directive::DnsPolicy))
    });
    (by_us && !was_asked && !matches!(qtype, Type::CNAME | Type::ANY)).then_some(target)
}

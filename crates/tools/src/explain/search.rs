//! Walks a name through a pod's search path, as its resolver would.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Context, Result};
use portolan_cluster::load_pod_dns;
use portolan_wire::{NameBuf, Type};

use super::finding::{Cause, Finding, listed};
use super::report::{ExplainReport, Search, Status, Step};
use super::route::Reporter;
use crate::inspect::{Inspection, Served};
use crate::present::bare;

/// The `ndots` that the kubelet writes into a pod's resolv.conf.
const CLUSTER_NDOTS: usize = 5;

/// The default and the maximum of `ndots`, from resolv.conf(5).
const DEFAULT_NDOTS: usize = 1;
const MAX_NDOTS: usize = 15;

pub struct Resolver {
    client: String,
    namespace: String,
    address: IpAddr,
    domains: Vec<NameBuf>,
    ndots: usize,
    /// Why this pod may never ask the cluster's DNS.
    caveat: Option<Finding>,
}

impl Resolver {
    pub fn of_namespace(inspection: &Inspection, namespace: &str) -> Result<Self> {
        let served = first_served(inspection)?;
        let zone = served.zones.cluster_domain().context("the Corefile has no cluster domain")?;
        let prefixes = [&[namespace.as_bytes(), b"svc"][..], &[b"svc"], &[]];
        let domains = prefixes.iter().map(|labels| NameBuf::join(labels.iter().copied(), zone));
        Ok(Self {
            client: format!("a pod in {namespace}"),
            namespace: namespace.to_owned(),
            address: Ipv4Addr::LOCALHOST.into(),
            domains: domains.collect::<Result<_, _>>().context("that is no namespace's name")?,
            ndots: CLUSTER_NDOTS,
            caveat: None,
        })
    }

    pub async fn of_pod(
        inspection: &Inspection,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Self> {
        let origin = &first_served(inspection)?.cluster.settings.origin;
        let pod = load_pod_dns(origin, namespace, name).await?;
        let mut resolver = Self::of_namespace(inspection, &pod.namespace)?;
        resolver.client = format!("pod {}/{name}", pod.namespace);
        resolver.address = pod.address.unwrap_or(resolver.address);

        let config = pod.spec.dns_config.unwrap_or_default();
        let elsewhere = |why: &str, cure: &str| {
            let reason =
                format!("The pod {why}, so it asks its node's resolver and not the cluster's.");
            Some(Cause::OtherResolver.because(reason).cure(format!("Set `dnsPolicy: {cure}`.")))
        };
        let on_host = pod.spec.host_network == Some(true);
        resolver.caveat = match pod.spec.dns_policy.as_deref().unwrap_or("ClusterFirst") {
            "ClusterFirst" | "Default" if on_host => {
                elsewhere("is on the host's network", "ClusterFirstWithHostNet")
            }
            "Default" => elsewhere("has `dnsPolicy: Default`", "ClusterFirst"),
            "None" => Some(Cause::OtherResolver.because(format!(
                "The pod has `dnsPolicy: None`, and asks {}. The rest holds only if that is the cluster's DNS.",
                listed(&config.nameservers)
            ))),
            _ => None,
        };
        if resolver.caveat.is_some() {
            (resolver.domains, resolver.ndots) = (Vec::new(), DEFAULT_NDOTS);
        }
        for domain in config.searches.iter().filter_map(|text| text.parse().ok()) {
            if !resolver.domains.contains(&domain) {
                resolver.domains.push(domain);
            }
        }
        let ndots = config.options.iter().rfind(|option| option.name.as_deref() == Some("ndots"));
        let ndots = ndots.and_then(|option| option.value.as_ref()?.parse::<usize>().ok());
        resolver.ndots = ndots.map_or(resolver.ndots, |ndots| ndots.min(MAX_NDOTS));
        Ok(resolver)
    }

    /// In glibc's order. Names that would be too long are left out.
    fn candidates(&self, name: &NameBuf, is_absolute: bool) -> Vec<NameBuf> {
        let labels = name.as_name().labels();
        let domains = self.domains.iter().filter(|_| !is_absolute);
        let joined =
            domains.filter_map(|domain| NameBuf::join(labels.clone(), domain.as_name()).ok());
        let mut names: Vec<_> = joined.filter(|joined| joined != name).collect();
        let has_enough_dots = labels.count() > self.ndots;
        names.insert(if has_enough_dots { 0 } else { names.len() }, name.clone());
        names
    }

    pub async fn walk(
        self,
        reporter: &Reporter<'_>,
        name: &NameBuf,
        is_absolute: bool,
        qtype: Type,
    ) -> Result<ExplainReport> {
        let (mut steps, mut reports) = (Vec::new(), Vec::new());
        for candidate in self.candidates(name, is_absolute) {
            let mut report = reporter.explain(&candidate, qtype, self.address).await?;
            if report.findings.first().is_some_and(|first| first.cause == Cause::ShortName) {
                // That finding advises trying the search path, which this command is already doing.
                report.findings.remove(0);
            }
            steps.push(Step { name: report.name.clone(), status: report.status.clone() });
            let is_final = report.status == Status::Answered;
            reports.push(report);
            if is_final {
                break;
            }
        }
        // The lack of a Service `com` in the pod's namespace says nothing about `example.com`.
        let last_label_is_service =
            name.as_name().labels().count() == 1 || name.to_string().starts_with('_');
        let at_home = self.candidates(name, false).into_iter().find(|full| full != name);
        let at_home = at_home.filter(|_| !last_label_is_service).map(|full| full.to_string());
        let is_short = reporter.is_short(name.as_name());
        let rank = |report: &ExplainReport| {
            let is_as_typed = report.name == name.to_string();
            let cause = match report.findings.iter().map(|finding| finding.cause).min() {
                // The Corefile denies this very name, so no missing Service is to blame.
                Some(Cause::Directive) if is_as_typed && !last_label_is_service => {
                    Some(Cause::Blocked)
                }
                cause => cause,
            };
            let is_noise = match cause {
                Some(Cause::NoSuchService | Cause::PodAsService) => {
                    Some(&report.name) == at_home.as_ref()
                }
                // Nobody expects an upstream to know `web.shop`.
                Some(Cause::Outside | Cause::Denied | Cause::Forwarded | Cause::UpstreamFailed) => {
                    is_short && is_as_typed
                }
                cause => cause.is_none(),
            };
            (report.status != Status::Answered, is_noise, cause)
        };
        let mut report = reports.into_iter().min_by_key(rank).context("no name to ask for")?;

        let unknown =
            reporter.first_catalog().and_then(|all| all.no_such_namespace(&self.namespace));
        if let Some(caveat) = self.caveat {
            if caveat.cure.is_some() {
                report = ExplainReport::unasked(name, qtype);
                steps.clear();
            }
            report.findings.insert(0, caveat);
        } else if let Some(unknown) = unknown {
            report.findings.insert(0, unknown);
        }
        let domains = self.domains.iter().map(|domain| bare(domain.as_name())).collect();
        report.search = Some(Search { client: self.client, domains, ndots: self.ndots, steps });
        Ok(report)
    }
}

fn first_served(inspection: &Inspection) -> Result<Served<'_>> {
    let served = inspection.all_served().next();
    served.context("a search path needs a cluster domain, and the Corefile has no `kubernetes`")
}

//! `portolan explain`: a name's answer and the objects behind it, or the reason and the cure.
//!
//! The answer always comes from the server's own pipeline. The modules here only put it in words.

mod acl;
mod authority;
mod backing;
mod case;
mod catalog;
mod finding;
mod gateway;
mod host;
mod import;
mod inventory;
mod isolation;
mod nearest;
mod outside;
mod policy;
mod port;
mod report;
mod reverse;
mod route;
mod search;
mod service;
mod short;
mod text;
mod view;
mod zonal;
mod zone;

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use portolan_wire::{NameBuf, Type};

use super::config_flags::ConfigFlags;
use super::inspect::{self, Inspection, object_name};
use super::present::{self, Format, Painter};
use report::ExplainReport;
use route::Reporter;
use search::Resolver;

const EXAMPLES: &str = "\
Examples:
  portolan explain web.shop.svc.cluster.local              Why does this name (not) resolve?
  portolan explain _http._tcp.web.shop.svc.cluster.local   An SRV name
  portolan explain 10.244.1.57                             The names of an address
  portolan explain web -n shop                             Walk the search path of a namespace
  portolan explain api.example.com --pod shop/web-0        ... or of one pod, with its dnsConfig
  portolan explain web AAAA -n shop -conf Corefile         With the server's own settings
  portolan explain loki -n logging --manifests examples/cluster

It reads the cluster and its Corefile, and works out the answer itself, so it needs no running Portolan.
It exits with 0 whenever it could explain, whatever the answer.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// A name, or an IP address for its PTR records
    name: String,

    /// The record type [default: A; SRV for a name that starts with _; PTR for an address]
    #[arg(value_name = "TYPE", value_parser = record_type)]
    qtype: Option<Type>,

    /// Resolve the name through the search path of a pod in this namespace
    #[arg(short, long, value_parser = object_name)]
    namespace: Option<String>,

    /// Resolve the name as this pod would
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = pod_name)]
    pod: Option<(Option<String>, String)>,

    /// How to print the explanation
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten, next_help_heading = "The cluster, and the server's settings")]
    settings: ConfigFlags,
}

fn record_type(text: &str) -> Result<Type, &'static str> {
    match text.parse() {
        Ok(Type::AXFR | Type::IXFR) => {
            Err("`explain` takes one name; for a whole zone, use `portolan records`")
        }
        other => other.map_err(|_| "write a record type, such as A, AAAA, SRV, PTR, CNAME or TXT"),
    }
}

fn pod_name(text: &str) -> Result<(Option<String>, String), &'static str> {
    match text.split_once('/') {
        // As `kubectl get -o name` prints it.
        Some(("pod", name)) => Ok((None, object_name(name)?)),
        Some((namespace, name)) => Ok((Some(object_name(namespace)?), object_name(name)?)),
        None => Ok((None, object_name(text)?)),
    }
}

/// What `explain -o json` prints for `name`. The other arguments are those of its flags.
/// It adds `corefile`, which says whose Corefile was used, if any.
pub async fn explain_report(
    name: &str,
    namespace: Option<&str>,
    pod: Option<&str>,
    settings: &ConfigFlags,
) -> Result<serde_json::Value> {
    let explain = Explain {
        name: name.into(),
        qtype: None,
        namespace: namespace.map(object_name).transpose().map_err(anyhow::Error::msg)?,
        pod: pod.map(pod_name).transpose().map_err(anyhow::Error::msg)?,
        output: Format::Json,
        settings: settings.clone(),
    };
    let (report, corefile) = explain.report().await?;
    let mut report = serde_json::to_value(report)?;
    report["corefile"] = corefile.into();
    Ok(report)
}

impl Explain {
    pub fn run(self) -> Result<ExitCode> {
        let (report, _) = inspect::run(self.report())?;
        match self.output {
            Format::Json => present::print_json(&report)?,
            Format::Text => present::print(|out| text::write(out, &report, Painter::for_stdout()))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Gives the title of the Corefile too.
    async fn report(&self) -> Result<(ExplainReport, Option<String>)> {
        let (name, qtype) = self.question()?;
        let mut inspection = Inspection::load(&self.settings).await?;
        inspection.load_lists().await?;
        let mut was_isolated = false;
        match (&self.pod, &self.namespace) {
            (Some(_), _) => {}
            (None, Some(namespace)) => inspection.assume_pod_in(namespace),
            (None, None) => was_isolated = inspection.lift_isolation(),
        }
        let reporter = Reporter::new(&inspection, inspection.corefile.is_some()).await?;
        let resolver = match (&self.pod, &self.namespace) {
            (Some((written, pod)), flag) => {
                let namespace = written.as_deref().or(flag.as_deref());
                Some(Resolver::of_pod(&inspection, namespace, pod).await?)
            }
            (None, Some(namespace)) => Some(Resolver::of_namespace(&inspection, namespace)?),
            (None, None) => None,
        };
        let is_absolute = self.name.ends_with('.') || self.name.parse::<IpAddr>().is_ok();
        let mut report = match resolver {
            Some(resolver) => resolver.walk(&reporter, &name, is_absolute, qtype).await?,
            None => {
                let mut report = reporter.explain(&name, qtype, Ipv4Addr::LOCALHOST.into()).await?;
                if was_isolated && !report.services.is_empty() {
                    report.findings.push(isolation::lifted());
                }
                report
            }
        };
        if let Some(corefile) = &inspection.corefile {
            for finding in &mut report.findings {
                finding.reason = corefile.as_in_pod(&finding.reason);
            }
        }
        let mut reasons = HashSet::new();
        report.findings.retain(|finding| reasons.insert(finding.reason.clone()));
        if let Some(catalog) = reporter.first_catalog() {
            for finding in &mut report.findings {
                backing::refine(finding, &catalog.served.cluster.settings.origin).await;
            }
        }
        Ok((report, inspection.corefile.as_ref().map(|corefile| corefile.title.clone())))
    }

    fn question(&self) -> Result<(NameBuf, Type)> {
        let text = &self.name;
        if text.contains([':', '/']) && text.parse::<IpAddr>().is_err() {
            bail!("{text:?} is not a name or an IP address; leave out any scheme, port and path");
        }
        let name = match text.parse::<IpAddr>() {
            Ok(address) => NameBuf::reverse(address),
            Err(_) => text.parse().with_context(|| format!("{text:?} is not a valid name"))?,
        };
        let usual = match name.as_name().reverse_address() {
            Some(_) => Type::PTR,
            None if text.starts_with('_') => Type::SRV,
            None => Type::A,
        };
        Ok((name.as_name().to_lowercase(), self.qtype.unwrap_or(usual)))
    }
}

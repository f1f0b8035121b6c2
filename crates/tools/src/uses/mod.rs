//! `portolan uses`: which workload has used which name.

mod caveats;
mod graph;
mod grouping;
mod json;
mod policy;
mod reasons;
mod subject;
mod table;
mod times;
mod unused;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use portolan_admin::uses::{Question, Target, UsesReport};
use portolan_wire::NameBuf;

use self::caveats::caveats;
use self::graph::Graph;
use self::policy::AllowList;
use self::subject::Subject;
use crate::inspect::{self, object_name};
use crate::present::{self, bare, escape};
use crate::source::{Source, SourceArgs};

const EXAMPLES: &str = "\
Examples:
  portolan uses service/data/db --cluster              Who uses this Service?
  portolan uses .example.com --since 2h --cluster      ... or this domain, and all names below it?
  portolan uses 192.0.2.80 --cluster                   Which name gave this address, and to whom?
  portolan uses -n shop --failed --cluster             What fails for a namespace, and since when?
  portolan uses --unused --cluster                     Which Services did no one resolve?
  portolan uses -n shop -o policy --cluster            An allow list, in Audit mode
  portolan uses -o dot --from dns.log | dot -Tsvg

It exits with 1 if a server or a line could not be read, after it has printed the rest.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Uses {
    /// A name, .SUFFIX for a name and all below it, service/NAMESPACE/NAME, or an address
    #[arg(value_parser = target)]
    target: Option<Target>,

    /// Only the clients in this namespace; with --unused, only its Services
    #[arg(short, long, value_parser = object_name)]
    namespace: Option<String>,

    /// Only this workload
    #[arg(long, value_name = "[[NAMESPACE/]KIND/]NAME", value_parser = workload)]
    workload: Option<(Option<String>, String)>,

    /// Only since then: a span such as 90m or 2d, or a time such as 2026-03-01T09:00Z
    #[arg(long, value_name = "TIME", value_parser = times::parse_since)]
    since: Option<u64>,

    /// Only names whose lookups have failed
    #[arg(long)]
    failed: bool,

    /// Only names that a policy denied, or would have denied
    #[arg(long)]
    denied: bool,

    /// List the Services that no one resolved, with the reasons why each may still be in use
    #[arg(long, conflicts_with_all = ["target", "workload", "failed", "denied"])]
    unused: bool,

    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    /// In JSON, add each pair's counts over time
    #[arg(long)]
    periods: bool,

    /// In a policy, write a wildcard for N or more names in one domain [default: 3]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "3")]
    #[arg(value_parser = clap::value_parser!(u16).range(2..))]
    group: Option<u16>,

    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Output {
    /// A table
    #[value(alias = "table")]
    Text,
    /// The table, with the times of each pod and address
    Wide,
    Json,
    /// A graph for Graphviz
    Dot,
    /// A graph for Mermaid
    Mermaid,
    /// A ClusterDNSPolicy in Audit mode, which allows the outside names
    Policy,
    /// The same names, as a ClusterNetworkPolicy
    Clusternetworkpolicy,
}

/// Spells a name as the record does, since any other spelling would silently match nothing.
fn target(text: &str) -> Result<Target, String> {
    let spelled = |name: String| {
        if name.contains([':', '*', ' ']) || !name.is_ascii() {
            return Err(
                "write the name alone, in ASCII, with no port. A suffix is .example.com".into()
            );
        }
        let name = format!("{name}.").parse::<NameBuf>().map_err(|error| error.to_string())?;
        Ok::<_, String>(bare(name.as_name()))
    };
    Ok(match text.parse()? {
        Target::Name(name) => Target::Name(spelled(name)?),
        Target::Suffix(name) if !name.is_empty() => Target::Suffix(spelled(name)?),
        other => other,
    })
}

/// Splits off the namespace, which the table's first column has.
fn workload(text: &str) -> Result<(Option<String>, String), &'static str> {
    let parts = text.split('/').map(object_name).collect::<Result<Vec<_>, _>>()?;
    match &parts[..] {
        [_] | [_, _] => Ok((None, parts.join("/"))),
        [namespace, kind, name] => Ok((Some(namespace.clone()), format!("{kind}/{name}"))),
        _ => Err("write NAME, KIND/NAME or NAMESPACE/KIND/NAME"),
    }
}

impl Uses {
    pub fn run(self) -> Result<ExitCode> {
        let question = self.question()?;
        let report = inspect::run(async {
            let source = self.source.open().await?;
            let report = source.gather(&question).await?;
            self.print(&source, &question, &report).await.map(|()| report)
        })?;
        let is_whole = report.unread.is_empty() && report.servers.iter().all(|it| it.omitted == 0);
        Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn question(&self) -> Result<Question> {
        let (written, workload) = self.workload.clone().unzip();
        let written = written.flatten();
        ensure!(
            written.is_none() || self.namespace.is_none() || written == self.namespace,
            "-n and --workload name different namespaces"
        );
        let namespace = written.or(self.namespace.clone());
        if matches!(self.output, Output::Policy | Output::Clusternetworkpolicy) {
            ensure!(namespace.is_some(), "a policy is for one namespace: give it with -n");
            ensure!(
                self.target.is_none() && !self.failed && !self.denied,
                "a policy needs all of the names: narrow it only with -n, --workload and --since"
            );
        } else {
            ensure!(self.group.is_none(), "--group is for -o policy and -o clusternetworkpolicy");
        }
        ensure!(
            !self.unused || matches!(self.output, Output::Text | Output::Wide | Output::Json),
            "--unused prints only a table or JSON"
        );
        ensure!(!self.periods || self.output == Output::Json, "--periods is for -o json");
        Ok(Question {
            target: self.target.clone(),
            // A client in any namespace may use a Service.
            namespace: namespace.filter(|_| !self.unused),
            workload,
            since: self.since,
            failed: self.failed,
            denied: self.denied,
            brief: !self.periods,
            services: self.unused,
            ..Question::default()
        })
    }

    async fn print(&self, source: &Source, question: &Question, report: &UsesReport) -> Result<()> {
        if let (true, Some(log), Some(since)) =
            (source.is_log(), report.servers.first(), self.since)
        {
            ensure!(since < log.now, "the log ends at {}, before --since", times::moment(log.now));
        }
        let mut notes = caveats(report, question, source.unasked(report));
        if source.client().is_none() && matches!(self.target, Some(Target::Service(_))) {
            notes.push(
                "With --cluster or --kubeconfig, it finds uses through ExternalNames too.".into(),
            );
        }
        if self.unused {
            let found = unused::find(source, report, self.namespace.as_deref(), &mut notes).await?;
            return match self.output {
                Output::Json => json::print(report, &notes, "unused", found),
                _ => present::print(|out| unused::write(out, &found, &notes)),
            };
        }
        match self.output {
            Output::Text | Output::Wide => {
                let is_wide = self.output == Output::Wide;
                return present::print(|out| table::write(out, report, question, &notes, is_wide));
            }
            Output::Json => return json::print(report, &notes, "uses", json::rows(report)),
            Output::Dot => present::print(|out| Graph::new(report).write_dot(out, &notes))?,
            Output::Mermaid => {
                let graph = Graph::new(report);
                notes.extend(graph.mermaid_limit());
                present::print(|out| graph.write_mermaid(out, &notes))?;
            }
            Output::Policy | Output::Clusternetworkpolicy => {
                let subject = Subject::find(source.client(), question, report, &notes).await?;
                let is_network = self.output == Output::Clusternetworkpolicy;
                let list = AllowList::new(report, is_network, self.group.map(usize::from))?;
                notes.extend(list.left_out());
                present::print(|out| list.write(out, &subject, &notes))?;
            }
        }
        // These formats go to another program, and their comments are seldom read.
        notes.iter().for_each(|note| eprintln!("portolan: {}", escape(note)));
        Ok(())
    }
}

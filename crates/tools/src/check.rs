//! `portolan check`: reads a Corefile and the files that it names as the server would. It
//! needs no cluster and no network, unless it is to fetch the Corefile from one.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use portolan_cluster::Connection;
use portolan_corefile::config::{Config, TsigKeys};
use portolan_wire::DNS_PORT;

use super::mounted::Mounted;
use super::present::{self, counted, escape};
use super::{inspect, serving};

const EXAMPLES: &str = "\
Examples:
  portolan check                                 ./Corefile
  kubectl -n kube-system get configmap coredns -o yaml | portolan check -
  helm template charts/portolan -f values.yaml | portolan check --strict -
  portolan check --cluster --print               What serves now, with the chart's values";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The Corefile, or YAML or JSON with its ConfigMap. - is standard input
    #[arg(default_value = "Corefile")]
    file: PathBuf,

    /// The port of blocks that name none
    #[arg(long = "dns.port", short = 'p', value_name = "PORT", default_value_t = DNS_PORT)]
    port: u16,

    /// Exit with 1 on a notice too
    #[arg(long)]
    strict: bool,

    /// Print the Corefile that results, with its imports and the chart's values written out
    #[arg(long)]
    print: bool,

    /// Take the Corefile from the pods behind the cluster's DNS Service
    #[arg(long, conflicts_with = "file")]
    cluster: bool,

    /// The kubeconfig to use [default: the usual one]
    #[arg(long, value_name = "FILE", requires = "cluster")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", requires = "cluster")]
    context: Option<String>,
}

/// What came of loading the files that a Corefile names, other than zones.
pub struct FileCheck {
    /// The faults that would stop the server.
    pub faults: BTreeSet<String>,
    /// The files that cannot be opened here.
    pub unchecked: BTreeSet<PathBuf>,
}

impl Check {
    fn corefile(&self) -> Result<Mounted> {
        let connection = match (self.kubeconfig.clone(), self.context.clone()) {
            _ if !self.cluster => return Mounted::read(&self.file),
            (None, None) => Connection::Default,
            (path, context) => Connection::Kubeconfig { path, context },
        };
        inspect::run(serving::corefile(&connection))
    }

    pub fn run(self, load_files: fn(&Config) -> FileCheck) -> Result<ExitCode> {
        let corefile = match self.corefile() {
            Ok(corefile) => corefile,
            Err(error) => {
                writeln!(stderr(), "error: {error:#}")?;
                return Ok(ExitCode::FAILURE);
            }
        };
        let file = &corefile.title;
        // If the Corefile cannot be flattened, loading it reports why.
        if self.print
            && let Ok(text) = corefile.flatten(self.port)
        {
            let text = text.replace(|c: char| c.is_control() && !"\t\n".contains(c), "\u{fffd}");
            present::print(|out| out.write_all(text.as_bytes()))?;
        }
        match corefile.load(self.port) {
            Ok(loaded) => {
                let mut notices = loaded.notices;
                let mut faults = read_zones(&loaded.config, &mut notices);
                let findings = load_files(&loaded.config);
                faults.extend(findings.faults);
                let mut facts = vec![counted(loaded.config.blocks.len(), "server block")];
                for (label, noun, lines) in [
                    ("notice", "notice", &notices),
                    ("rollback", "rollback note", &loaded.rollback_notes),
                ] {
                    for line in lines {
                        writeln!(stderr(), "{label}: {}", escape(corefile.as_in_pod(line)))?;
                    }
                    facts.extend((!lines.is_empty()).then(|| counted(lines.len(), noun)));
                }
                for path in &findings.unchecked {
                    let path = escape(corefile.as_in_pod(path.display()));
                    writeln!(stderr(), "unchecked: {path} cannot be opened here")?;
                }
                for fault in &faults {
                    writeln!(stderr(), "error: {}\n", escape(corefile.as_in_pod(fault)))?;
                }
                if !faults.is_empty() {
                    writeln!(stderr(), "{file} has {}", counted(faults.len(), "problem"))?;
                    return Ok(ExitCode::FAILURE);
                }
                let out: &mut dyn Write = if self.print { &mut stderr() } else { &mut stdout() };
                writeln!(out, "{file} is valid: {}", facts.join(", "))?;
                let fails = self.strict && !notices.is_empty();
                Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
            }
            Err(problems) => {
                let at_least = if problems.truncated { "more than " } else { "" };
                let count = counted(problems.list.len(), "problem");
                let problems = corefile.as_in_pod(problems);
                writeln!(stderr(), "{problems}\n\n{file} has {at_least}{count}")?;
                Ok(ExitCode::FAILURE)
            }
        }
    }
}

/// Reads every zone file and key file, and returns the first fault of each. A file may exist only in the pod, so
/// one that is missing gets a notice.
fn read_zones(config: &Config, notices: &mut Vec<String>) -> BTreeSet<String> {
    let (mut zones, mut faults) = (BTreeSet::new(), BTreeSet::new());
    let mut missing = BTreeSet::new();
    for file in config.blocks.iter().flat_map(|block| &block.file) {
        zones.extend(file.zones.iter().map(|origin| (origin.to_buf(), file.path.clone())));
    }
    for auto in config.blocks.iter().flat_map(|block| &block.auto) {
        match portolan_zone::zone_files(auto) {
            Ok(found) => zones.extend(found),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                _ = missing.insert(auto.directory.clone())
            }
            Err(error) => _ = faults.insert(format!("{}: {error}", auto.directory.display())),
        }
    }
    for error in config.blocks.iter().filter_map(|block| TsigKeys::load(block).err()) {
        match error.missing {
            Some(path) => _ = missing.insert(path),
            None => _ = faults.insert(error.message),
        }
    }
    for (origin, path) in &zones {
        match portolan_zone::read(path, origin.as_name()) {
            Ok(loaded) => notices.extend(loaded.notices),
            Err(fault) if fault.is_missing() => _ = missing.insert(path.clone()),
            Err(fault) => _ = faults.insert(fault.to_string()),
        }
    }
    let unchecked =
        |path: PathBuf| format!("{} is not here, so it was not checked", path.display());
    notices.extend(missing.into_iter().map(unchecked));
    faults
}

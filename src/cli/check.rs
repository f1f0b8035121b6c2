//! `portolan check`: reads a Corefile as the server would, with no cluster and no network.

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::DNS_PORT;
use super::present::counted;

const EXAMPLES: &str = "\
Examples:
  portolan check                                 ./Corefile
  kubectl -n kube-system get configmap coredns -o jsonpath='{.data.Corefile}' |
    portolan check /dev/stdin";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The Corefile
    #[arg(default_value = "Corefile")]
    file: PathBuf,

    /// The port of blocks that name none
    #[arg(long = "dns.port", short = 'p', value_name = "PORT", default_value_t = DNS_PORT)]
    port: u16,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let file = self.file.display();
        match portolan_corefile::load(&self.file, self.port) {
            Ok(loaded) => {
                for notice in &loaded.notices {
                    writeln!(stderr(), "notice: {notice}")?;
                }
                let blocks = counted(loaded.config.blocks.len(), "server block");
                writeln!(stdout(), "{file} is valid: {blocks}")?;
                Ok(ExitCode::SUCCESS)
            }
            Err(problems) => {
                let at_least = if problems.truncated { "more than " } else { "" };
                let count = counted(problems.list.len(), "problem");
                writeln!(stderr(), "{problems}\n\n{file} has {at_least}{count}")?;
                Ok(ExitCode::FAILURE)
            }
        }
    }
}

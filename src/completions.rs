//! `portolan completions`: a script that teaches a shell the commands and flags.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;

const EXAMPLES: &str = "\
Examples:
  source <(portolan completions bash)
  portolan completions zsh >\"${fpath[1]}/_portolan\"
  portolan completions fish >~/.config/fish/completions/portolan.fish";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell to write the script for
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "portolan", &mut script);
        portolan_tools::print(|out| out.write_all(&script)).map(|()| ExitCode::SUCCESS)
    }
}

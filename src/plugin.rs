//! `kubectl portolan`: the same binary, under the name that kubectl looks for.

use std::ffi::OsString;
use std::path::Path;

use clap::Command;

/// kubectl's users put these anywhere on the line. Each takes a value.
const KUBECTL_FLAGS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];

/// Without `--cluster`, these look for a server on this machine.
const REMOTE_COMMANDS: [&str; 5] = ["top", "tail", "flush", "uses", "ui"];

/// With any of these, such a command has been told where to look.
const SOURCE_FLAGS: [&str; 4] = ["--cluster", "--from", "--top", "--example"];

pub fn is_called_by_kubectl(arguments: &[OsString]) -> bool {
    let program = arguments.first().and_then(|path| Path::new(path).file_name());
    program.is_some_and(|name| name == "kubectl-portolan")
}

/// A plugin is for a cluster, and never starts a server. This exits with the plugin's own help
/// unless the arguments make a subcommand.
pub fn adapt(whole: &Command, arguments: &mut Vec<OsString>) {
    let mut place = 1;
    while let Some(word) = arguments.get(place).and_then(|word| word.to_str())
        && KUBECTL_FLAGS.contains(&word.split('=').next().unwrap_or(word))
    {
        place += if word.contains('=') { 1 } else { 2 };
    }
    if let Some(leading) = arguments.get_mut(1..=place) {
        leading.rotate_right(1);
    }
    let is_remote = arguments.get(1).is_some_and(|word| REMOTE_COMMANDS.iter().any(|c| word == c));
    let mut flags = arguments.iter().filter_map(|word| word.to_str()?.split('=').next());
    if is_remote && !flags.any(|flag| SOURCE_FLAGS.contains(&flag)) {
        arguments.insert(2, "--cluster".into());
    }
    Command::new("portolan")
        .bin_name("kubectl portolan")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Inspect a cluster's DNS")
        .subcommands(whole.get_subcommands().cloned())
        .subcommand_required(true)
        .arg_required_else_help(true)
        .get_matches_from(arguments.iter());
}

//! Reads Corefiles into Portolan's configuration.
//!
//! Text becomes words, words become a tree, imports are spliced into the tree, and each directive
//! then reads its own lines. A fault is noted and reading goes on, so that all are listed at once.
//! Only the Corefile and its imports are opened: no cluster, no network, no file of a pod.

pub mod config;

mod advice;
mod blocks;
mod directives;
mod line;
mod problems;
mod syntax;
mod values;

use std::path::Path;

pub use directives::names as directive_names;
pub use problems::{Problem, Problems};
pub use syntax::read_text;
pub use values::format_duration;

use config::Config;
use problems::Report;
use syntax::Importer;

#[derive(Clone, Debug)]
pub struct Loaded {
    pub config: Config,
    /// Things that are accepted but may not do what their author expects. Each is one line.
    pub notices: Vec<String>,
    /// Changes when the text of the Corefile, or of anything that it imports, does.
    pub digest: u64,
}

/// Reads the Corefile at `path`. Keys with no port get `default_port`.
pub fn load(path: &Path, default_port: u16) -> Result<Loaded, Problems> {
    let text = read_text(path, syntax::MAX_BYTES)
        .map_err(|error| Problems::whole_file(path, format!("cannot read it: {error}")))?;
    interpret(path, text, default_port, &|name| std::env::var(name).ok())
}

/// Reads `text` as if it were `./Corefile`.
pub fn parse(text: &str, default_port: u16) -> Result<Loaded, Problems> {
    parse_with_environment(text, default_port, &|name| std::env::var(name).ok())
}

/// As [`parse`], with the value of each `{$VARIABLE}` from `environment`.
pub fn parse_with_environment(
    text: &str,
    default_port: u16,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<Loaded, Problems> {
    interpret(Path::new("Corefile"), syntax::clean(text), default_port, environment)
}

fn interpret(
    path: &Path,
    text: String,
    default_port: u16,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<Loaded, Problems> {
    let mut report = Report::default();
    let (nodes, digest) = Importer::expand_root(path, text, environment, &mut report);
    let config = blocks::read(&nodes, default_port, &mut report);
    let notices = report.finish()?;
    if config.blocks.is_empty() {
        let message = "it has no server block; write one, such as `.:53 { ... }`";
        return Err(Problems::whole_file(path, message.into()));
    }
    Ok(Loaded { config, notices, digest })
}

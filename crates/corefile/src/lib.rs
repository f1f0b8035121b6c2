//! Reads Corefiles into Portolan's configuration.
//!
//! Text becomes words, words become a tree, imports and the chart's values are spliced into the
//! tree, and each directive then reads its own lines. A fault is noted and reading goes on, so that
//! all are listed at once. Only the Corefile, its imports and its values are opened, and a hosts
//! file that takes all of the cluster's names.

pub mod config;

mod advice;
mod blocks;
mod directives;
mod identity;
mod line;
mod merge;
mod needs;
mod pitfalls;
mod policy_scope;
mod problems;
mod rollback;
mod syntax;
mod tls_ports;
mod values;
mod web_config;
mod weights;
mod word;

use std::path::Path;

use portolan_host::{decode_text, read_text};

pub use needs::{BlockNeeds, ClusterNeeds, GatewayNeeds, Identify};
pub use problems::{Problem, Problems};
pub use values::{format_duration, parse_duration};
pub use web_config::parse_web_config;
pub use weights::Weights;

use config::{Config, Directive};
use problems::Diagnostics;
use syntax::{Importer, Node};

/// A Corefile that was read without a problem.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// What the Corefile says, with the defaults filled in.
    pub config: Config,
    /// Each is one line about something that was accepted, but may not do what its author expects.
    pub notices: Vec<String>,
    /// Each is one line about something that CoreDNS 1.13 would not load, or would read otherwise.
    pub rollback_notes: Vec<String>,
    /// These globs of `import` matched no file.
    pub empty_globs: Vec<String>,
    /// The SHA-512 of the Corefile's text and of everything that it imports, in hexadecimal.
    pub digest: String,
}

/// Names every directive that a Corefile may use, in alphabetical order.
pub fn directive_names() -> impl Iterator<Item = &'static str> {
    let mut names = Directive::ALL.map(Directive::name);
    names.sort_unstable();
    names.into_iter()
}

/// Reads the Corefile at `path`. Keys with no port get `default_port`.
pub fn load(path: &Path, default_port: u16) -> Result<Loaded, Problems> {
    Expanded::read(path, default_port)?.interpret()
}

/// As [`load`], for `text` that has been read already. Its imports start from `path`.
pub fn load_text(path: &Path, text: &str, default_port: u16) -> Result<Loaded, Problems> {
    Expanded::of_text(path, text, default_port)?.interpret()
}

/// Writes out what [`load_text`] reads, as one Corefile with no imports, values or comments.
pub fn flatten(path: &Path, text: &str, default_port: u16) -> Result<String, Problems> {
    let Expanded { blocks, report, .. } = Expanded::of_text(path, text, default_port)?;
    report.finish().map(|_| syntax::print(&blocks))
}

/// As [`load`], but gives `None`, and compiles no pattern, if the text still has this `digest`.
pub fn load_if_changed(
    path: &Path,
    default_port: u16,
    digest: &str,
) -> Result<Option<Loaded>, Problems> {
    let expanded = Expanded::read(path, default_port)?;
    let changed = expanded.digest != digest || expanded.report.faults > 0;
    changed.then(|| expanded.interpret()).transpose()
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
    Expanded::new(Path::new("Corefile"), syntax::clean(text), default_port, environment).interpret()
}

/// A Corefile with its imports and values spliced in, before any directive has been read.
struct Expanded<'a> {
    path: &'a Path,
    default_port: u16,
    blocks: Vec<Node>,
    digest: String,
    report: Diagnostics,
}

impl<'a> Expanded<'a> {
    fn read(path: &'a Path, default_port: u16) -> Result<Self, Problems> {
        Self::of_input(path, read_text(path, syntax::MAX_BYTES), default_port)
    }

    fn of_text(path: &'a Path, text: &str, default_port: u16) -> Result<Self, Problems> {
        Self::of_input(path, decode_text(&mut text.as_bytes(), syntax::MAX_BYTES), default_port)
    }

    fn of_input(
        path: &'a Path,
        text: std::io::Result<String>,
        default_port: u16,
    ) -> Result<Self, Problems> {
        let text =
            text.map_err(|error| Problems::whole_file(path, format!("cannot read it: {error}")))?;
        Ok(Self::new(path, text, default_port, &|name| std::env::var(name).ok()))
    }

    fn new(
        path: &'a Path,
        text: String,
        default_port: u16,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let mut report = Diagnostics::default();
        let mut importer = Importer::new(path, environment, &mut report);
        let nodes = importer.splice(path.into(), text, 0);
        let blocks = merge::blocks_with_values(nodes, default_port, &mut importer);
        let digest = importer.finish();
        Self { path, default_port, blocks, digest, report }
    }

    fn interpret(mut self) -> Result<Loaded, Problems> {
        let config = blocks::read(&self.blocks, self.default_port, &mut self.report);
        let empty_globs = std::mem::take(&mut self.report.empty_globs);
        let [notices, rollback_notes] = self.report.finish()?;
        if config.blocks.is_empty() {
            let message = "it has no server block; write one, such as `.:53 { ... }`";
            return Err(Problems::whole_file(self.path, message.into()));
        }
        Ok(Loaded { config, notices, rollback_notes, empty_globs, digest: self.digest })
    }
}

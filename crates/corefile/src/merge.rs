//! Merges the chart's values into a Corefile that has the line `values FILE`.
//!
//! Each value becomes lines of the tree, which the directives then read like any others. A value
//! that is one setting, such as `ttl`, replaces the Corefile's. A value that defines a name adds it,
//! and conflicts with another definition of that name.

mod addresses;
mod cluster;
mod draft;
mod extras;
mod lines;
mod names;
mod settings;
mod shared;
mod values;
mod zones;

use std::path::{Path, PathBuf};

use portolan_host::read_text;

use self::draft::Draft;
use self::values::Values;
use crate::blocks;
use crate::syntax::{Importer, Node};
use crate::word::Word;

/// A pod's annotations, which carry the file, hold 256 KiB.
const MAX_BYTES: usize = 1 << 20;

/// The server blocks of `nodes`, as [`blocks::split`] gives them, with any values merged in.
pub(crate) fn blocks_with_values(
    nodes: Vec<Node>,
    default_port: u16,
    importer: &mut Importer<'_>,
) -> Vec<Node> {
    let names_values = |node: &Node| node.name.text == "values" && node.block.is_none();
    let (lines, nodes): (Vec<_>, _) = nodes.into_iter().partition(names_values);
    let blocks = blocks::split(nodes, importer.report);
    let Some((word, path, values)) = read(&lines, importer) else { return blocks };
    if importer.report.faults > 0 || blocks.is_empty() {
        return blocks;
    }
    let mut draft = Draft::new(blocks, word, path, default_port, importer);
    // Blocks come first, then the directives in them, and then what depends on those.
    extras::add_blocks(&mut draft, &values);
    extras::add_directives(&mut draft, &values);
    cluster::add_clusterset(&mut draft, &values);
    zones::add(&mut draft, &values);
    names::add_rewrites(&mut draft, &values);
    names::add_hosts(&mut draft, &values);
    cluster::set_options(&mut draft, &values);
    settings::set(&mut draft, &values);
    shared::add(&mut draft, &values);
    addresses::filter_outside(&mut draft, &values);
    draft.finish()
}

fn read(lines: &[Node], importer: &mut Importer<'_>) -> Option<(Word, PathBuf, Values)> {
    let first = lines.first()?;
    // The chart adds its line to a Corefile that may have been copied from one of its pods.
    let other = lines.iter().find(|line| !lines::is_same(line, first));
    let ([word], None) = (&first.arguments[..], other) else {
        let message = "a Corefile takes one `values` line, with one file";
        importer.report.problem(&other.unwrap_or(first).name, message);
        return None;
    };
    let message = "CoreDNS does not have `values`; `portolan check --print` writes the Corefile out without it";
    importer.report.rollback(&first.name, message);
    let path = word.source.path.parent().unwrap_or(Path::new("")).join(&word.text);
    let text = read_text(&path, MAX_BYTES).map_err(|error| error.to_string());
    match text.inspect(|text| importer.depend_on(text)).and_then(|text| Values::parse(&text)) {
        Ok(values) => Some((word.clone(), path, values)),
        Err(reason) => {
            let reason = reason.replace(char::is_control, "\u{fffd}");
            importer.report.problem(word, format!("cannot read the values in {word}: {reason}"));
            None
        }
    }
}

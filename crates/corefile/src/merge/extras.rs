//! `extraBlocks` and `extraDirectives`, which are pieces of a Corefile.

use super::draft::Draft;
use super::lines::option;
use super::values::Values;
use crate::syntax::{Node, clean};

pub(super) fn add_blocks(draft: &mut Draft<'_, '_>, values: &Values) {
    if values.extra_blocks.is_empty() {
        return;
    }
    // Of the blocks for one zone, those with a view must come first.
    let added = draft.parse_blocks("extraBlocks", clean(&values.extra_blocks));
    let (views, others): (Vec<_>, Vec<_>) = added.into_iter().partition(|block| block.has_view);
    draft.blocks.splice(..0, views);
    draft.blocks.extend(others);
}

pub(super) fn add_directives(draft: &mut Draft<'_, '_>, values: &Values) {
    if values.extra_directives.trim().is_empty() {
        return;
    }
    for at in draft.root_blocks("extraDirectives") {
        draft.add(at, "extraDirectives", clean(&values.extra_directives));
        // A `forward` for a zone would get nothing after the one for the root.
        let lines = &mut draft.blocks[at].lines;
        let is_for_root = |line: &Node| {
            line.name.text == "forward" && line.arguments.first().is_some_and(|it| it.text == ".")
        };
        let Some(root) = lines.iter().position(is_for_root) else { continue };
        let narrower = Vec::from_iter(lines.extract_if(root.., |line| {
            line.name.text == "forward" && line.name.chart_value().is_some() && !is_for_root(line)
        }));
        let passes_some = ["except", "next", "next_on_nodata"]
            .iter()
            .any(|it| option(&lines[root], it).is_some());
        let is_ours = |line: &Node| line.name.chart_value() == Some("extraDirectives");
        let is_wasted = lines[root + 1..].iter().any(|line| is_for_root(line) && is_ours(line));
        let theirs = lines[root].name.clone();
        lines.splice(root..root, narrower);
        if is_wasted && !passes_some {
            let detail = "whose `forward .` would get no query (`upstreams` replaces the servers)";
            draft.conflict(&theirs, "extraDirectives", detail);
        }
    }
}

//! `root` names the folder in which the block's relative paths begin.

use std::path::PathBuf;

use super::{Block, Directive};
use crate::line::Line;
use crate::syntax::Node;

/// The folder that a block's lines name. It also applies to those written ahead of `root`.
pub(super) fn folder(nodes: &[Node]) -> PathBuf {
    let last = nodes.iter().rfind(|node| node.name.text == Directive::Root.name());
    last.and_then(|node| node.arguments.first())
        .map(|word| word.text.clone())
        .unwrap_or_default()
        .into()
}

pub(super) fn read(_: &mut Block, line: &mut Line<'_, '_>) {
    line.text("a path");
}

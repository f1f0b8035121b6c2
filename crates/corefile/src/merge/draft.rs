//! The Corefile while values are merged into it.

use std::path::PathBuf;

use portolan_wire::{Name, NameBuf};

use super::lines::{self, zones_in};
use super::values::Domain;
use crate::blocks;
use crate::config::{Directive, Zones};
use crate::syntax::{Importer, Node};
use crate::values::parse_zones;
use crate::word::Word;

/// A new block takes none of these from the one that had its names: they answer for other zones,
/// or belong to the whole server. It takes the rest, so that `acl` or `log` still covers the names.
#[rustfmt::skip]
const NOT_INHERITED: &[&str] = &[
    "auto", "autopath", "chaos", "file", "forward", "health", "hosts", "k8s_external", "k8s_gateway",
    "kubernetes", "pprof", "ready", "reload", "rewrite", "secondary", "template", "tls", "transfer",
    "view", "whoami",
];

pub(super) struct DraftBlock {
    head: Node,
    /// Each zone, with its port.
    pub keys: Vec<(NameBuf, u16)>,
    pub lines: Vec<Node>,
    pub has_view: bool,
}

impl DraftBlock {
    pub fn new(mut head: Node, default_port: u16) -> Self {
        let mut keys = Vec::new();
        for text in head.words().flat_map(|word| word.text.split(',')) {
            let Ok((zones, port)) = parse_zones(text) else { continue };
            let (port, _) = blocks::listener(text, port, default_port);
            keys.extend(zones.into_iter().map(|zone| (zone, port)));
        }
        let lines = head.block.take().unwrap_or_default();
        let has_view = lines.iter().any(|line| line.name.text == "view");
        Self { head, keys, lines, has_view }
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Node> {
        self.lines.iter().filter(move |line| line.name.text == name)
    }

    pub fn all_mut<'a>(&'a mut self, name: &str) -> impl Iterator<Item = &'a mut Node> {
        self.lines.iter_mut().filter(move |line| line.name.text == name)
    }

    pub fn first(&self, name: &str) -> Option<&Node> {
        self.all(name).next()
    }

    pub fn has_key(&self, zone: Name<'_>) -> bool {
        self.keys.iter().any(|(own, _)| own.as_name() == zone)
    }

    /// The zones that one of its directives is for.
    pub fn zones_of(&self, line: &Node) -> Zones {
        let words = match line.name.text.as_str() {
            "file" | "hosts" => line.arguments.get(1..).unwrap_or_default(),
            "forward" => line.arguments.get(..1).unwrap_or_default(),
            _ => &line.arguments,
        };
        match words {
            [] => self.keys.iter().map(|(zone, _)| zone.clone()).collect(),
            words => zones_in(words),
        }
    }
}

pub(super) struct Draft<'a, 'b> {
    pub blocks: Vec<DraftBlock>,
    pub importer: &'a mut Importer<'b>,
    pub default_port: u16,
    /// The pods' queries come to this port. Blocks on others get only the options of `kubernetes`.
    port: u16,
    /// The file of values, as the Corefile names it.
    word: Word,
    path: PathBuf,
}

impl<'a, 'b> Draft<'a, 'b> {
    /// There must be a block.
    pub fn new(
        blocks: Vec<Node>,
        word: Word,
        path: PathBuf,
        default_port: u16,
        importer: &'a mut Importer<'b>,
    ) -> Self {
        let blocks = Vec::from_iter(blocks.into_iter().map(|it| DraftBlock::new(it, default_port)));
        let ports = blocks.iter().flat_map(|block| &block.keys).map(|(_, port)| *port);
        let port = ports.min_by_key(|&port| port != default_port).unwrap_or(default_port);
        Self { blocks, importer, default_port, port, word, path }
    }

    pub fn finish(self) -> Vec<Node> {
        let whole = |block: DraftBlock| Node { block: Some(block.lines), ..block.head };
        self.blocks.into_iter().map(whole).collect()
    }

    /// Parses the directives or options that `value` stands for. Messages about them name it.
    pub fn parse(&mut self, value: &str, text: impl Into<String>) -> Vec<Node> {
        self.importer.splice(self.path_of(value), text.into(), 1)
    }

    pub fn parse_blocks(&mut self, value: &str, text: String) -> Vec<DraftBlock> {
        let nodes = self.importer.splice(self.path_of(value), text, 0);
        let nodes = blocks::split(nodes, self.importer.report);
        nodes.into_iter().map(|node| DraftBlock::new(node, self.default_port)).collect()
    }

    /// The words of `text`, to use as arguments.
    pub fn words(&mut self, value: &str, text: impl ToString) -> Vec<Word> {
        self.parse(value, text.to_string()).iter().flat_map(Node::words).cloned().collect()
    }

    fn path_of(&self, value: &str) -> PathBuf {
        format!("{}#{value}", self.path.display()).into()
    }

    /// Appends lines to a block. One that is there already is not repeated, and one that can stand
    /// only once conflicts with another of its name.
    pub fn add(&mut self, block: usize, value: &str, text: impl Into<String>) {
        let known = self.blocks[block].lines.len();
        for line in self.parse(value, text) {
            let adds_up = Directive::named(&line.name.text).is_none_or(Directive::adds_up);
            let earlier = self.blocks[block].lines[..known].iter();
            let mut others = earlier.filter(|other| other.name.text == line.name.text);
            if others.clone().any(|other| lines::is_same(other, &line)) {
                continue;
            }
            match others.next().filter(|_| !adds_up).map(|other| other.name.clone()) {
                Some(other) => self.conflict(&other, value, format!("which has another {other}")),
                None => self.blocks[block].lines.push(line),
            }
        }
    }

    /// `theirs` is the line that `value` cannot join. `detail` goes on from the value's name.
    pub fn conflict(&mut self, theirs: &Word, value: &str, detail: impl AsRef<str>) {
        let side = match theirs.chart_value() {
            Some(other) => format!("the {theirs} of the value `{other}`"),
            None => format!("this {theirs}"),
        };
        let detail = detail.as_ref();
        let message =
            format!("{side} conflicts with the value `{value}`, {detail}; change one of the two");
        self.importer.report.problem(theirs, message);
    }

    /// Reports a fault of a value that no one line has a part in.
    pub fn refuse(&mut self, value: &str, reason: impl AsRef<str>) {
        self.importer
            .report
            .problem(&self.word, format!("the value `{value}` {}", reason.as_ref()));
    }

    /// The blocks that the pods ask.
    pub fn serving(&self) -> Vec<usize> {
        let serves = |at: &usize| self.blocks[*at].keys.iter().any(|(_, port)| *port == self.port);
        (0..self.blocks.len()).filter(serves).collect()
    }

    /// The blocks that may get a pod's query for `name`: the closest, and views that come first.
    pub fn receivers(&self, name: Name<'_>) -> Vec<usize> {
        let fit = |block: &DraftBlock| {
            let zones = block.keys.iter().filter(|(_, port)| *port == self.port);
            let covering = zones.map(|(zone, _)| zone.as_name()).filter(|&z| name.is_within(z));
            covering.map(|zone| zone.as_bytes().len()).max()
        };
        let closest = self.blocks.iter().filter(|block| !block.has_view).filter_map(fit).max();
        let least = Some(closest.unwrap_or(0));
        (0..self.blocks.len()).filter(|&at| fit(&self.blocks[at]) >= least).collect()
    }

    /// As [`Self::receivers`], but adds a block if only views, or none, would get the zone.
    pub fn receivers_or_new(&mut self, value: &str, zone: &Domain) -> Vec<usize> {
        if self.receivers(zone.name()).iter().all(|&at| self.blocks[at].has_view) {
            self.add_block(value, zone);
        }
        self.receivers(zone.name())
    }

    /// Adds a block for `zone`, like the one that has had its names.
    pub fn add_block(&mut self, value: &str, zone: &Domain) -> Option<usize> {
        let mut candidates = self.receivers(zone.name()).into_iter().chain(self.serving());
        let parent = candidates.find(|&at| !self.blocks[at].has_view);
        let mut block = self.parse_blocks(value, format!("{zone}:{} {{\n}}", self.port)).pop()?;
        let lines = parent.iter().flat_map(|&at| &self.blocks[at].lines);
        for line in lines.filter(|line| !NOT_INHERITED.contains(&line.name.text.as_str())) {
            block.lines.extend(self.importer.copy(std::slice::from_ref(line), 1));
        }
        self.blocks.push(block);
        Some(self.blocks.len() - 1)
    }

    /// The blocks with no view for the root zone. One is added if there is none.
    pub fn root_blocks(&mut self, value: &str) -> Vec<usize> {
        let mut blocks = self.receivers_or_new(value, &Domain(NameBuf::ROOT));
        blocks.retain(|&at| !self.blocks[at].has_view);
        blocks
    }
}

//! `uses` as a graph of workloads, Services and names, for Graphviz or Mermaid.

use std::collections::BTreeMap;
use std::io::{self, Write};

use portolan_admin::uses::{Lookups, Use, UsesReport};

use crate::present::escape;

/// Mermaid's default `maxEdges`.
const MERMAID_EDGES: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    Workload,
    Service,
    Name,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    /// Empty for an address or an outside name.
    namespace: String,
    shape: Shape,
    label: String,
}

#[derive(Default)]
struct Edge {
    lookups: Lookups,
    is_failing: bool,
}

/// A node's identifier is its place in `nodes`, so names appear only in labels.
pub struct Graph {
    nodes: Vec<Node>,
    edges: BTreeMap<(usize, usize), Edge>,
}

impl Graph {
    pub fn new(report: &UsesReport) -> Self {
        let mut nodes = Vec::from_iter(report.uses.iter().flat_map(ends));
        nodes.sort();
        nodes.dedup();
        let mut edges = BTreeMap::<_, Edge>::new();
        for used in &report.uses {
            let [from, to] = ends(used).map(|end| nodes.partition_point(|node| *node < end));
            let edge = edges.entry((from, to)).or_default();
            edge.lookups += &used.lookups();
            edge.is_failing |= used.failing_since().is_some();
        }
        Self { nodes, edges }
    }

    /// Each namespace, with its nodes and their identifiers.
    fn namespaces(&self) -> BTreeMap<&str, Vec<(usize, &Node)>> {
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for (id, node) in self.nodes.iter().enumerate() {
            namespaces.entry(&*node.namespace).or_default().push((id, node));
        }
        namespaces
    }

    pub fn write_dot(&self, out: &mut dyn Write, notes: &[String]) -> io::Result<()> {
        notes.iter().try_for_each(|note| writeln!(out, "// {}", escape(note)))?;
        writeln!(out, "digraph uses {{\n  rankdir=LR")?;
        for (place, (namespace, nodes)) in self.namespaces().into_iter().enumerate() {
            match namespace {
                "" => writeln!(out, "  {{")?,
                _ => writeln!(out, "  subgraph cluster_{place} {{\n    label={}", dot(namespace))?,
            }
            for (id, node) in nodes {
                let shape = match node.shape {
                    Shape::Workload => "box",
                    Shape::Service => "ellipse",
                    Shape::Name => "note",
                };
                writeln!(out, "    n{id} [label={} shape={shape}]", dot(&node.label))?;
            }
            writeln!(out, "  }}")?;
        }
        for ((from, to), edge) in &self.edges {
            let style = if edge.is_failing { " color=red fontcolor=red style=dashed" } else { "" };
            writeln!(out, "  n{from} -> n{to} [label=\"{}\"{style}]", edge.label())?;
        }
        writeln!(out, "}}")
    }

    pub fn write_mermaid(&self, out: &mut dyn Write, notes: &[String]) -> io::Result<()> {
        writeln!(out, "flowchart LR")?;
        // `%%{` starts a directive, even in a comment.
        let comment = |note| escape(note).replace('%', "#37;");
        notes.iter().try_for_each(|note| writeln!(out, "  %% {}", comment(note)))?;
        for (place, (namespace, nodes)) in self.namespaces().into_iter().enumerate() {
            let indent = if namespace.is_empty() { "  " } else { "    " };
            if !namespace.is_empty() {
                writeln!(out, "  subgraph g{place} [{}]", mermaid(namespace))?;
            }
            for (id, node) in nodes {
                let (open, close) = match node.shape {
                    Shape::Workload => ("[", "]"),
                    Shape::Service => ("([", "])"),
                    Shape::Name => ("{{", "}}"),
                };
                writeln!(out, "{indent}n{id}{open}{}{close}", mermaid(&node.label))?;
            }
            if !namespace.is_empty() {
                writeln!(out, "  end")?;
            }
        }
        for (place, ((from, to), edge)) in self.edges.iter().enumerate() {
            let arrow = if edge.is_failing { "-.->" } else { "-->" };
            writeln!(out, "  n{from} {arrow}|\"{}\"| n{to}", edge.label())?;
            if edge.is_failing {
                writeln!(out, "  linkStyle {place} stroke:red")?;
            }
        }
        Ok(())
    }

    /// A warning, if Mermaid would refuse the graph.
    pub fn mermaid_limit(&self) -> Option<String> {
        let edges = self.edges.len();
        (edges > MERMAID_EDGES).then(|| {
            format!("Mermaid draws {MERMAID_EDGES} edges, and this has {edges}. Ask for less.")
        })
    }
}

impl Edge {
    fn label(&self) -> String {
        match self.lookups.failed() {
            0 => self.lookups.total.to_string(),
            failed => format!("{}, {failed} failed", self.lookups.total),
        }
    }
}

fn ends(used: &Use) -> [Node; 2] {
    let node = |namespace: &str, shape, label| Node { namespace: namespace.into(), shape, label };
    let client = &used.workload;
    let label = match client.is_address() {
        true => client.name.clone(),
        false => format!("{}/{}", client.kind.to_lowercase(), client.name),
    };
    let to = match &used.service {
        Some(own) => node(&own.namespace, Shape::Service, format!("service/{}", own.name)),
        None => node("", Shape::Name, used.name.clone()),
    };
    [node(&client.namespace, Shape::Workload, label), to]
}

/// A quoted label. Graphviz reads backslashes and HTML's entities in one.
fn dot(text: &str) -> String {
    format!("\"{}\"", escape(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

/// A quoted label. Mermaid reads HTML and Markdown in one, and makes a link of `www.`.
fn mermaid(text: &str) -> String {
    let spelled = |character: char| match character {
        '.' | '-' | '/' => character.to_string(),
        _ if character.is_ascii_alphanumeric() => character.to_string(),
        _ => format!("#{};", u32::from(character)),
    };
    format!(
        "\"{}\"",
        String::from_iter(escape(text).chars().map(spelled)).replace("www.", "www#46;")
    )
}

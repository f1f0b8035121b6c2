//! Reads `table.txt`: what the cluster of [`super::fixture`] must answer.
//!
//! `# Title` starts a group. A row is `question | answer`, followed by `| reason` if CoreDNS
//! answers otherwise. `@` stands for `cluster.local`.

use std::sync::LazyLock;

static TEXT: LazyLock<String> =
    LazyLock::new(|| include_str!("table.txt").replace('@', "cluster.local"));

pub struct Group {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub question: &'static str,
    pub answer: &'static str,
    pub why_coredns_differs: Option<&'static str>,
}

pub fn groups() -> impl Iterator<Item = Group> {
    TEXT.split("# ").skip(1).map(|group| {
        let mut lines = group.lines().filter(|line| !line.is_empty());
        Group { title: lines.next().expect("a group has a title"), rows: lines.map(row).collect() }
    })
}

fn row(line: &'static str) -> Row {
    let mut cells = line.split(" | ");
    let mut cell = || cells.next().expect("a row has a question and an answer");
    Row { question: cell(), answer: cell(), why_coredns_differs: cells.next() }
}

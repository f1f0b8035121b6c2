//! Corefiles in, and configurations or problems out.

mod dead_ends;
mod directives;
mod grammar;
mod imports;
mod needs;
mod pitfalls;
mod refusals;
mod values;

use portolan_corefile::config::{Block, Config, Zones};
use portolan_corefile::{Loaded, parse};

fn config(text: &str) -> Config {
    loaded(text).config
}

fn loaded(text: &str) -> Loaded {
    parse(text, 53).unwrap_or_else(|problems| panic!("{problems}"))
}

/// `directives` as the block for `example.org`. A ` / ` stands for a new line.
fn in_block(directives: &str) -> String {
    format!("example.org {{\n{}\n}}", directives.replace(" / ", "\n"))
}

fn block(directives: &str) -> Block {
    config(&in_block(directives)).blocks.remove(0)
}

/// Each as `LINE: MESSAGE`.
fn problems(text: &str) -> Vec<String> {
    let problems = parse(text, 53).expect_err(text);
    problems.list.iter().map(|problem| format!("{}: {}", problem.line, problem.message)).collect()
}

fn zones(names: &str) -> Zones {
    names.split_whitespace().map(|name| name.parse().unwrap()).collect()
}

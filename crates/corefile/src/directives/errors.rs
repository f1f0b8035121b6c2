//! `errors` logs the queries that fail.

use std::time::Duration;

use super::Block;
use crate::line::{Line, Options};
use crate::values::Pattern;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errors {
    /// If this is true in any block, a panic is logged with its stack.
    pub stacktrace: bool,
    /// An error goes to the first of these whose pattern matches its cause.
    pub consolidate: Vec<Consolidate>,
}

/// A group of errors that is logged as one line in each period.
#[derive(Clone, Debug, PartialEq)]
pub struct Consolidate {
    /// The errors are counted for this long before the line is written.
    pub period: Duration,
    /// An error belongs to the group if this matches its cause.
    pub pattern: Pattern,
    /// The line is written at this level.
    pub level: Level,
    /// The first error of each period is logged in full.
    pub show_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Errors> = &[
        ("stacktrace", |errors, _| errors.stacktrace = true),
        ("consolidate", |errors, line| errors.consolidate.extend(consolidate(line))),
    ];
    // Old Corefiles write `errors stdout`. The log goes there in any case.
    line.keyword("stdout");
    line.options(block.errors.insert(Errors::default()), OPTIONS);
}

fn consolidate(line: &mut Line<'_, '_>) -> Option<Consolidate> {
    let (period, pattern) = (line.duration(..), line.pattern());
    let level = match line.peek() {
        None | Some("show_first") => Level::Error,
        Some(_) => line.choice(&[
            ("error", Level::Error),
            ("warning", Level::Warning),
            ("info", Level::Info),
            ("debug", Level::Debug),
        ])?,
    };
    Some(Consolidate { period, pattern: pattern?, level, show_first: line.keyword("show_first") })
}

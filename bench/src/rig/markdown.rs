//! Writes tables, and puts them into the docs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use testbed::workspace;

/// The page that holds the benchmark's tables.
pub fn benchmark_page() -> PathBuf {
    workspace::root().join("docs/development/benchmark.md")
}

/// With its columns lined up, so that it reads in a terminal too.
pub fn table<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut lines = vec![header.into_iter().map(String::from).collect::<Vec<_>>()];
    lines.extend(rows);
    let width = |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max();
    let widths: Vec<_> = (0..lines[0].len()).filter_map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:width$} "));
        padded.collect::<String>() + "|\n"
    };
    lines.iter().map(line).collect()
}

/// Replaces what stands between `<!-- name -->` and `<!-- /name -->`.
pub fn replace_section(page: &Path, name: &str, text: &str) -> Result<()> {
    let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    let old = fs::read_to_string(page).with_context(|| format!("reading {}", page.display()))?;
    let missing = || format!("{} must have {open} and then {close}", page.display());
    let (before, rest) = old.split_once(&open).with_context(missing)?;
    let (_, after) = rest.split_once(&close).with_context(missing)?;
    fs::write(page, format!("{before}{open}\n\n{}\n\n{close}{after}", text.trim()))?;
    eprintln!("Wrote the {name} in {}", page.display());
    Ok(())
}

//! Holds the manual to the product. Each failure lists what is missing, and from which page.

mod commands;
mod examples;
mod links;
mod lists;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const GUIDE_WORD_LIMIT: usize = 8_000;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The text of a file, by its path from the repository's root.
fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    let bytes = fs::read(&path).unwrap_or_else(|why| panic!("{}: {why}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The files in a folder and its subfolders, by their paths from the repository's root.
fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(&folder)).unwrap().map(Result::unwrap) {
        let (name, kind) = (entry.file_name(), entry.file_type().unwrap());
        let path = folder.as_ref().join(&name);
        let is_generated = [".git", "target", "corpus", "artifacts"].iter().any(|it| name == *it);
        if kind.is_file() {
            found.push(path);
        } else if kind.is_dir() && !is_generated {
            found.extend(files(path));
        }
    }
    found.sort();
    found
}

/// The first group of each match.
fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[track_caller]
fn assert_none(problem: &str, cases: impl IntoIterator<Item = impl ToString>) {
    let cases: Vec<_> = cases.into_iter().map(|case| case.to_string()).collect();
    assert!(cases.is_empty(), "{problem}:\n  {}", cases.join("\n  "));
}

#[test]
fn the_guide_is_short() {
    let count = |page: PathBuf| (read(&page).split_whitespace().count(), page);
    let pages: Vec<_> = files("docs/guide").into_iter().map(count).collect();
    let words: usize = pages.iter().map(|(words, _)| words).sum();
    assert!(words <= GUIDE_WORD_LIMIT, "{words} words are over {GUIDE_WORD_LIMIT}: {pages:?}");
}

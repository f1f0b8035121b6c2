//! Every link, and every page that the code or the chart names, leads somewhere.

use std::path::Path;

use regex::Regex;

use crate::{assert_none, captures, files, read, root};

/// Released charts name these in their errors, notes and values, so their stubs must stay.
const RELEASED: [&str; 7] = [
    "docs/configuration.md#autopath",
    "docs/hostnames.md",
    "docs/identity.md",
    "docs/migrating.md",
    "docs/multicluster.md",
    "docs/node.md",
    "docs/recipes.md",
];

/// A page without its fenced code.
fn prose(page: &Path) -> String {
    read(page).split("```").step_by(2).collect()
}

/// A heading's anchor, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    heading.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
}

/// Whether `link` leads to a file and, if it has an anchor, to a heading there.
fn resolves(from: &Path, link: &str) -> bool {
    let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { from.to_owned() } else { from.with_file_name(path) };
    let has_heading = || {
        let text = prose(&target);
        let mut headings = text.lines().filter(|line| line.starts_with('#'));
        headings.any(|line| anchor(line.trim_start_matches('#').trim()) == wanted)
    };
    root().join(&target).exists() && (wanted.is_empty() || has_heading())
}

fn resolves_from_root(link: &str) -> bool {
    resolves(Path::new("README.md"), link)
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in files("").iter().filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let text = prose(page);
        // A link with a colon is to another site.
        for link in captures(r"\]\(([^):\s]+)\)", &text) {
            if !resolves(page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_none("these links are broken", broken);
}

#[test]
fn every_page_that_a_file_names_exists() {
    let mention = Regex::new(r"(?:^|[^/\w]|\.\./)(docs/[\w/-]+\.md(?:#[\w-]+)?)").unwrap();
    let mut broken = Vec::new();
    for file in files("") {
        for found in mention.captures_iter(&read(&file)) {
            if !resolves_from_root(&found[1]) {
                broken.push(format!("{}: {}", file.display(), &found[1]));
            }
        }
    }
    assert_none("these pages or headings do not exist", broken);
}

#[test]
fn the_links_of_released_charts_lead_somewhere() {
    assert_none("these stubs are gone", RELEASED.iter().filter(|link| !resolves_from_root(link)));
}

#[test]
fn the_index_lists_every_page() {
    let index = read("docs/README.md");
    let pages = ["docs/guide", "docs/reference", "docs/development"].into_iter().flat_map(files);
    let pages = pages.map(|page| page.strip_prefix("docs").unwrap().display().to_string());
    let missing = pages.filter(|it| it.ends_with(".md") && !index.contains(&format!("]({it})")));
    assert_none("docs/README.md lacks", missing);
}

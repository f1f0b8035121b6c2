//! The Reference lists every directive, metric, alert and cause, and none that is gone.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;

use portolan_corefile::config::Directive;

use crate::{assert_none, captures, files, read};

const METRICS: &str = "docs/reference/metrics.md";

#[track_caller]
fn assert_same<T: Ord + Display>(
    page: &str,
    described: impl IntoIterator<Item = T>,
    real: impl IntoIterator<Item = T>,
) {
    let (described, real) = (BTreeSet::from_iter(described), BTreeSet::from_iter(real));
    assert!(!real.is_empty(), "nothing was found to compare {page} with");
    let missing = real.difference(&described).map(|name| format!("it lacks {name}"));
    let gone = described.difference(&real).map(|name| format!("{name} does not exist"));
    assert_none(&format!("{page} is out of date"), missing.chain(gone));
}

#[test]
fn every_directive_has_a_section() {
    let path = "docs/reference/directives.md";
    let page = read(path);
    let headings = captures(r"(?m)^## (.*)", &page).into_iter().flat_map(|it| it.split(", "));
    assert_same(path, headings, portolan_corefile::directive_names().map(|name| -> &str { name }));
}

#[test]
fn the_directives_are_listed_in_the_order_in_which_they_run() {
    let page = read("docs/reference/corefile.md");
    let listed = captures(r"(\w+)", captures(r"(?s)\n    (nsid,.*?)\n\n", &page)[0]);
    let real = Directive::ALL.map(Directive::name).into_iter().filter(|name| listed.contains(name));
    assert_eq!(listed, real.collect::<Vec<_>>());
}

/// Some metrics appear only on a node or after a fault, so the names come from the source.
#[test]
fn every_metric_has_a_row() {
    let is_source = |path: &&PathBuf| path.iter().nth(2).is_some_and(|it| it == "src");
    let source: String = files("crates").iter().filter(is_source).map(read).collect();
    // A metric has at least two words after its prefix, unlike a key such as `portolan_use`.
    let real = captures(r#""((?:coredns|portolan)_[a-z0-9]+_[a-z0-9_]+)""#, &source);

    let (page, mut described) = (read(METRICS), Vec::new());
    for chapter in page.split("\n## ") {
        let Some(prefix) = captures(r"starts with `(\w+_)`", chapter).pop() else { continue };
        let first_cells = captures(r"(?m)^\|([^|]*)", chapter).concat();
        let names = captures(r"`(\w+)`", &first_cells);
        described.extend(names.iter().map(|name| format!("{prefix}{name}")));
    }
    assert_same(METRICS, described.iter().map(String::as_str), real);
}

#[test]
fn every_alert_has_a_row() {
    let (page, rules) = (read(METRICS), read("charts/portolan/files/alerts.yaml"));
    let described = captures(r"(?m)^\| `(Portolan\w+)`", &page);
    assert_same(METRICS, described, captures(r"alert: (\w+)", &rules));
}

#[test]
fn every_cause_that_explain_gives_is_listed() {
    let (path, source) =
        ("docs/reference/commands.md", read("crates/tools/src/explain/finding.rs"));
    let variants = captures(r"(?m)^    (\w+),", captures(r"(?s)enum Cause \{(.*?)\}", &source)[0]);
    let kebab_case = |variant| captures("([A-Z][a-z0-9]*)", variant).join("-").to_lowercase();
    let page = read(path);
    let table = captures(r"(?s)\| Topic \| Causes \|(.*?)\n\n", &page)[0];
    let described = captures(r"`([a-z-]+)`", table).into_iter().map(String::from);
    assert_same(path, described, variants.into_iter().map(kebab_case));
}

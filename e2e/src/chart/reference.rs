//! values.yaml, its schema and docs/reference/chart.md must describe the same values.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::workspace;

pub fn agree() -> Result<()> {
    let read = |path: &str| fs::read_to_string(workspace::root().join(path));
    let values: Value = serde_saphyr::from_str(&read("charts/portolan/values.yaml")?)?;
    let schema: Value = serde_json::from_str(&read("charts/portolan/values.schema.json")?)?;
    let page = read("docs/reference/chart.md")?;
    let table = page.split("\n## ").find(|section| section.starts_with("Values\n"));

    let mut rows = BTreeMap::new();
    for row in table.context("the page has no table")?.lines().filter(|row| row.starts_with("| `"))
    {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        ensure!(cells.len() == 5, "{row} needs three cells");
        rows.extend(quoted(cells[1]).into_iter().map(|name| (name, (cells[2], cells[3]))));
    }
    let names = keys(&values);
    let mut in_schema = described(&schema);
    // Helm gives this one to every subchart.
    in_schema.remove("global");
    for (place, listed) in [("the schema", in_schema), ("the page", rows.keys().copied().collect())]
    {
        let odd = Vec::from_iter(names.symmetric_difference(&listed));
        ensure!(odd.is_empty(), "values.yaml and {place} differ in {odd:?}");
    }
    for (name, (default, meaning)) in rows {
        let shown = match &values[name] {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            scalar @ (Value::Bool(_) | Value::Number(_)) => Some(scalar.to_string()),
            _ => None,
        };
        ensure!(shown.is_none_or(|shown| default == format!("`{shown}`")), "{name}'s default");
        let inner = described(&schema["properties"][name]);
        ensure!(
            inner.is_empty() || inner == keys(&values[name]),
            "the schema has {name}.{inner:?}"
        );
        let missing = &inner - &quoted(meaning);
        ensure!(missing.is_empty(), "the row of {name} lacks {missing:?}");
    }
    Ok(())
}

fn keys(map: &Value) -> BTreeSet<&str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

/// The keys that a schema lists, without those that have no effect.
fn described(schema: &Value) -> BTreeSet<&str> {
    let mut names = keys(&schema["properties"]);
    names.retain(|name| schema["properties"][*name]["$ref"] != "#/definitions/ignored");
    names
}

/// The words in backticks.
fn quoted(text: &str) -> BTreeSet<&str> {
    text.split('`').skip(1).step_by(2).collect()
}

//! A binary's software bill of materials, in CycloneDX's JSON.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::image::{Architecture, sha256};
use testbed::process::output;
use testbed::workspace;

pub fn describe(architecture: Architecture, binary: &Path, version: &str) -> Result<Value> {
    let mut tree = Command::new("cargo");
    tree.args(["tree", "--locked", "--package", "portolan", "--edges", "normal,no-proc-macro"]);
    tree.args(["--prefix", "none", "--format", "{p}|{l}|", "--target", architecture.rust_target]);
    let tree = output(tree.current_dir(workspace::root()))?;

    let mut crates = BTreeSet::new();
    // The first line is the program itself.
    for line in tree.lines().skip(1) {
        crates.insert(read_line(line).with_context(|| format!("cargo tree printed {line:?}"))?);
    }
    let mut components: Vec<_> = crates
        .into_iter()
        .map(|(name, version, licence)| {
            library("cargo", name, version, &licence.replace('/', " OR "))
        })
        .collect();

    // These are linked in too, and no lock file has them.
    let rustc = output(Command::new("rustc").arg("--version"))?;
    let rust = rustc.split(' ').nth(1).context("rustc names no version")?;
    components.push(library("generic", "rust-std", rust, "MIT OR Apache-2.0"));
    components.push(library(
        "generic",
        "glibc",
        &architecture.glibc_version()?,
        "LGPL-2.1-or-later",
    ));

    let mut program = library("cargo", "portolan", version, "Apache-2.0");
    program["type"] = json!("application");
    program["hashes"] = json!([{"alg": "SHA-256", "content": sha256(&fs::read(binary)?)}]);
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": program},
        "components": components,
    }))
}

/// Reads `NAME vVERSION (PATH)|LICENCE|`.
fn read_line(line: &str) -> Option<(&str, &str, &str)> {
    let mut fields = line.split('|');
    let mut package = fields.next()?.split(' ');
    Some((package.next()?, package.next()?.strip_prefix('v')?, fields.next()?))
}

fn library(origin: &str, name: &str, version: &str, licence: &str) -> Value {
    json!({
        "type": "library",
        "name": name,
        "version": version,
        "purl": format!("pkg:{origin}/{name}@{}", version.replace('+', "%2B")),
        "licenses": [{"expression": licence.split_whitespace().collect::<Vec<_>>().join(" ")}],
    })
}

//! Places in the checkout, and the binaries built from it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::command::output;

/// The top of the checkout.
pub fn root() -> PathBuf {
    // `cargo run` sets this too, which stays right if the checkout has moved since the build.
    let manifest = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let mut root = PathBuf::from(manifest);
    root.pop();
    root
}

/// The manifests of the example in docs/reference/records.md.
pub fn example_cluster() -> PathBuf {
    root().join("examples/cluster")
}

pub fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Builds Portolan after `adjust` has added to Cargo's command.
pub fn build_portolan_with(profile: &str, adjust: impl FnOnce(&mut Command)) -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args(["build", "--package", "portolan", "--profile", profile]);
    cargo.arg("--message-format=json-render-diagnostics");
    adjust(&mut cargo);
    output(cargo.current_dir(root()).stderr(Stdio::inherit()))?
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(|path| Path::new(path).to_owned()))
        .context("cargo built no executable")
}

/// The Cargo that runs this program.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // Build scripts watch the variables that `cargo run` set for this program, and would rerun.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(describes_this_package) {
            cargo.env_remove(name);
        }
    }
    cargo
}

fn describes_this_package(variable: &str) -> bool {
    variable.starts_with("CARGO_PKG_") || variable.starts_with("CARGO_MANIFEST_")
}

//! `cargo xtask release`: every file of a release, for each architecture, checked and summed.

mod chart;
mod sbom;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use testbed::image::{Architecture, Kind, Layer, sha256};
use testbed::process::output;
use testbed::{tools, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Options {
    /// Where the images will be pushed, such as registry.example/team. The packaged chart names it
    #[arg(long, value_name = "PREFIX", default_value = "localhost")]
    registry: String,
    /// The git tag that is being released, which must be v and the version
    #[arg(long)]
    tag: Option<String>,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(tag) = &options.tag {
        ensure!(*tag == format!("v{VERSION}"), "the tag is {tag}, but Cargo.toml has {VERSION}");
    }
    tools::require(&[tools::HELM, tools::CARGO_DENY])?;
    output(tools::CARGO_DENY.command().args(["check", "licenses"]).current_dir(workspace::root()))?;

    let folder = workspace::target().join("dist");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    chart::package(&folder, &options.registry, VERSION)?;

    let mut binaries = Vec::new();
    for architecture in Architecture::ALL {
        let binary = architecture.build_static_binary()?;
        try_out(architecture, &binary)?;
        let stem = format!("portolan-{VERSION}-linux-{}", architecture.name);
        write_tarball(&folder.join(format!("{stem}.tar.gz")), &binary)?;
        let parts = sbom::describe(architecture, &binary, VERSION)?;
        fs::write(folder.join(format!("{stem}.cdx.json")), format!("{parts:#}\n"))?;
        binaries.push((architecture, binary));
    }
    for kind in Kind::ALL {
        let path = folder.join(format!("{}-{VERSION}-image.tar", kind.name()));
        kind.write(&path, &format!("{}/{}:{VERSION}", options.registry, kind.name()), &binaries)?;
    }
    let sums = checksums(&folder)?;
    fs::write(folder.join("SHA256SUMS"), &sums)?;
    println!("\nIn {}:\n{sums}", folder.display());
    Ok(())
}

/// Runs the suites for records and forwarding on the binary, under emulation if need be.
fn try_out(architecture: Architecture, binary: &Path) -> Result<()> {
    let mut program = binary.to_owned();
    if !architecture.is_native() {
        let emulator = tools::provide(architecture.emulator)?;
        program = binary.with_file_name("portolan-emulated");
        let line = format!("exec '{}' '{}' \"$@\"", emulator.display(), binary.display());
        tools::write_script(&program, &line)?;
    }
    let version = output(Command::new(&program).arg("-version"))?;
    ensure!(version.split_whitespace().any(|word| word == VERSION), "the binary says {version}");
    let mut suites = Command::new(std::env::current_exe()?);
    suites
        .args(["e2e", "records", "forwarding/unchanged", "forwarding/caches", "--portolan"])
        .arg(program);
    ensure!(suites.status()?.success(), "the {} binary failed its tests", architecture.name);
    Ok(())
}

fn write_tarball(path: &Path, binary: &Path) -> Result<()> {
    let mut files = Layer::default();
    files.program("portolan", binary)?;
    files.symlink("kubectl-portolan", "portolan")?;
    files.file("LICENSE", &fs::read(workspace::root().join("LICENSE"))?)?;
    let mut gzip = GzEncoder::new(File::create(path)?, Compression::default());
    gzip.write_all(&files.finish()?)?;
    gzip.finish().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// As `sha256sum` writes them.
fn checksums(folder: &Path) -> Result<String> {
    let mut paths = Vec::<PathBuf>::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    let line = |path: &PathBuf| {
        Ok(format!("{}  {}\n", sha256(&fs::read(path)?), path.strip_prefix(folder)?.display()))
    };
    paths.iter().map(line).collect()
}

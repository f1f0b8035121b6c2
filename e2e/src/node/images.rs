//! The images that the node suites run, built from this machine's programs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use flate2::Compression;
use serde_json::{Value, json};
use testbed::image::{self, Architecture, Image, Kind, Layer};
use testbed::process::output;
use testbed::tools::{self, Tool};
use testbed::{server, workspace};

use super::fixture;

pub const COREDNS: &str = "localhost/coredns:test";
pub const TOOLS: &str = "localhost/tools:test";

const BUSYBOX: Tool = Tool::system("busybox", "busybox-static");
const DIG: Tool = Tool::system("/usr/bin/dig", "bind9-dnsutils");

pub fn archives() -> [PathBuf; 4] {
    ["portolan-image.tar", "portolan-node-cache-image.tar", "coredns-image.tar", "tools-image.tar"]
        .map(|name| workspace::target().join(name))
}

/// Writes the [`archives`], once for all the suites of a run.
pub fn build() -> Result<()> {
    static BUILT: AtomicBool = AtomicBool::new(false);
    if BUILT.load(Ordering::Relaxed) {
        return Ok(());
    }
    tools::require(&[BUSYBOX, DIG, tools::MUSL, tools::COREDNS])?;
    let [server_archive, node_cache_archive, coredns_archive, tools_archive] = archives();
    if let Some(binary) = server::given_portolan() {
        write_unreleasable(Kind::Server, binary, "dev", &server_archive)?;
        write_unreleasable(Kind::NodeCache, binary, "dev", &node_cache_archive)?;
    } else {
        image::write_archives(&image::build_static_binary()?)?;
    }

    let mut coredns = Layer::default();
    coredns.server("coredns", &tools::COREDNS.executable()?)?;
    write(
        &coredns_archive,
        COREDNS,
        json!({"Entrypoint": ["/coredns"], "User": "65532"}),
        coredns,
    )?;
    write(&tools_archive, TOOLS, json!({"Env": ["PATH=/bin"]}), toolbox()?)?;
    BUILT.store(true, Ordering::Relaxed);
    Ok(())
}

/// Writes an image of any build, such as a debug one: with the libraries that it needs, and of any size.
pub fn write_unreleasable(kind: Kind, binary: &Path, tag: &str, path: &Path) -> Result<()> {
    let stripped = tempfile::NamedTempFile::new()?.into_temp_path();
    output(Command::new("strip").arg(binary).arg("-o").arg(&stripped))?;
    let mut image = kind.image(Architecture::of_this_machine()?, &stripped)?;
    add_libraries(&mut image.root, &[binary])?;
    write(path, &format!("localhost/{}:{tag}", kind.name()), image.config, image.root)
}

fn write(path: &Path, name: &str, config: Value, root: Layer) -> Result<()> {
    let image = Image { architecture: Architecture::of_this_machine()?, config, root };
    Ok(fs::write(path, image::pack(name, vec![image], Compression::none())?)?)
}

/// BusyBox, `dig`, `steady`, `resolve-glibc` and `resolve-musl`.
fn toolbox() -> Result<Layer> {
    let mut root = Layer::default();
    root.file("etc/nsswitch.conf", b"hosts: files dns\n")?;
    root.program("bin/busybox", &BUSYBOX.executable()?)?;
    for applet in ["cat", "httpd", "rm", "seq", "sh", "sleep", "timeout", "touch", "wget"] {
        root.symlink(&format!("bin/{applet}"), "busybox")?;
    }

    let scratch = tempfile::tempdir()?;
    let (glibc, musl) = (scratch.path().join("glibc"), scratch.path().join("musl"));
    output(Command::new("cc").arg(fixture("resolve.c")).arg("-o").arg(&glibc))?;
    output(tools::MUSL.command().arg(fixture("resolve.c")).args(["-static", "-o"]).arg(&musl))?;
    root.program("bin/resolve-musl", &musl)?;

    let steady = scratch.path().join("steady");
    output(Command::new("cc").arg(fixture("steady.c")).args(["-pthread", "-o"]).arg(&steady))?;
    let dig = DIG.executable()?;
    for (name, source) in [("resolve-glibc", &glibc), ("steady", &steady), ("dig", &dig)] {
        root.program(&format!("bin/{name}"), source)?;
    }
    add_libraries(&mut root, &[&glibc, &steady, &dig])?;
    Ok(root)
}

fn add_libraries(root: &mut Layer, programs: &[&Path]) -> Result<()> {
    let mut libraries = BTreeSet::new();
    for program in programs {
        // It may fail for a static program, and then names none.
        let listed = Command::new("ldd").arg(program).output().context("cannot run ldd")?;
        let needed = String::from_utf8_lossy(&listed.stdout);
        libraries.extend(
            needed.split_whitespace().filter(|word| word.starts_with('/')).map(str::to_owned),
        );
    }
    libraries.iter().try_for_each(|library| root.program(&library[1..], Path::new(library)))
}

//! The images that the node suites run, built from this machine's programs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use flate2::Compression;
use serde_json::{Value, json};

use super::fixture;
use crate::image::{self, Architecture, Image, Layer};
use crate::process::output;
use crate::tools::{self, Tool};
use crate::workspace;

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
    image::write_archives(&image::build_static_binary()?)?;

    let [_, _, coredns_archive, tools_archive] = archives();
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

fn write(path: &Path, name: &str, config: Value, root: Layer) -> Result<()> {
    let image = Image { architecture: Architecture::of_this_machine()?, config, root };
    Ok(fs::write(path, image::pack(name, vec![image], Compression::none())?)?)
}

/// BusyBox, `dig`, and `resolve-glibc` and `resolve-musl`.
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

    let mut libraries = BTreeSet::new();
    for (path, source) in [("bin/resolve-glibc", glibc), ("bin/dig", DIG.executable()?)] {
        root.program(path, &source)?;
        let needed = output(Command::new("ldd").arg(source)).context("cannot list libraries")?;
        libraries.extend(
            needed.split_whitespace().filter(|word| word.starts_with('/')).map(str::to_owned),
        );
    }
    for library in libraries {
        root.program(&library[1..], Path::new(&library))?;
    }
    Ok(root)
}

//! `cargo xtask image`: the container image, built with no registry or container engine.

mod archive;
mod layer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use pem::{EncodeConfig, LineEnding, Pem};
use serde_json::{Value, json};

pub use self::archive::pack;
pub use self::layer::Layer;
use crate::workspace;

pub const NAME: &str = "localhost/portolan:dev";

pub const NODE_CACHE_NAME: &str = "localhost/portolan-node-cache:dev";

const LARGEST_ARCHIVE: usize = 10_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// Pack this static binary, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Write the image's files into a folder, in place of the archive (takes root)
    #[arg(long, value_name = "FOLDER")]
    unpack: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let binary = options.binary.clone().map_or_else(build_static_binary, Ok)?;
    let Some(folder) = &options.unpack else {
        return write_archives(&binary);
    };
    let files = file_system(&binary)?.finish()?;
    let mut files = tar::Archive::new(files.as_slice());
    files.set_unpack_xattrs(true);
    files.unpack(folder).with_context(|| format!("cannot unpack into {}", folder.display()))
}

/// Builds the binary that goes into the image, apart from that of `cargo build --release`.
pub fn build_static_binary() -> Result<PathBuf> {
    workspace::build_portolan_with("release", |cargo| {
        // Naming the target keeps the flag from build scripts and macros, which cannot be static.
        cargo.args(["--target", "host-tuple"]).env("RUSTFLAGS", "-C target-feature=+crt-static");
    })
}

/// Packs `binary` as the images [`NAME`] and [`NODE_CACHE_NAME`].
pub fn write_archives(binary: &Path) -> Result<()> {
    // The Dockerfile says the same.
    let config = json!({
        "Env": ["PATH=/usr/bin"],
        "User": "65532:65532",
        "WorkingDir": "/",
        "ExposedPorts": {"53/udp": {}, "53/tcp": {}, "9153/tcp": {}},
        "Entrypoint": ["/usr/bin/portolan"],
    });
    write_archive("portolan-image.tar", NAME, config, file_system(binary)?)?;

    // NodeLocal DNSCache's DaemonSet counts on root, and on a place for its pid file.
    let config =
        json!({"Env": ["PATH=/usr/bin"], "WorkingDir": "/", "Entrypoint": ["/node-cache"]});
    let mut root = file_system(binary)?;
    root.symlink("node-cache", "usr/bin/portolan")?;
    root.folder("tmp")?;
    write_archive("portolan-node-cache-image.tar", NODE_CACHE_NAME, config, root)
}

fn write_archive(file: &str, name: &str, config: Value, root: Layer) -> Result<()> {
    let archive = pack(name, config, root, Compression::default())?;
    let megabytes = archive.len() as f64 / 1e6;
    ensure!(archive.len() < LARGEST_ARCHIVE, "the image takes {megabytes:.1} MB; the limit is 10");
    let path = workspace::target().join(file);
    fs::write(&path, archive).with_context(|| format!("cannot write {}", path.display()))?;
    println!("Wrote {name} to {} ({megabytes:.1} MB)", path.display());
    Ok(())
}

fn file_system(binary: &Path) -> Result<Layer> {
    // Mozilla's roots, not this machine's, which may hold its owner's private ones.
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let roots: Vec<_> = roots.map(|root| Pem::new("CERTIFICATE", root.to_vec())).collect();
    let roots =
        pem::encode_many_config(&roots, EncodeConfig::new().set_line_ending(LineEnding::LF));

    let mut root = Layer::default();
    root.server("usr/bin/portolan", binary)?;
    root.symlink("usr/bin/coredns", "portolan")?;
    root.symlink("coredns", "usr/bin/portolan")?;
    root.file("etc/ssl/certs/ca-certificates.crt", roots.as_bytes())?;
    root.file("etc/nsswitch.conf", b"hosts: files dns\n")?;
    root.file("etc/passwd", b"root:x:0:0::/:\nnonroot:x:65532:65532::/:\n")?;
    root.file("etc/group", b"root:x:0:\nnonroot:x:65532:\n")?;
    // Not included at compile time: `cargo package` builds this crate without the files above it.
    let licence = fs::read(workspace::root().join("LICENSE")).context("cannot read LICENSE")?;
    root.file("usr/share/doc/portolan/LICENSE", &licence)?;
    Ok(root)
}

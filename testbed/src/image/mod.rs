//! `cargo xtask image`: the container image, built with no registry or container engine.

mod architecture;
mod archive;
mod layer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use pem::{EncodeConfig, LineEnding, Pem};
use serde_json::json;

pub use self::architecture::Architecture;
pub use self::archive::{Image, pack, sha256};
pub use self::layer::Layer;
use crate::workspace;

pub const NAME: &str = "localhost/portolan:dev";

const LARGEST_ARCHIVE: usize = 12_000_000;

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

/// Builds the binary that goes into the image for this machine.
pub fn build_static_binary() -> Result<PathBuf> {
    Architecture::of_this_machine()?.build_static_binary()
}

/// Packs `binary` as each kind of image, tagged `localhost/KIND:dev`.
pub fn write_archives(binary: &Path) -> Result<()> {
    let binaries = [(Architecture::of_this_machine()?, binary.to_owned())];
    Kind::ALL.into_iter().try_for_each(|kind| {
        let path = workspace::target().join(format!("{}-image.tar", kind.name()));
        kind.write(&path, &format!("localhost/{}:dev", kind.name()), &binaries)
    })
}

#[derive(Clone, Copy)]
pub enum Kind {
    Server,
    /// For NodeLocal DNSCache's DaemonSet.
    NodeCache,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Server, Self::NodeCache];

    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "portolan",
            Self::NodeCache => "portolan-node-cache",
        }
    }

    /// Writes an archive that has an image for each of `binaries`.
    pub fn write(self, path: &Path, tag: &str, binaries: &[(Architecture, PathBuf)]) -> Result<()> {
        let images =
            binaries.iter().map(|(architecture, binary)| self.image(*architecture, binary));
        let archive = pack(tag, images.collect::<Result<_>>()?, Compression::best())?;
        let each = archive.len() / binaries.len();
        let megabytes = each as f64 / 1e6;
        ensure!(each < LARGEST_ARCHIVE, "the image takes {megabytes:.1} MB; the limit is 12");
        fs::write(path, archive).with_context(|| format!("cannot write {}", path.display()))?;
        println!("Wrote {tag} to {} ({megabytes:.1} MB an image)", path.display());
        Ok(())
    }

    pub fn image(self, architecture: Architecture, binary: &Path) -> Result<Image> {
        let mut root = file_system(binary)?;
        let mut config = json!({"Env": ["PATH=/usr/bin"], "WorkingDir": "/"});
        match self {
            // Keep these settings the same as the Dockerfile's.
            Self::Server => {
                config["User"] = json!("65532:65532");
                config["ExposedPorts"] = json!({"53/udp": {}, "53/tcp": {}, "9153/tcp": {}});
                config["Entrypoint"] = json!(["/usr/bin/portolan"]);
            }
            // That DaemonSet counts on root, and on a place for its pid file.
            Self::NodeCache => {
                config["Entrypoint"] = json!(["/node-cache"]);
                root.symlink("node-cache", "usr/bin/portolan")?;
                root.folder("tmp")?;
            }
        }
        Ok(Image { architecture, config, root })
    }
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

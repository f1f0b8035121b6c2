//! A one-layer image as a file that is both an OCI image layout and what `docker save` writes.

use std::env::consts::ARCH;
use std::io::Write;

use anyhow::{Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::Layer;

/// `config` is the `config` object of the OCI image configuration: the user, entry point and so on.
pub fn pack(name: &str, config: Value, root: Layer, compression: Compression) -> Result<Vec<u8>> {
    let architecture = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => bail!("images are built on x86_64 and aarch64, not on {other}"),
    };
    let root = root.finish()?;
    let mut gzip = GzEncoder::new(Vec::new(), compression);
    gzip.write_all(&root)?;
    let config = json!({
        "os": "linux",
        "architecture": architecture,
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&root))]},
    });

    let mut files = Layer::default();
    let (layer_path, layer) = add_blob(&mut files, "layer.v1.tar+gzip", &gzip.finish()?)?;
    let (config_path, config) =
        add_blob(&mut files, "config.v1+json", config.to_string().as_bytes())?;
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": config,
        "layers": [layer],
    });
    let (_, mut manifest) =
        add_blob(&mut files, "manifest.v1+json", manifest.to_string().as_bytes())?;
    manifest["annotations"] =
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});

    for (path, content) in [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
        (
            "manifest.json",
            json!([{"Config": config_path, "RepoTags": [name], "Layers": [layer_path]}]),
        ),
    ] {
        files.file(path, content.to_string().as_bytes())?;
    }
    files.finish()
}

/// Returns the blob's path and its OCI descriptor.
fn add_blob(files: &mut Layer, kind: &str, content: &[u8]) -> Result<(String, Value)> {
    let hash = sha256(content);
    let path = format!("blobs/sha256/{hash}");
    files.file(&path, content)?;
    let descriptor = json!({
        "mediaType": format!("application/vnd.oci.image.{kind}"),
        "digest": format!("sha256:{hash}"),
        "size": content.len(),
    });
    Ok((path, descriptor))
}

fn sha256(content: &[u8]) -> String {
    digest(&SHA256, content).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

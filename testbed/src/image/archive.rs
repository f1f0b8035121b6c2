//! One-layer images as a file that is an OCI image layout, and for a single image also what
//! `docker save` writes.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::Layer;
use super::architecture::Architecture;

pub struct Image {
    pub architecture: Architecture,
    /// The `config` object of the OCI image configuration: the user, entry point and so on.
    pub config: Value,
    pub root: Layer,
}

/// Several images go under one index, from which each node picks its own.
pub fn pack(name: &str, images: Vec<Image>, compression: Compression) -> Result<Vec<u8>> {
    let mut files = Layer::default();
    let add = |image| add_image(&mut files, name, image, compression);
    let (manifests, saved): (Vec<_>, Vec<_>) =
        images.into_iter().map(add).collect::<Result<_>>()?;
    let mut top = match &manifests[..] {
        [only] => {
            files.file("manifest.json", json!(saved).to_string().as_bytes())?;
            only.clone()
        }
        _ => {
            let kind = "application/vnd.oci.image.index.v1+json";
            let index = json!({"schemaVersion": 2, "mediaType": kind, "manifests": manifests});
            add_blob(&mut files, "index.v1+json", index.to_string().as_bytes())?.1
        }
    };
    top["annotations"] =
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
    for (path, content) in [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "manifests": [top]})),
    ] {
        files.file(path, content.to_string().as_bytes())?;
    }
    files.finish()
}

/// Returns the descriptor of the image's manifest, and its entry in Docker's own list.
fn add_image(
    files: &mut Layer,
    name: &str,
    image: Image,
    compression: Compression,
) -> Result<(Value, Value)> {
    let root = image.root.finish()?;
    let mut gzip = GzEncoder::new(Vec::new(), compression);
    gzip.write_all(&root)?;
    let platform = json!({"os": "linux", "architecture": image.architecture.name});
    let mut config = platform.clone();
    config["config"] = image.config;
    config["rootfs"] = json!({"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&root))]});

    let (layer_path, layer) = add_blob(files, "layer.v1.tar+gzip", &gzip.finish()?)?;
    let (config_path, config) = add_blob(files, "config.v1+json", config.to_string().as_bytes())?;
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": config,
        "layers": [layer],
    });
    let (_, mut manifest) = add_blob(files, "manifest.v1+json", manifest.to_string().as_bytes())?;
    manifest["platform"] = platform;
    Ok((manifest, json!({"Config": config_path, "RepoTags": [name], "Layers": [layer_path]})))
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

pub fn sha256(content: &[u8]) -> String {
    digest(&SHA256, content).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn one_name_leads_to_the_image_of_each_architecture() {
        let image =
            |architecture| Image { architecture, config: json!({}), root: Layer::default() };
        let archive =
            pack("a:1", Architecture::ALL.map(image).into(), Compression::none()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        tar::Archive::new(archive.as_slice()).unpack(&folder).unwrap();
        let read = |path: &str| -> Value {
            serde_json::from_slice(&fs::read(folder.path().join(path)).unwrap()).unwrap()
        };
        let follow = |to: &Value| {
            read(&format!("blobs/{}", to["digest"].as_str().unwrap().replace(':', "/")))
        };

        let index = follow(&read("index.json")["manifests"][0]);
        for (place, name) in ["amd64", "arm64"].into_iter().enumerate() {
            let manifest = &index["manifests"][place];
            assert_eq!(manifest["platform"]["architecture"], name);
            assert_eq!(follow(&follow(manifest)["config"])["architecture"], name);
        }
    }
}

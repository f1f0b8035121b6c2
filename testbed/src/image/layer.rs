//! An image's file system, as a tar stream. It needs no root, and the same files give the same bytes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tar::{Builder, EntryType, Header};

/// `cap_net_bind_service=ep`, as Linux's `struct vfs_cap_data` of revision 2: the magic number with
/// the effective flag, then bit 10 in the permitted set.
const BIND_LOW_PORTS: [u8; 20] = [1, 0, 0, 2, 0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// Paths are relative to the image's root. Everything belongs to root, and anyone may read it.
pub struct Layer {
    tar: Builder<Vec<u8>>,
    folders: BTreeSet<PathBuf>,
}

impl Default for Layer {
    fn default() -> Self {
        Self { tar: Builder::new(Vec::new()), folders: BTreeSet::new() }
    }
}

impl Layer {
    pub fn file(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.add(path, 0o644, content)
    }

    pub fn program(&mut self, path: &str, source: &Path) -> Result<()> {
        let content =
            fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
        self.add(path, 0o755, &content)
    }

    /// A program that may bind port 53 without being root.
    pub fn server(&mut self, path: &str, source: &Path) -> Result<()> {
        // The attribute applies to the next entry, which must not be a folder.
        self.add_parents(path)?;
        self.tar.append_pax_extensions([(
            "SCHILY.xattr.security.capability",
            BIND_LOW_PORTS.as_slice(),
        )])?;
        self.program(path, source)
    }

    pub fn symlink(&mut self, path: &str, target: &str) -> Result<()> {
        self.add_parents(path)?;
        Ok(self.tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?)
    }

    pub fn folder(&mut self, path: &str) -> Result<()> {
        self.add_parents(&format!("{path}/"))
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.tar.into_inner()?)
    }

    fn add(&mut self, path: &str, mode: u32, content: &[u8]) -> Result<()> {
        self.add_parents(path)?;
        Ok(self.tar.append_data(
            &mut header(EntryType::Regular, mode, content.len()),
            path,
            content,
        )?)
    }

    fn add_parents(&mut self, path: &str) -> Result<()> {
        for (end, _) in path.match_indices('/') {
            let folder = &path[..=end];
            if self.folders.insert(folder.into()) {
                self.tar.append_data(
                    &mut header(EntryType::Directory, 0o755, 0),
                    folder,
                    [].as_slice(),
                )?;
            }
        }
        Ok(())
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_server_has_the_capability() {
        let source = tempfile::NamedTempFile::new().unwrap();
        let mut layer = Layer::default();
        layer.server("usr/bin/server", source.path()).unwrap();
        layer.program("usr/bin/client", source.path()).unwrap();
        let bytes = layer.finish().unwrap();

        let mut archive = tar::Archive::new(bytes.as_slice());
        let entries = archive.entries().unwrap().map(|entry| {
            let mut entry = entry.unwrap();
            let capable = entry.pax_extensions().unwrap().is_some();
            format!("{} {capable}", entry.path().unwrap().display())
        });
        assert!(entries.eq([
            "usr/ false",
            "usr/bin/ false",
            "usr/bin/server true",
            "usr/bin/client false"
        ]));
    }
}

//! A folder that changes as a mounted ConfigMap does: by swapping its `..data` symlink.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::sandbox;

const DATA: &str = "..data";

pub struct Volume {
    dir: PathBuf,
}

impl Volume {
    pub fn new() -> Result<Self> {
        Ok(Self { dir: sandbox::scratch("volume")? })
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.dir.join(file)
    }

    /// Replaces all the files, given by name and text, in one step.
    pub fn publish(&self, files: &[(&str, &str)]) -> Result<()> {
        let version = format!("..{}", sandbox::unique("version"));
        fs::create_dir(self.path(&version))?;
        for (name, text) in files {
            sandbox::write(self.path(&version).join(name), text)?;
        }
        let previous = fs::read_link(self.path(DATA));
        symlink(&version, self.path("..data_tmp"))?;
        fs::rename(self.path("..data_tmp"), self.path(DATA))?;
        for entry in fs::read_dir(self.path(&version))? {
            let name = entry?.file_name();
            if !self.dir.join(&name).is_symlink() {
                symlink(Path::new(DATA).join(&name), self.dir.join(&name))?;
            }
        }
        if let Ok(previous) = previous {
            fs::remove_dir_all(self.dir.join(previous))?;
        }
        Ok(())
    }
}

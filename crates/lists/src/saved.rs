//! A list's last good copy in the state directory. It is the source's own bytes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::source::{Source, Spec};

pub struct SavedCopy(PathBuf);

impl SavedCopy {
    /// The file's name holds the source's checksum, so a list never starts from another's names.
    pub fn new(state_dir: &Path, spec: &Spec) -> Self {
        let source = match &spec.source {
            Source::File(path) => path.as_os_str().as_encoded_bytes(),
            Source::Https(url) => url.as_bytes(),
        };
        let [name, source] = [spec.name.as_bytes(), source].map(crc32fast::hash);
        Self(state_dir.join(format!("lists/{name:08x}-{source:08x}.list")))
    }

    /// Also returns when the copy was made.
    pub fn open(&self) -> io::Result<(File, SystemTime)> {
        let file = File::open(&self.0)?;
        let made_at = file.metadata()?.modified()?;
        Ok((file, made_at))
    }

    /// Begins a new copy. An old and a new process may share the directory, and only one writes.
    pub fn draft(&self) -> io::Result<Draft> {
        self.0.parent().map(fs::create_dir_all).transpose()?;
        let lock = File::create(self.0.with_extension("lock"))?;
        lock.try_lock()?;
        let file = File::create(self.0.with_extension("partial"))?;
        Ok(Draft { path: self.0.clone(), file, _lock: lock })
    }
}

pub struct Draft {
    path: PathBuf,
    file: File,
    _lock: File,
}

impl Draft {
    /// Replaces the last copy in one step, and removes those from the list's earlier sources.
    pub fn keep(self) -> io::Result<()> {
        self.file.sync_data()?;
        fs::rename(self.path.with_extension("partial"), &self.path)?;
        let hashes = |path: &Path| {
            let (name, source) = path.file_stem()?.to_str()?.split_once('-')?;
            Some((name.to_owned(), source.to_owned()))
        };
        let siblings = fs::read_dir(self.path.with_file_name(""))?.flatten();
        for path in siblings.map(|entry| entry.path()) {
            if hashes(&path).zip(hashes(&self.path)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
            {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(self.path.with_extension("partial"));
    }
}

/// Copies what is read into a draft. A full disk spoils the draft, and not the reading.
pub struct Copying<'a> {
    pub input: &'a mut dyn Read,
    pub draft: Option<io::Result<Draft>>,
}

impl Read for Copying<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        if let Some(Ok(draft)) = &mut self.draft
            && let Err(error) = draft.file.write_all(&buffer[..len])
        {
            self.draft = Some(Err(error));
        }
        Ok(len)
    }
}

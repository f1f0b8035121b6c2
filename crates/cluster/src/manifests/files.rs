//! Finds and reads the files behind the paths that the user gave.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::text::Text;
use crate::Error;

/// `kubectl get services,endpointslices -A -o yaml` is about 60 MiB for 150,000 endpoints.
const MOST_BYTES: u64 = 256 << 20;
/// How many files and folders are searched, whether or not they are manifests.
const MOST_ENTRIES: usize = 50_000;

/// What messages call the path `-`.
const STDIN_NAME: &str = "<stdin>";

pub(super) struct Files {
    paths: Vec<PathBuf>,
}

/// A pipe, as in `--manifests <(helm template .)`, can be read only once, but a reload and the
/// commands read their manifests again.
static PIPED: Mutex<BTreeMap<PathBuf, Arc<Text>>> = Mutex::new(BTreeMap::new());

fn piped() -> MutexGuard<'static, BTreeMap<PathBuf, Arc<Text>>> {
    PIPED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file's path and version. It differs whenever the file behind the path may have changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub path: PathBuf,
    /// Inode, size and time of change. `None` for a pipe.
    version: Option<(u64, u64, i64, i64)>,
}

#[derive(Default)]
struct Search {
    found: Vec<Stamp>,
    /// Links can lead to a file twice, or in a circle.
    visited: HashSet<(u64, u64)>,
    entries: usize,
    bytes: u64,
}

impl Files {
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths }
    }

    /// In the order of the paths, and by name within a folder.
    pub fn find(&self) -> Result<Vec<Stamp>, Error> {
        let mut search = Search::default();
        for path in &self.paths {
            if path == Path::new("-") {
                search.found.push(Stamp { path: STDIN_NAME.into(), version: None });
            } else if piped().contains_key(path) {
                search.found.push(Stamp { path: path.clone(), version: None });
            } else {
                search.visit(path, &fs::metadata(path).map_err(|error| problem(path, error))?)?;
            }
        }
        Ok(search.found)
    }

    pub fn open(&self, stamp: &Stamp) -> Result<Arc<Text>, Error> {
        let path = &stamp.path;
        if let Some(text) = piped().get(path) {
            return Ok(text.clone());
        }
        let text = match stamp.version {
            Some(_) => Text::of_file(open(path)?),
            None if path == Path::new(STDIN_NAME) => {
                Text::of_pipe(io::stdin().take(MOST_BYTES + 1))
            }
            None => Text::of_pipe(open(path)?.take(MOST_BYTES + 1)),
        };
        let text = Arc::new(text.map_err(|error| problem(path, error))?);
        if text.len > MOST_BYTES {
            return Err(too_large(path));
        }
        if stamp.version.is_none() {
            piped().insert(path.clone(), text.clone());
        }
        Ok(text)
    }
}

impl Search {
    fn visit(&mut self, path: &Path, metadata: &Metadata) -> Result<(), Error> {
        if !self.visited.insert((metadata.dev(), metadata.ino())) {
            return Ok(());
        }
        if metadata.is_dir() {
            return self.visit_folder(path);
        }
        self.bytes = self.bytes.saturating_add(metadata.len());
        if self.bytes > MOST_BYTES {
            return Err(too_large(path));
        }
        if metadata.is_file() {
            // Open it now, so that a file that becomes readable counts as changed.
            open(path)?;
        }
        let version = metadata
            .is_file()
            .then(|| (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()));
        self.found.push(Stamp { path: path.to_owned(), version });
        Ok(())
    }

    fn visit_folder(&mut self, folder: &Path) -> Result<(), Error> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| problem(folder, error))? {
            let entry = entry.map_err(|error| problem(folder, error))?;
            self.entries += 1;
            if self.entries > MOST_ENTRIES {
                return Err(problem(
                    folder,
                    format!("this passes the limit of {MOST_ENTRIES} files; name a smaller folder"),
                ));
            }
            // Hidden names are editors' scratch files, `.git`, and a ConfigMap's `..data`.
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                paths.push(entry.path());
            }
        }
        paths.sort();
        for path in paths {
            let is_manifest =
                ["yaml", "yml", "json"].iter().any(|extension| has_extension(&path, extension));
            match fs::metadata(&path) {
                Ok(metadata) if metadata.is_dir() || (metadata.is_file() && is_manifest) => {
                    self.visit(&path, &metadata)?
                }
                Err(error) if is_manifest => return Err(problem(&path, error)),
                _ => {}
            }
        }
        Ok(())
    }
}

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn open(path: &Path) -> Result<File, Error> {
    File::open(path)
        .map_err(|error| Error::Unopened { path: path.to_owned(), problem: error.to_string() })
}

fn too_large(path: &Path) -> Error {
    problem(
        path,
        format!(
            "this passes the limit of {} MiB for all manifests; leave out other kinds",
            MOST_BYTES >> 20
        ),
    )
}

fn problem(path: &Path, problem: impl ToString) -> Error {
    Error::Manifest { path: path.to_owned(), line: None, problem: problem.to_string() }
}

//! The files of a state directory, which several clusters and processes may share.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use portolan_records::Object;
use tracing::warn;

use super::file::SnapshotReader;
use super::{Header, Identity, Unreadable};

/// The age limit of a snapshot. In an older one, too many addresses have gone to other pods.
const OLDEST: Duration = Duration::from_secs(24 * 60 * 60);
const EXTENSIONS: [&str; 3] = ["snapshot", "partial", "rejected"];

#[derive(Clone)]
pub(crate) struct Directory {
    pub path: PathBuf,
    pub scope: String,
    /// Our snapshot, under a shared lock that tells other writers that it is in use.
    held: Arc<Mutex<Option<File>>>,
}

/// A snapshot that has passed every check.
pub(super) struct Accepted {
    pub age: Duration,
    pub objects: SnapshotReader<BufReader<File>>,
}

#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("it is from another cluster, at {0:?}")]
    OtherAddress(String),
    #[error("it is from another cluster, with another CA")]
    OtherAuthority,
    #[error("it was written with other settings")]
    OtherScope,
    #[error("it was last known to be current {} hours ago, which is over a day", .0.as_secs() / 3600)]
    Old(Duration),
}

impl Directory {
    pub fn new(path: &Path, scope: String) -> Self {
        Self { path: path.to_owned(), scope, held: Arc::default() }
    }

    /// Marks this cluster's snapshot, if there is one, as in use until the directory is dropped.
    pub fn hold(&self, identity: &Identity) {
        let file = File::open(self.file_for(identity)).ok();
        *self.held.lock().unwrap_or_else(PoisonError::into_inner) =
            file.filter(|file| file.try_lock_shared().is_ok());
    }

    pub fn file_for(&self, identity: &Identity) -> PathBuf {
        let [scope, address] =
            [&self.scope, &identity.address].map(|text| crc32fast::hash(text.as_bytes()));
        self.path.join(format!("{scope:08x}-{address:08x}.snapshot"))
    }

    /// This cluster's snapshot, or else a log line that says why there is none.
    pub(super) fn open(&self, identity: &Identity) -> Option<Accepted> {
        let path = self.file_for(identity);
        match self.check(&path, identity) {
            Ok(accepted) => return Some(accepted),
            Err(Rejection::Unreadable(Unreadable::Io(error)))
                if error.kind() == io::ErrorKind::NotFound =>
            {
                self.explain_absence(identity);
            }
            // The file may be sound, and readable next time.
            Err(Rejection::Unreadable(error @ Unreadable::Io(_))) => {
                warn!("not using the snapshot {}: {error}", path.display())
            }
            Err(rejection) => {
                warn!("set aside the snapshot {}: {rejection}", path.display());
                // On a read-only disk the file stays, and is rejected again.
                let _ = fs::rename(&path, path.with_extension("rejected"));
            }
        }
        None
    }

    /// Reads the file twice, so that nothing of a damaged one is served and none is held in memory.
    fn check(&self, path: &Path, identity: &Identity) -> Result<Accepted, Rejection> {
        let mut file = BufReader::new(File::open(path).map_err(Unreadable::from)?);
        let (header, mut objects) = SnapshotReader::new(&mut file)?;
        objects.try_for_each(|object| object.map(drop))?;
        // A date in the future means that the clock is not set yet, as just after a node's boot.
        let age = header.current_at.elapsed().unwrap_or_default();
        if header.identity.address != identity.address {
            return Err(Rejection::OtherAddress(header.identity.address));
        } else if !header.identity.has_authorities_of(identity) {
            return Err(Rejection::OtherAuthority);
        } else if header.scope != self.scope {
            return Err(Rejection::OtherScope);
        } else if age > OLDEST {
            return Err(Rejection::Old(age));
        }
        file.rewind().map_err(Unreadable::from)?;
        Ok(Accepted { age, objects: SnapshotReader::new(file)?.1 })
    }

    /// Other snapshots keep their names, as another `kubernetes` directive may be using them.
    fn explain_absence(&self, identity: &Identity) {
        for path in self.snapshots() {
            if let Err(rejection) = self.check(&path, identity) {
                warn!("set aside the snapshot {}: {rejection}", path.display());
            }
        }
        warn!(
            "the API server has not answered, and {} has no snapshot of this cluster",
            self.path.display()
        );
    }

    /// Replaces this cluster's snapshot in one step, or leaves the old one as it is.
    /// Returns false if another writer has left a newer one.
    pub fn save(&self, header: &Header, objects: impl Iterator<Item = Object>) -> io::Result<bool> {
        fs::create_dir_all(&self.path)?;
        // An old and a new process overlap. Where locks do not work, the checksum catches a clash.
        let directory = File::open(&self.path)?;
        let _ = directory.lock();

        let path = self.file_for(&header.identity);
        // A date in the future comes from a wrong clock, and must not block every later snapshot.
        let is_newer = |found: Header| {
            found.current_at > header.current_at && found.current_at <= SystemTime::now()
        };
        if File::open(&path).ok().and_then(|file| header_of(&file)).is_some_and(is_newer) {
            return Ok(false);
        }
        self.remove_superseded(&header.identity);

        let partial = path.with_extension("partial");
        let _ = fs::remove_file(&partial);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
        let saved = super::write(BufWriter::with_capacity(32 << 10, &file), header, objects)
            .and_then(|()| file.sync_data())
            .and_then(|()| fs::rename(&partial, &path));
        if saved.is_err() {
            let _ = fs::remove_file(&partial);
        }
        self.hold(&header.identity);
        saved.map(|()| true)
    }

    /// Removes this cluster's snapshots for settings that no one runs. They are no longer updated,
    /// so a restart with those settings would bring back addresses that we know to be gone.
    fn remove_superseded(&self, identity: &Identity) {
        let ours = self.file_for(identity);
        for path in self.snapshots().filter(|path| *path != ours) {
            if let Ok(file) = File::open(&path)
                && header_of(&file).is_some_and(|header| header.identity.may_be(identity))
                && file.try_lock().is_ok()
            {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Removes what earlier settings left behind, once it is too old for anyone to use.
    pub fn tidy(&self) {
        let is_old = |path: &PathBuf| {
            fs::metadata(path)
                .and_then(|file| file.modified())
                .is_ok_and(|at| at.elapsed().unwrap_or_default() > OLDEST)
        };
        for path in self.files().filter(is_old) {
            let _ = fs::remove_file(path);
        }
    }

    fn snapshots(&self) -> impl Iterator<Item = PathBuf> {
        self.files().filter(|path| path.extension().is_some_and(|found| found == "snapshot"))
    }

    /// The files that are named as Portolan names them.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let is_hash =
            |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        fs::read_dir(&self.path).into_iter().flatten().flatten().filter_map(move |entry| {
            let name = entry.file_name();
            let (stem, extension) = name.to_str()?.split_once('.')?;
            let (scope, address) = stem.split_once('-')?;
            (is_hash(scope) && is_hash(address) && EXTENSIONS.contains(&extension))
                .then(|| entry.path())
        })
    }
}

fn header_of(file: &File) -> Option<Header> {
    SnapshotReader::new(BufReader::new(file)).ok().map(|(header, _)| header)
}

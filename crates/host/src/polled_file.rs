//! A file that a directive reads, and reads again when it changes.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use tokio::runtime::Handle;

use crate::{Stamps, poll};

/// What a file says. The default is that of an empty file.
pub trait Content: Default + Send + Sync + 'static {
    /// The directive that reads such files, for the log.
    const DIRECTIVE: &str;

    /// Counts its entries, for the log.
    fn entries(&self) -> usize;
}

type Parser<T> = dyn Fn(&mut dyn Read) -> io::Result<T> + Send + Sync;

/// Reads a file once, with the parser that a [`PolledFile`] would have.
pub fn read_with<T>(path: &Path, parser: &Parser<T>) -> io::Result<T> {
    parser(&mut File::open(path)?)
}

/// The last good content of a file.
pub struct PolledFile<T> {
    path: PathBuf,
    parser: Box<Parser<T>>,
    content: ArcSwap<T>,
    modified: AtomicI64,
    stamps: Mutex<Stamps>,
}

impl<T: Content> PolledFile<T> {
    /// A file that is not there only warns, since k3s writes its hosts after the server starts.
    pub fn open(
        path: &Path,
        period: Option<Duration>,
        runtime: &Handle,
        parser: impl Fn(&mut dyn Read) -> io::Result<T> + Send + Sync + 'static,
    ) -> io::Result<Arc<Self>> {
        let (content, modified, stamps) = Default::default();
        let file = Arc::new(Self {
            path: path.into(),
            parser: Box::new(parser),
            content,
            modified,
            stamps,
        });
        match file.refresh() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
                tracing::warn!("plugin/{}: cannot read {}: {error}", T::DIRECTIVE, path.display());
            }
            read => read?,
        }
        if let Some(period) = period {
            poll(&file, period, runtime, |file| {
                let Err(error) = file.refresh() else { return };
                let (path, kept) = (file.path.display(), file.content().entries());
                tracing::warn!(
                    "plugin/{}: cannot read {path}, so its {kept} entries stay: {error}",
                    T::DIRECTIVE
                );
            });
        }
        Ok(file)
    }

    /// Takes no lock.
    #[inline]
    pub fn content(&self) -> Guard<Arc<T>> {
        self.content.load()
    }

    /// The Unix time at which the file that is being served was written, or 0 if there is none.
    pub fn modified(&self) -> i64 {
        self.modified.load(Relaxed)
    }

    /// Reads the file if it may have changed. Each error is returned only the first time.
    fn refresh(&self) -> io::Result<()> {
        let mut last = self.stamps.lock().unwrap_or_else(PoisonError::into_inner);
        if !last.is_stale() {
            return Ok(());
        }
        let mut stamps = Stamps::default();
        stamps.note(&self.path);
        let read = self.read().inspect_err(|error| stamps.note_error(error));
        if std::mem::replace(&mut *last, stamps) == *last { Ok(()) } else { read }
    }

    fn read(&self) -> io::Result<()> {
        self.content.store(Arc::new(read_with(&self.path, &*self.parser)?));
        self.modified.store(self.path.metadata().map_or(0, |file| file.mtime()), Relaxed);
        Ok(())
    }
}

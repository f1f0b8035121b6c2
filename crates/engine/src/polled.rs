//! A file that a directive reads, and reads again when it changes.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use portolan_corefile::config::Directive;
use portolan_corefile::{Stamp, stamp};
use tokio::runtime::Handle;

/// No file is checked for changes more often than this.
pub const MIN_PERIOD: Duration = Duration::from_millis(10);

/// What a file says. The default is that of an empty file.
pub trait Content: Default + Send + Sync + 'static {
    /// The directive that reads such files, for the log.
    const DIRECTIVE: Directive;

    /// Counts its entries, for the log.
    fn entries(&self) -> usize;
}

type Reader<T> = Box<dyn Fn(&Path) -> io::Result<T> + Send + Sync>;

pub struct PolledFile<T> {
    path: PathBuf,
    reader: Reader<T>,
    content: ArcSwap<T>,
    modified: AtomicI64,
}

/// How the file looked at the last read, and the system's error if there was one.
#[derive(Clone, Copy, PartialEq)]
struct Attempt {
    stamp: Stamp,
    errno: Option<i32>,
}

impl Attempt {
    fn new(stamp: Stamp, read: &io::Result<()>) -> Self {
        Self { stamp, errno: read.as_ref().err().and_then(io::Error::raw_os_error) }
    }
}

impl<T: Content> PolledFile<T> {
    /// A file that is not there only warns, since k3s writes its hosts after the server starts.
    pub fn open(
        path: &Path,
        period: Option<Duration>,
        runtime: &Handle,
        reader: impl Fn(&Path) -> io::Result<T> + Send + Sync + 'static,
    ) -> io::Result<Arc<Self>> {
        let file = Arc::new(Self {
            path: path.to_owned(),
            reader: Box::new(reader),
            content: ArcSwap::default(),
            modified: 0.into(),
        });
        let (stamp, read) = (stamp(&file.path), file.read());
        let first = Attempt::new(stamp, &read);
        match read {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
                let (plugin, path) = (T::DIRECTIVE.name(), path.display());
                tracing::warn!("plugin/{plugin}: cannot read {path}: {error}");
            }
            read => read?,
        }
        if let Some(period) = period {
            runtime.spawn(watch(Arc::downgrade(&file), period.max(MIN_PERIOD), first));
        }
        Ok(file)
    }

    #[inline]
    pub fn content(&self) -> Guard<Arc<T>> {
        self.content.load()
    }

    /// The Unix time at which the file that is being served was written, or 0 if there is none.
    pub fn modified(&self) -> i64 {
        self.modified.load(Relaxed)
    }

    /// An I/O error is retried even if the file is unchanged. A fault in its text is not.
    fn refresh(&self, last: Attempt) -> Attempt {
        let stamp = stamp(&self.path);
        if stamp == last.stamp && last.errno.is_none() {
            return last;
        }
        let read = self.read();
        let attempt = Attempt::new(stamp, &read);
        if attempt != last
            && let Err(error) = read
        {
            let (path, kept) = (self.path.display(), self.content().entries());
            let plugin = T::DIRECTIVE.name();
            tracing::warn!(
                "plugin/{plugin}: cannot read {path}, so its {kept} entries stay: {error}"
            );
        }
        attempt
    }

    fn read(&self) -> io::Result<()> {
        self.content.store(Arc::new((self.reader)(&self.path)?));
        self.modified.store(self.path.metadata().map_or(0, |file| file.mtime()), Relaxed);
        Ok(())
    }
}

/// Polls the file until a reload drops its server block.
async fn watch<T: Content>(file: Weak<PolledFile<T>>, period: Duration, mut last: Attempt) {
    loop {
        tokio::time::sleep(period).await;
        let Some(file) = file.upgrade() else { return };
        last = tokio::task::spawn_blocking(move || file.refresh(last)).await.unwrap_or(last);
    }
}

//! Keeps one list up to date with its source.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use http::HeaderMap;
use portolan_host::{Stamps, poll};
use rustls::ClientConfig;
use tokio::runtime::Handle;
use tracing::{info, warn};

use crate::download::{Client, Resolver};
use crate::list::List;
use crate::lock;
use crate::saved::{Copying, Draft, SavedCopy};
use crate::source::{Source, Spec};
use crate::text::{Parsed, parse};

/// The wait after a failed download. It doubles with each further one, up to the next two.
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(300);
const LAST_RETRY_WITH_NO_COPY: Duration = Duration::from_secs(10);

/// What all the lists of a process share.
#[derive(Clone, Default)]
pub struct ListSettings {
    /// Where each list's last good copy outlives the process.
    pub state_dir: Option<PathBuf>,
    /// With none, the system's resolver is asked.
    pub resolver: Option<Resolver>,
    /// With none, the system's authorities are trusted.
    pub tls: Option<Arc<ClientConfig>>,
}

/// A list that follows its source until it is dropped.
pub struct Followed {
    /// How it was declared.
    pub spec: Spec,
    /// Its last good version.
    pub list: List,
    pub(crate) opened_at: Instant,
    settings: ListSettings,
    saved: Option<SavedCopy>,
    attempts: Mutex<Attempts>,
}

#[derive(Default)]
struct Attempts {
    /// How the file looked when it was last read, and when it was last checked.
    read: Stamps,
    checked: Stamps,
    conditions: HeaderMap,
    /// When the last download ended, and how many in a row have failed.
    ended_at: Option<Instant>,
    failures: u32,
}

impl Followed {
    /// Blocks while it reads a file or the saved copy. An address loads in the background.
    pub(crate) fn start(spec: Spec, settings: ListSettings, runtime: &Handle) -> Arc<Self> {
        let saved = settings.state_dir.as_ref().map(|dir| SavedCopy::new(dir, &spec));
        let (list, attempts) = Default::default();
        let this = Self { spec, list, opened_at: Instant::now(), settings, saved, attempts };
        let (period, this) = (this.spec.period(), Arc::new(this));
        match this.spec.source.clone() {
            Source::File(path) => {
                this.read_file(&path, &mut lock(&this.attempts));
                poll(&this, period, runtime, move |this| this.check_file(&path));
            }
            Source::Https(url) => {
                this.restore();
                let (period, handle) = (period.min(FIRST_RETRY), runtime.clone());
                poll(&this, period, runtime, move |this| this.check_address(&url, &handle));
            }
        }
        this
    }

    /// A file is read once it looks the same twice, so that half of one is not taken for a list.
    fn check_file(&self, path: &Path) {
        let attempts = &mut *lock(&self.attempts);
        if !attempts.read.is_stale() {
            self.list.update(|status| {
                if status.failure.is_none() {
                    status.current_at = Some(SystemTime::now());
                }
            });
        } else if attempts.checked.is_stale() {
            attempts.checked = stamps_of(path);
        } else {
            self.read_file(path, attempts);
        }
    }

    fn read_file(&self, path: &Path, attempts: &mut Attempts) {
        let mut stamps = stamps_of(path);
        let version = File::open(path).and_then(|mut file| self.read(&mut file));
        if stamps.is_stale() {
            return;
        }
        let version = version.inspect_err(|error| stamps.note_error(error));
        attempts.read = stamps;
        if !version.as_ref().is_ok_and(|(parsed, _)| !parsed.names.is_empty()) {
            self.restore();
        }
        self.note(version.map_err(Into::into).and_then(|version| self.publish(version)));
    }

    fn check_address(&self, url: &str, runtime: &Handle) {
        let attempts = &mut *lock(&self.attempts);
        let has_copy = self.list.status().names.is_some();
        let longest = if has_copy { LAST_RETRY } else { LAST_RETRY_WITH_NO_COPY };
        let wait = match attempts.failures {
            0 => Duration::MAX,
            failures => longest.min(FIRST_RETRY * (1 << (failures - 1).min(16))),
        };
        if attempts.ended_at.is_some_and(|at| at.elapsed() < wait.min(self.spec.period())) {
            return;
        }
        let result = self.download(url, runtime, &mut attempts.conditions);
        attempts.failures = if result.is_ok() { 0 } else { attempts.failures.saturating_add(1) };
        attempts.ended_at = Some(Instant::now());
        self.note(result);
    }

    fn download(&self, url: &str, runtime: &Handle, conditions: &mut HeaderMap) -> Result<()> {
        let tls = match &self.settings.tls {
            Some(tls) => tls.clone(),
            None => portolan_tls::client_config(true)
                .context("there is no authority to trust; set SSL_CERT_FILE")?
                .into(),
        };
        let client = Client { tls, resolver: self.settings.resolver.as_ref(), runtime };
        if let Some(mut download) = client.get(url, conditions)? {
            self.publish(self.read(&mut download)?)?;
            *conditions = download.conditions;
        }
        Ok(())
    }

    fn read(&self, input: &mut dyn Read) -> io::Result<Version> {
        let mut input = Copying { input, draft: self.saved.as_ref().map(SavedCopy::draft) };
        Ok((parse(&mut input)?, input.draft))
    }

    /// A file may begin with no names. One that loses them all is more likely broken, and so is any
    /// such download, since a new server cannot tell what its neighbours have had.
    fn publish(&self, (parsed, draft): Version) -> Result<()> {
        let Spec { name, source, .. } = &self.spec;
        let had_names = self.list.status().names.is_some_and(|names| names > 0);
        let may_be_empty = matches!(source, Source::File(_)) && !had_names;
        ensure!(may_be_empty || !parsed.names.is_empty(), "it has no names");
        if let Some(Err(error)) = draft.map(|draft| draft?.keep()) {
            warn!("plugin/dns_policy: cannot save a copy of the list {name}: {error}");
        }
        let skipped = parsed.first_skipped.map_or(String::new(), |first| {
            format!(", and {} lines skipped, from line {first}", parsed.skipped)
        });
        let names = parsed.names.len();
        self.list.replace(parsed, Some(SystemTime::now()));
        info!("plugin/dns_policy: loaded the list {name} from {source}: {names} names{skipped}");
        Ok(())
    }

    /// Loads the saved copy, unless the list has a version already.
    fn restore(&self) {
        let saved = self.saved.as_ref().filter(|_| self.list.status().names.is_none());
        let Some(Ok((mut file, made_at))) = saved.map(SavedCopy::open) else { return };
        let name = &self.spec.name;
        match parse(&mut file) {
            Ok(parsed) => {
                let names = parsed.names.len();
                self.list.replace(parsed, Some(made_at));
                info!("plugin/dns_policy: loaded the saved copy of the list {name}: {names} names");
            }
            Err(error) => warn!("plugin/dns_policy: the saved copy of {name} is bad: {error}"),
        }
    }

    /// Records how an attempt went. A failure is logged once.
    fn note(&self, result: Result<()>) {
        let failure = result.err().map(|error| format!("{error:#}"));
        let (before, names) = self.list.update(|status| {
            if failure.is_none() {
                status.current_at = Some(SystemTime::now());
            }
            (std::mem::replace(&mut status.failure, failure.clone()), status.names)
        });
        if let Some(failure) = failure.filter(|failure| Some(failure) != before.as_ref()) {
            let Spec { name, source, .. } = &self.spec;
            let kept = names.map_or(String::new(), |names| format!(", so its {names} names stay"));
            warn!("plugin/dns_policy: cannot load the list {name} from {source}{kept}: {failure}");
        }
    }
}

/// What was read, and its copy if there is a state directory.
type Version = (Parsed, Option<io::Result<Draft>>);

fn stamps_of(path: &Path) -> Stamps {
    let mut stamps = Stamps::default();
    stamps.note(path);
    stamps
}

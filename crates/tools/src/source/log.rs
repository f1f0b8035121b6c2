//! Adds up the record's lines in log files.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use portolan_admin::uses::{LogLine, Question, UsesReport};
use tempfile::NamedTempFile;

use super::log_text::find_log_lines;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A file that `--from` names.
#[derive(Clone)]
pub struct Log {
    path: PathBuf,
    copy: Option<Arc<NamedTempFile>>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { path, copy: None }
    }

    /// Keeps a copy, if it is a pipe.
    pub fn spool(&mut self) -> Result<()> {
        if self.is_stdin() || !self.path.is_file() {
            let mut copy = NamedTempFile::new()?;
            let copied = self.open().and_then(|mut input| io::copy(&mut input, &mut copy));
            copied.with_context(|| format!("cannot read {}", self.title()))?;
            self.copy = Some(Arc::new(copy));
        }
        Ok(())
    }

    fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    fn title(&self) -> String {
        if self.is_stdin() { "standard input".into() } else { self.path.display().to_string() }
    }

    fn open(&self) -> io::Result<Box<dyn Read>> {
        Ok(match &self.copy {
            Some(copy) => Box::new(copy.reopen()?),
            None if self.is_stdin() => Box::new(io::stdin()),
            None => Box::new(File::open(&self.path)?),
        })
    }

    /// Its text in UTF-8. Archives are compressed, and PowerShell's `>` writes UTF-16.
    fn text(&self) -> io::Result<impl BufRead + use<>> {
        let mut input = BufReader::new(self.open()?);
        let bytes: Box<dyn Read> = match input.fill_buf()?.starts_with(&GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(input)),
            false => Box::new(input),
        };
        let mut decoding = DecodeReaderBytesBuilder::new();
        Ok(BufReader::new(decoding.utf8_passthru(true).strip_bom(true).build(bytes)))
    }
}

/// What `question` selects of the logs. A line that comes twice counts once.
pub fn read(logs: &[Log], question: &Question) -> Result<UsesReport> {
    let (mut report, mut counted, hasher) =
        (UsesReport::default(), HashSet::new(), RandomState::new());
    for log in logs {
        let add = |line: LogLine| {
            let LogLine { server, start, used, .. } = &line;
            let identity = (server, start, &used.workload, &used.name, used.first, used.last);
            // Only a line that may be counted needs to be remembered.
            let may_count =
                !question.services && question.includes(&used.workload) && question.is_about(used);
            if !may_count || counted.insert(hasher.hash_one(identity)) {
                report.add_line(question, line);
            }
            // Each line adds its Service again, and only `finish` joins the copies.
            if question.services && report.services.len() == report.services.capacity() {
                report.finish(question);
                report.services.reserve(report.services.len());
            }
        };
        let title = log.title();
        let unreadable = log.text().and_then(|text| find_log_lines(text, add));
        let unreadable = unreadable.with_context(|| format!("cannot read {title} for --from"))?;
        report.unread.extend(unreadable.map(|lines| format!("{title}: {lines}")));
    }
    match report.unread.first() {
        _ if !report.servers.is_empty() => Ok(report),
        Some(reason) => bail!("{reason}. Export each line whole, as the server wrote it"),
        None => bail!(
            "no line has the key portolan_use. Servers write such lines only with the chart's \
             value record.logEvery, and `kubectl logs -l` needs --tail=-1"
        ),
    }
}

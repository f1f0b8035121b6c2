//! The server's log. One thread writes it, so that a slow reader of standard output holds up no
//! query: lines that do not fit the queue are dropped and counted.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::collections::BTreeSet;
use std::fmt::{self, Write as _};
use std::io::{self, BufWriter, Write as _};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant, UNIX_EPOCH};

use k8s_openapi::jiff::Timestamp;
use portolan_corefile::config::Config;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// About a megabyte of query log.
const QUEUED_LINES: usize = 8192;

/// Further room for the server's own messages, so that a flood's queries cannot crowd out the
/// warning about it.
const RESERVED_LINES: usize = 256;

/// How long the process waits at exit for a stuck reader.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

const REMEMBERED_WARNINGS: usize = 1000;

enum Message {
    Line(String),
    Flushed(SyncSender<()>),
}

static DROPPED: AtomicU64 = AtomicU64::new(0);

static WAITING: AtomicUsize = AtomicUsize::new(0);

static WRITES_JSON: AtomicBool = AtomicBool::new(false);

static TRACE_PANICS: AtomicBool = AtomicBool::new(false);

static QUEUE: LazyLock<SyncSender<Message>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::sync_channel(QUEUED_LINES + RESERVED_LINES);
    // Without its thread the queue is closed, and every line counts as dropped.
    _ = std::thread::Builder::new().name("log".into()).spawn(move || write_out(&receiver));
    sender
});

/// Queues a line: either `[LEVEL] message`, or a JSON object, which is written as it is.
pub fn line(text: String) {
    if WAITING.load(Ordering::Relaxed) < QUEUED_LINES {
        own_line(text);
    } else {
        DROPPED.fetch_add(1, Ordering::Relaxed);
    }
}

/// Like [`line`], but waits until `deadline` for the queue to be short, so that many lines in a row
/// are not dropped, and crowd out no others.
pub(crate) fn patient_line(text: String, deadline: Instant) {
    while WAITING.load(Ordering::Relaxed) > QUEUED_LINES / 16 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
    }
    line(text);
}

/// This machine's name, which in a pod is the pod's.
pub(crate) fn host() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

fn own_line(text: String) {
    let text = if WRITES_JSON.load(Ordering::Relaxed) { as_json(text) } else { text };
    WAITING.fetch_add(1, Ordering::Relaxed);
    if QUEUE.try_send(Message::Line(text)).is_err() {
        WAITING.fetch_sub(1, Ordering::Relaxed);
        DROPPED.fetch_add(1, Ordering::Relaxed);
    }
}

fn as_json(text: String) -> String {
    let Some((level, message)) = text.strip_prefix('[').and_then(|rest| rest.split_once("] "))
    else {
        return text;
    };
    let (time, level) = (timestamp(), level.to_ascii_lowercase());
    let message = serde_json::Value::from(message);
    format!(r#"{{"time":"{time}","level":"{level}","message":{message}}}"#)
}

/// The time now in UTC, as RFC 3339 has it, to the millisecond.
pub fn timestamp() -> String {
    let millis = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    format!("{:.3}", Timestamp::from_millisecond(millis as i64).unwrap_or_default())
}

pub fn dropped_lines() -> u64 {
    DROPPED.load(Ordering::Relaxed)
}

pub fn flush() {
    let deadline = Instant::now() + FLUSH_PATIENCE;
    let (done, wait) = mpsc::sync_channel(1);
    while QUEUE.try_send(Message::Flushed(done.clone())).is_err() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    _ = wait.recv_timeout(deadline.saturating_duration_since(Instant::now()));
}

fn write_out(queue: &Receiver<Message>) {
    let mut out = BufWriter::new(io::stdout());
    while let Ok(first) = queue.recv() {
        for message in std::iter::once(first).chain(queue.try_iter()) {
            match message {
                Message::Line(text) => {
                    WAITING.fetch_sub(1, Ordering::Relaxed);
                    _ = writeln!(out, "{text}");
                }
                Message::Flushed(done) => _ = (out.flush(), done.send(())),
            }
        }
        _ = out.flush();
    }
}

/// Sends `tracing` events and panics here, in CoreDNS's form, `[INFO] message`, or as JSON.
pub fn install(quiet: bool, json: bool) {
    WRITES_JSON.store(json, Ordering::Relaxed);
    let least = if quiet { Level::WARN } else { Level::INFO };
    _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(Lines(least, own_line)),
    );
    std::panic::set_hook(Box::new(|panic| tracing::error!("{}", panic_text(panic))));
}

/// A panic belongs to no block, so one block's `errors { stacktrace }` counts for all.
pub fn trace_panics(config: &Config) {
    let mut directives = config.blocks.iter().filter_map(|block| block.errors.as_ref());
    TRACE_PANICS.store(directives.any(|errors| errors.stacktrace), Ordering::Relaxed);
}

fn panic_text(panic: impl fmt::Display) -> String {
    let forced = TRACE_PANICS.load(Ordering::Relaxed);
    let trace = if forced { Backtrace::force_capture() } else { Backtrace::capture() };
    let mut text = format!("{panic}. This is a fault in Portolan: please report it.");
    if trace.status() == BacktraceStatus::Captured {
        _ = write!(text, "\n{trace:#}");
    }
    text
}

/// For commands, whose standard output is their result. They may read a cluster several times, so
/// a warning is not repeated.
pub fn warn_on_stderr() {
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let lines = Lines(Level::WARN, |text| {
        let mut printed = crate::lock(&PRINTED);
        if !printed.contains(&text) {
            eprintln!("{text}");
            if printed.len() < REMEMBERED_WARNINGS {
                printed.insert(text);
            }
        }
    });
    _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines));
}

struct Lines(Level, fn(String));

impl<S: Subscriber> Layer<S> for Lines {
    /// Libraries log what our own messages already say, and say it on every retry.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.is_event()
            && *metadata.level() <= self.0
            && metadata.target().starts_with("portolan")
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = match *event.metadata().level() {
            Level::WARN => "[WARNING]".to_owned(),
            level => format!("[{level}]"),
        };
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "message" => _ = write!(text, " {value:?}"),
            name => _ = write!(text, " {name}={value:?}"),
        });
        self.1(text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_of_several_lines_is_one_object_and_an_object_is_left_alone() {
        let message = panic_text("at \"a.rs\":\n[it] broke\u{1b}");
        let line = as_json(format!("[ERROR] {message}"));
        let object: serde_json::Value = serde_json::from_str(&line).unwrap();
        assert!(object["level"] == "error" && object["message"] == message && !line.contains('\n'));
        assert_eq!(as_json(line.clone()), line);
    }

    #[test]
    fn stacktrace_puts_the_stack_in_a_panics_line() {
        let has_trace = |errors: &str| {
            let corefile = format!("a.test {{\nerrors\n}}\n. {{\n{errors}\n}}");
            trace_panics(&portolan_corefile::parse(&corefile, 53).unwrap().config);
            panic_text("it broke").contains("panic_text")
        };
        assert!(has_trace("errors {\nstacktrace\n}"));
        let environment_asks = Backtrace::capture().status() == BacktraceStatus::Captured;
        assert_eq!(has_trace("errors"), environment_asks);
    }
}

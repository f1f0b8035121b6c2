//! `errors`: says why a query failed, in CoreDNS's format.

mod repeats;

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use portolan_corefile::config::{self, Consolidate, Level};
use portolan_corefile::format_duration;
use portolan_engine::Answered;
use tokio::runtime::Handle;

use self::repeats::{PERIOD, Repeats};
use crate::{lock, output};

pub struct Errors {
    groups: Vec<Arc<Group>>,
    repeats: Arc<Mutex<Repeats>>,
    runtime: Handle,
}

/// The errors of one `consolidate` rule in its current period.
struct Group {
    rule: Consolidate,
    count: AtomicU64,
}

impl Errors {
    pub fn new(directive: &config::Errors, runtime: &Handle) -> Self {
        let group = |rule: &Consolidate| Arc::new(Group { rule: rule.clone(), count: 0.into() });
        Self {
            groups: directive.consolidate.iter().map(group).collect(),
            repeats: Arc::default(),
            runtime: runtime.clone(),
        }
    }

    #[cold]
    pub fn report(&self, client: IpAddr, answered: &Answered<'_>, cause: &str) {
        let mut level = Level::Error;
        let group = self.groups.iter().find(|group| group.rule.pattern.regex.is_match(cause));
        if let Some(group) = group {
            if group.count.fetch_add(1, Ordering::Relaxed) > 0 {
                return;
            }
            self.runtime.spawn(group.clone().summarise());
            if !group.rule.show_first {
                return;
            }
            level = group.rule.level;
        }
        let text = || {
            let question = answered.query.question;
            let (code, name) = (answered.written.rcode.0, question.name.to_lowercase());
            format!("{code} {name} {}: {cause}", question.qtype)
        };
        if group.is_some() || self.shows(client, text) {
            write(level, format_args!("{}", text()));
        }
    }

    fn shows(&self, client: IpAddr, text: impl FnOnce() -> String) -> bool {
        let mut repeats = lock(&self.repeats);
        if repeats.is_empty() {
            let repeats = self.repeats.clone();
            self.runtime.spawn(async move {
                tokio::time::sleep(PERIOD).await;
                let ended = std::mem::take(&mut *lock(&repeats));
                ended.summaries().for_each(|line| write(Level::Error, format_args!("{line}")));
            });
        }
        repeats.shows(client, text)
    }
}

impl Group {
    async fn summarise(self: Arc<Self>) {
        let Consolidate { period, ref pattern, level, show_first } = self.rule;
        tokio::time::sleep(period).await;
        let count = self.count.swap(0, Ordering::Relaxed);
        if count > 1 || !show_first {
            let (pattern, period) = (&pattern.text, format_duration(period));
            write(level, format_args!("{count} errors like '{pattern}' occurred in last {period}"));
        }
    }
}

fn write(level: Level, message: std::fmt::Arguments<'_>) {
    let level = match level {
        Level::Debug => return,
        Level::Info => "INFO",
        Level::Warning => "WARNING",
        Level::Error => "ERROR",
    };
    output::line(format!("[{level}] plugin/errors: {message}"));
}

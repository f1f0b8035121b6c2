//! The metrics that directives define: events that they count, and gauges.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Mutex;

use portolan_wire::{Class, Type};

use crate::lock;

/// A metric's name, help text and labels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    /// The name, such as `coredns_acl_blocked_requests_total`.
    pub name: &'static str,
    /// One sentence that says what it is.
    pub help: &'static str,
    /// The labels that the directive gives it. A count also gets that of its listener.
    pub labels: Vec<(&'static str, String)>,
}

impl Series {
    pub fn new(name: &'static str, help: &'static str, labels: &[(&'static str, &str)]) -> Self {
        let labels = labels.iter().map(|&(label, value)| (label, value.to_owned())).collect();
        Self { name, help, labels }
    }
}

/// A kind of thing that can happen to a query. A step makes its events when it is built.
#[derive(Clone, Copy, Debug)]
pub struct Event(&'static Series);

impl Event {
    /// Equal series give the same event, so that a count goes on through a reload.
    pub fn new(name: &'static str, help: &'static str, labels: &[(&'static str, &str)]) -> Self {
        static KNOWN: Mutex<BTreeSet<&Series>> = Mutex::new(BTreeSet::new());
        let (series, mut known) = (Series::new(name, help, labels), lock(&KNOWN));
        let series = known.get(&series).copied().unwrap_or_else(|| Box::leak(Box::new(series)));
        known.insert(series);
        Self(series)
    }

    /// What it is counted as.
    pub fn series(self) -> &'static Series {
        self.0
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Event {}

impl Hash for Event {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// An event that happened to one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Occurrence {
    pub event: Event,
    /// The class and type, for an event that is counted by them.
    pub kind: Option<(Class, Type)>,
}

impl From<Event> for Occurrence {
    fn from(event: Event) -> Self {
        Self { event, kind: None }
    }
}

/// A gauge with its current value, such as a directive's number of entries.
pub type Gauge = (Series, f64);

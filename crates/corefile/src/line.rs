//! Reads the words of one directive or option.
//!
//! A reader that meets a bad word reports it and returns a placeholder, so that the rest is still
//! checked. A configuration with a placeholder in it is never returned.

use std::fmt::Display;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use portolan_wire::{NameBuf, Rcode};

use crate::advice;
use crate::problems::Diagnostics;
use crate::syntax::Node;
use crate::values::{self, HttpAddress, Pattern, PatternBudget, Zones};
use crate::word::Word;

/// The most zones in one Corefile. Each zone that a network expands to counts, and so does each
/// that a directive inherits from its block.
const MAX_ZONES: usize = 100_000;

/// The options of a directive, each with its reader.
pub(crate) type Options<T> = [(&'static str, fn(&mut T, &mut Line<'_, '_>))];

/// What all lines share.
pub(crate) struct Context<'r> {
    pub report: &'r mut Diagnostics,
    pub block_zones: Zones,
    /// What the block's `root` says, or empty.
    pub root: PathBuf,
    zones: usize,
    pub patterns: PatternBudget,
}

impl<'r> Context<'r> {
    pub fn new(report: &'r mut Diagnostics) -> Self {
        let (block_zones, root, patterns) = Default::default();
        Self { report, block_zones, root, zones: 0, patterns }
    }

    /// Whether `count` more zones are within the limit.
    pub fn admit_zones(&mut self, count: usize, word: &Word) -> bool {
        let was_within = self.zones <= MAX_ZONES;
        self.zones += count;
        if was_within && self.zones > MAX_ZONES {
            self.report.problem(word, format!("the Corefile names more than {MAX_ZONES} zones"));
        }
        self.zones <= MAX_ZONES
    }
}

pub(crate) struct Line<'a, 'r> {
    pub name: &'a Word,
    pub rest: &'a [Word],
    pub block: &'a [Node],
    pub context: &'a mut Context<'r>,
    /// The word last taken.
    pub last: &'a Word,
    faults_before: usize,
}

impl<'a, 'r> Line<'a, 'r> {
    /// Calls `read`, and reports any words or options that it did not take.
    pub fn read(node: &'a Node, context: &'a mut Context<'r>, read: impl FnOnce(&mut Self)) {
        let (name, faults_before) = (&node.name, context.report.faults);
        let block = node.block.as_deref().unwrap_or_default();
        let mut line =
            Self { name, rest: &node.arguments, block, context, last: name, faults_before };
        read(&mut line);
        line.options(&mut (), &[]);
    }

    /// Whether this line has had no problem yet. After one, checks across its words are skipped.
    pub fn is_sound(&self) -> bool {
        self.context.report.faults == self.faults_before
    }

    /// Reports a problem with the word last taken.
    pub fn refuse(&mut self, message: impl Into<String>) {
        self.context.report.problem(self.last, message);
    }

    /// Reports a problem with the line as a whole, unless it may follow from an earlier one.
    pub fn conflict(&mut self, message: impl Into<String>) {
        if self.is_sound() {
            self.context.report.problem(self.name, message);
        }
    }

    pub fn notice(&mut self, message: impl Into<String>) {
        self.context.report.notice(self.name, message);
    }

    pub fn has_more(&self) -> bool {
        !self.rest.is_empty()
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.rest.first().map(|word| word.text.as_str())
    }

    pub fn word(&mut self, what: &str) -> Option<&'a Word> {
        let Some((word, rest)) = self.rest.split_first() else {
            if self.is_sound() {
                self.refuse(format!("{} must be followed by {what}", self.last));
            }
            return None;
        };
        (self.last, self.rest) = (word, rest);
        Some(word)
    }

    /// Takes the next word if it is `keyword`, in any case.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.peek().is_some_and(|next| next.eq_ignore_ascii_case(keyword))
            && self.word(keyword).is_some()
    }

    /// Reads the next word with `parse`, whose error says why the word is not `what`. The error is
    /// empty if that needs no explanation.
    pub fn value<T>(
        &mut self,
        what: &str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Option<T> {
        let word = self.word(what)?;
        let refusal = |reason: String| match reason.as_str() {
            "" => format!("{word} is not {what}"),
            _ => format!("{word} is not {what}: {reason}"),
        };
        parse(&word.text).map_err(|reason| self.refuse(refusal(reason))).ok()
    }

    /// Calls `read` for each remaining word. It is a problem if there is none.
    pub fn each<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Vec<T> {
        (0..self.rest.len().max(1)).filter_map(|_| read(self)).collect()
    }

    pub fn parsed<T: FromStr>(&mut self, what: &str) -> Option<T> {
        self.value(what, |text| text.parse().map_err(|_| String::new()))
    }

    pub fn text(&mut self, what: &str) -> Option<String> {
        self.value(what, |text| if text.is_empty() { Err(String::new()) } else { Ok(text.into()) })
    }

    /// A relative path begins at the block's `root`.
    pub fn path(&mut self) -> PathBuf {
        let path = self.path_as_written();
        self.context.root.join(path)
    }

    /// For the paths to which CoreDNS does not apply `root`.
    pub fn path_as_written(&mut self) -> PathBuf {
        self.text("a path").unwrap_or_default().into()
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.value(&advice::alternatives(choices.iter().map(|(name, _)| *name)), |text| {
            let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
            chosen.map(|&(_, value)| value).ok_or_else(String::new)
        })
    }

    pub fn number<T: FromStr + PartialOrd + Display + Copy>(
        &mut self,
        range: RangeInclusive<T>,
    ) -> T {
        let what = format!("a whole number from {} to {}", range.start(), range.end());
        let parse = |text: &str| text.parse().ok().filter(|number| range.contains(number));
        self.value(&what, |text| parse(text).ok_or_else(String::new)).unwrap_or(*range.start())
    }

    pub fn duration(&mut self, range: impl RangeBounds<Duration>) -> Duration {
        self.duration_by(values::parse_duration, range)
    }

    /// How often to do something. 0 means never.
    pub fn period(&mut self) -> Option<Duration> {
        Some(self.duration(..)).filter(|period| !period.is_zero())
    }

    pub fn duration_by(
        &mut self,
        parse: fn(&str) -> Result<Duration, String>,
        range: impl RangeBounds<Duration>,
    ) -> Duration {
        let within = |duration| match (range.start_bound(), range.end_bound()) {
            (Bound::Included(least), _) if duration < *least => {
                Err(format!("the least is {least:?}"))
            }
            (_, Bound::Included(most)) if duration > *most => Err(format!("the most is {most:?}")),
            _ => Ok(duration),
        };
        self.value("a valid duration", |text| within(parse(text)?)).unwrap_or_default()
    }

    pub fn domain(&mut self) -> Option<NameBuf> {
        self.value("a domain name", values::parse_name)
    }

    /// The address to listen on, if one is written.
    pub fn http_address(&mut self) -> Option<HttpAddress> {
        self.has_more()
            .then(|| self.value("an address to listen on", values::parse_http_address))?
    }

    pub fn rcode(&mut self) -> Option<Rcode> {
        self.value("a response code", values::parse_rcode)
    }

    pub fn pattern(&mut self) -> Option<Pattern> {
        let mut budget = std::mem::take(&mut self.context.patterns);
        let pattern = self.value("a valid regular expression", |text| budget.compile(text));
        self.context.patterns = budget;
        pattern
    }

    /// One word, which gives several zones if it is a network.
    pub fn zone(&mut self) -> Option<Vec<NameBuf>> {
        let (zones, _) = self.value("a zone", values::parse_zones)?;
        self.context.admit_zones(zones.len(), self.last).then_some(zones)
    }

    pub fn zones(&mut self) -> Zones {
        self.each(Self::zone).into_iter().flatten().collect()
    }

    pub fn zones_or_root(&mut self) -> Zones {
        if self.has_more() { self.zones() } else { Zones::root() }
    }

    pub fn zones_or_block(&mut self) -> Zones {
        if self.has_more() {
            return self.zones();
        }
        let admitted = self.context.admit_zones(self.context.block_zones.0.len(), self.name);
        if admitted { self.context.block_zones.clone() } else { Zones::root() }
    }

    /// Calls `read` for each line in the braces.
    pub fn lines(&mut self, mut read: impl FnMut(&mut Line<'_, 'r>)) {
        self.end_of_arguments();
        for node in std::mem::take(&mut self.block) {
            Line::read(node, self.context, &mut read);
        }
    }

    pub fn options<T>(&mut self, target: &mut T, options: &Options<T>) {
        let parent = self.name;
        self.lines(|line| line.option(parent, target, options));
    }

    /// Reads this line as one of `parent`'s options.
    pub fn option<T>(&mut self, parent: &Word, target: &mut T, options: &Options<T>) {
        match options.iter().find(|(name, _)| *name == self.name.text) {
            Some((_, read)) => read(target, self),
            None => {
                let known: Vec<_> = options.iter().map(|(name, _)| *name).collect();
                self.abandon(advice::unknown(&parent.text, self.name, &known));
            }
        }
    }

    /// Reports the word last taken, and skips what follows since it cannot be understood.
    pub fn abandon(&mut self, message: impl Into<String>) {
        self.refuse(message);
        (self.rest, self.block) = (&[], &[]);
    }

    fn end_of_arguments(&mut self) {
        if let Some(extra) = std::mem::take(&mut self.rest).first()
            && self.is_sound()
        {
            let message =
                format!("unexpected {extra}: {} takes nothing more on its line", self.name);
            self.context.report.problem(extra, message);
        }
    }
}

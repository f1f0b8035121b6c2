//! The questions that both servers get.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use portolan_wire::{Name, NameBuf, Type};

/// The limit on questions other than the cluster's, which are made as they are needed.
const MAX_QUESTIONS: usize = 500_000;

pub const ADDRESS_TYPES: [Type; 2] = [Type::A, Type::AAAA];

#[derive(Clone)]
pub struct Question {
    pub name: NameBuf,
    pub qtype: Type,
    pub origin: AnswerOrigin,
}

/// Where an answer comes from, which decides how strictly it is compared. Later variants are stricter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AnswerOrigin {
    /// An upstream may give other addresses each time.
    Upstream,
    /// The name is an ExternalName, whose target may be an upstream's.
    Alias,
    /// The name is made up, and the SOA in its denial shows which upstream was asked.
    Denial,
    /// The cluster or the Corefile fixes the records.
    Local,
}

/// The set of questions. A name takes far less room as text than as a `NameBuf`.
#[derive(Default)]
pub struct Questions(BTreeMap<(String, Type), AnswerOrigin>);

impl Questions {
    pub fn add(&mut self, name: Name<'_>, types: &[Type], origin: AnswerOrigin) -> Result<()> {
        for &qtype in types {
            let known = self.0.entry((name.to_lowercase().to_string(), qtype)).or_insert(origin);
            *known = origin.max(*known);
        }
        ensure!(
            self.0.len() <= MAX_QUESTIONS,
            "the lists and the Corefile give more than {MAX_QUESTIONS} different questions; \
             compare them in parts"
        );
        Ok(())
    }

    pub fn remove(&mut self, question: &Question) {
        self.0.remove(&(question.name.to_string(), question.qtype));
    }

    pub fn iter(&self) -> impl Iterator<Item = Question> {
        self.0.iter().filter_map(|((name, qtype), &origin)| {
            Some(Question { name: name.parse().ok()?, qtype: *qtype, origin })
        })
    }
}

/// The name made of `labels`, written with dots, and then `zone`.
pub fn below(labels: &str, zone: Name<'_>) -> Option<NameBuf> {
    NameBuf::join(labels.split('.').map(str::as_bytes), zone).ok()
}

//! Logs the failures of one watch. Each kind is logged once, however long it lasts.

use portolan_records::Change;
use tracing::{error, info, warn};

use super::failure::{Failure, UNCONFIRMED};
use crate::protobuf::Item;
use crate::resource::Resource;

/// How many undecodable objects are named in the log between two lists.
const MOST_NAMED: u32 = 10;

/// How many sorts of failure are logged in one outage.
const MOST_SORTS: usize = 16;

#[derive(Default)]
pub(super) struct FailureLog {
    last: String,
    logged: Vec<String>,
    named: u32,
}

impl FailureLog {
    pub fn failed(&mut self, resource: &Resource, failure: &Failure) {
        let sort = failure.sort();
        let repeated = std::mem::replace(&mut self.last, sort.clone()) == sort;
        // Versions expire in the normal course of things, and a starting API server denies everything
        // until it has read its roles. Neither needs an operator unless it happens again.
        // A definition that was removed is reported as such, by the next attempt.
        let may_pass = matches!(failure.code(), Some(403 | 404 | 410)) && !repeated;
        if may_pass || self.logged.contains(&sort) || self.logged.len() == MOST_SORTS {
            return;
        }
        self.logged.push(sort);
        match failure.code() {
            Some(401 | 403) => {
                error!("cannot follow {}: {}", resource.name(), failure.with_cure(resource))
            }
            _ if matches!(failure, Failure::Undefined(_)) && resource.is_often_undefined() => {
                info!("not following {}: {failure}", resource.name())
            }
            _ => warn!("cannot follow {}, and will keep trying: {failure}", resource.name()),
        }
    }

    pub fn recovered(&mut self, resource: &Resource) {
        if !self.logged.is_empty() {
            info!("following {} again", resource.name());
        }
        self.last.clear();
        self.logged.clear();
    }

    /// An open watch counts as a recovery, except from a failed probe: that takes evidence of progress.
    pub fn watch_is_open(&mut self, resource: &Resource) {
        if self.last != UNCONFIRMED {
            self.recovered(resource);
        }
    }

    pub fn is_failing(&self) -> bool {
        !self.last.is_empty()
    }

    pub fn list_began(&mut self) {
        self.named = 0;
    }

    pub fn undecodable(&mut self, resource: &Resource, item: &Item) {
        if self.named < MOST_NAMED {
            self.named += 1;
            undecodable(resource, item);
        }
    }
}

pub(super) fn undecodable(resource: &Resource, item: &Item) {
    let Some(problem) = &item.problem else { return };
    let name = match &item.change {
        Some(Change::Delete(_, key)) => {
            format!("{:?}", format!("{}/{}", key.namespace, key.name).trim_start_matches('/'))
        }
        _ => "an object".to_owned(),
    };
    warn!("left {name} out of {}, as it does not decode: {problem}", resource.name());
}

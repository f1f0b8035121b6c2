//! Logs the troubles of one watch: each once, however long it lasts.

use std::mem::{Discriminant, discriminant};

use portolan_records::Change;
use tracing::{error, info, warn};

use super::failure::Failure;
use crate::protobuf::Item;
use crate::resource::Resource;

/// How many objects that do not decode are named, from one list to the next.
const MOST_NAMED: u32 = 10;

type Sort = (Discriminant<Failure>, Option<u16>);

#[derive(Default)]
pub(super) struct Report {
    last: Option<Sort>,
    logged: Vec<Sort>,
    named: u32,
}

impl Report {
    pub fn failed(&mut self, resource: &Resource, failure: &Failure) {
        let sort = (discriminant(failure), failure.code());
        let repeated = self.last.replace(sort) == Some(sort);
        // Versions expire in the normal course of things, and a starting API server denies everything
        // until it has read its roles. Neither needs an operator unless it happens again.
        if self.logged.contains(&sort) || (matches!(failure.code(), Some(403 | 410)) && !repeated) {
            return;
        }
        self.logged.push(sort);
        match failure.code() {
            Some(401 | 403) => {
                error!("cannot follow {}: {}", resource.name(), failure.with_cure(resource))
            }
            _ => warn!("cannot follow {}, and will keep trying: {failure}", resource.name()),
        }
    }

    pub fn recovered(&mut self, resource: &Resource) {
        if !self.logged.is_empty() {
            info!("following {} again", resource.name());
        }
        self.last = None;
        self.logged.clear();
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

//! `uses -o json`.

use std::collections::BTreeMap;

use anyhow::Result;
use portolan_admin::uses::{Lookups, Loss, Server, Use, UsesReport};
use serde::Serialize;

use crate::present;

#[derive(Serialize)]
struct Document<'a, T> {
    complete_since: Option<u64>,
    notes: &'a [String],
    servers: &'a [Server],
    unread: &'a [String],
    losses: &'a [Loss],
    #[serde(flatten)]
    rows: BTreeMap<&'a str, T>,
}

#[derive(Serialize)]
pub struct Row<'a> {
    #[serde(flatten)]
    used: &'a Use,
    lookups: Lookups,
    failed: u64,
    failing_since: Option<u64>,
}

pub fn rows(report: &UsesReport) -> Vec<Row<'_>> {
    let rows = report.uses.iter().map(|used| {
        let lookups = used.lookups();
        Row { used, lookups, failed: lookups.failed(), failing_since: used.failing_since() }
    });
    rows.collect()
}

/// Prints `rows` under `key`, after what says how complete they are.
pub fn print(report: &UsesReport, notes: &[String], key: &str, rows: impl Serialize) -> Result<()> {
    let UsesReport { servers, unread, losses, .. } = report;
    let (complete_since, rows) = (report.complete_since(), BTreeMap::from([(key, rows)]));
    present::print_json(&Document { complete_since, notes, servers, unread, losses, rows })
}

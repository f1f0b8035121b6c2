//! `uses --unused`: the Services that no one resolved.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use portolan_admin::uses::{Service, UsesReport};
use serde::Serialize;

use super::{reasons, table};
use crate::source::Source;

const GENERAL_REASONS: &str = "A Service can be in use with no lookup: by its address, through \
    the *_SERVICE_HOST variables, over an older connection, through a mesh or a controller that \
    reads its endpoints, or by a job that has not run in this time.";

#[derive(Serialize)]
pub struct Unused {
    #[serde(flatten)]
    service: Service,
    /// What the cluster's objects show of other ways to reach it.
    reasons: Vec<String>,
}

/// Adds to `notes` what could not be checked.
pub async fn find(
    source: &Source,
    report: &UsesReport,
    namespace: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Vec<Unused>> {
    let resolved = report.services.iter().filter(|known| known.last.is_some());
    let resolved: BTreeSet<_> = resolved.map(|known| &known.service).collect();
    let all = match source.client() {
        Some(client) => reasons::of_all(client, report, notes).await?,
        None => {
            ensure!(
                !source.is_log(),
                "logs do not list the Services: add --kubeconfig or --context"
            );
            notes.push(
                "With --cluster or --kubeconfig, it finds uses through ExternalNames, and what \
                 refers to each Service."
                    .into(),
            );
            let existing = report.services.iter().filter(|known| known.exists);
            existing.map(|known| (known.service.clone(), BTreeSet::new())).collect()
        }
    };
    notes.push(GENERAL_REASONS.into());
    let unused = all.into_iter().filter(|(service, _)| {
        !resolved.contains(service) && namespace.is_none_or(|only| service.namespace == only)
    });
    Ok(unused.map(|(service, all)| Unused { service, reasons: Vec::from_iter(all) }).collect())
}

pub fn write(out: &mut dyn Write, found: &[Unused], notes: &[String]) -> io::Result<()> {
    if found.is_empty() {
        writeln!(out, "There is no Service that no one resolved.")?;
    }
    let rows = found.iter().map(|one| [one.service.to_string(), one.reasons.join("; ")]);
    for line in table::align(["SERVICE", "MAY STILL BE IN USE"], rows.collect()) {
        writeln!(out, "{line}")?;
    }
    table::write_notes(out, notes)
}

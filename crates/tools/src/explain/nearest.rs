//! Finds the name that was probably meant.

use portolan_records::Key;

use super::catalog::Catalog;
use super::finding::{Cause, Finding};

/// How many typing mistakes a suggestion may correct: one for every three letters, up to three.
fn slips_allowed(word: &str) -> usize {
    (word.len() / 3).clamp(1, 3)
}

fn slips(a: &str, b: &str, most: usize) -> Option<usize> {
    let close_in_length = a.len().abs_diff(b.len()) <= most;
    close_in_length.then(|| strsim::osa_distance(a, b)).filter(|slips| (1..=most).contains(slips))
}

pub fn word(written: &str, known: impl IntoIterator<Item = String>) -> Option<String> {
    let scored = |word: String| Some((slips(written, &word, slips_allowed(&word))?, word));
    known.into_iter().filter_map(scored).min().map(|(_, word)| word)
}

pub fn service_name(key: &Key, zone: &str) -> String {
    format!("{}.{}.svc.{zone}", key.name, key.namespace).trim_end_matches('.').to_owned()
}

/// `labels` is a whole name. A host or a port ahead of the Service is kept as it was written.
pub fn service(catalog: &Catalog<'_>, labels: &[String], zone: &str) -> Option<Finding> {
    let splits = (0..labels.len().min(3)).map(|at| (&labels[..at], labels[at..].join(".")));
    let splits: Vec<_> = splits.collect();
    let candidates = catalog.all.services.keys().flat_map(|key| {
        let meant = service_name(key, zone);
        let without_svc = format!("{}.{}.{zone}", key.name, key.namespace);
        splits.iter().filter_map(move |(ahead, written)| {
            let slips = slips(written, &meant, slips_allowed(&key.name));
            let slips = slips.or((*written == without_svc).then_some(1))?;
            Some((
                slips,
                ahead.iter().map(|label| format!("{label}.")).collect::<String>() + &meant,
                key,
            ))
        })
    });
    let (_, meant, key) = candidates.min()?;
    let reason = format!("No Service has this name. The nearest is {meant}.");
    Some(Cause::Typo.because(reason).cure(format!("If that is the one, use {meant}.")).about([key]))
}

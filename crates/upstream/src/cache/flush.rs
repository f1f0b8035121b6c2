//! Removes entries at an operator's request.

use std::sync::PoisonError;
use std::time::Instant;

use portolan_wire::Name;

use super::Cache;

impl Cache {
    /// Removes each entry whose name, or any name that its aliases lead to, `is_flushed`. Failures
    /// and expired answers go too. Returns how many entries went.
    ///
    /// The lookups that are in flight still answer their clients, but none of them is cached.
    pub fn flush(&self, is_flushed: impl Fn(Name<'_>) -> bool) -> usize {
        *self.flushed.write().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        let tables = self.tables.iter();
        tables.map(|table| table.remove_all(|entry| entry.packed.names().any(&is_flushed))).sum()
    }

    /// Visits the name of each entry that [`Self::flush`] would remove. If it is an answer,
    /// `visit` is also told whether a try to fetch it again has failed.
    pub fn preview_flush(
        &self,
        is_flushed: impl Fn(Name<'_>) -> bool,
        mut visit: impl FnMut(Name<'_>, Option<bool>),
    ) {
        for table in &self.tables {
            table.for_each(|entry| {
                if entry.packed.names().any(&is_flushed) {
                    let is_answer = entry.fault.is_none() && entry.ttl > 0;
                    visit(entry.packed.name(), is_answer.then(|| entry.has_ever_failed()));
                }
            });
        }
    }
}

//! Shares a full record fairly: whoever takes most is cut first, down to a level that all may keep.
//!
//! Addresses can be forged, and bare pods and Jobs are made in any number. So all addresses have one
//! share between them, and so have the bare pods and Jobs of each namespace.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use portolan_admin::uses::Workload;

use crate::shelf::Shelf;

/// A workload that would be left with less than this is of no use, and is given up whole.
const MIN_SHARE: usize = 2048;

/// A workload's key is `NAMESPACE/KIND/NAME`.
pub fn split_key(key: &str) -> [&str; 3] {
    let mut parts = key.splitn(3, '/');
    [(); 3].map(|()| parts.next().unwrap_or_default())
}

pub enum Cut {
    /// It keeps this many bytes.
    To(usize),
    /// Its counts go to its namespace's others, or else to those of all clients.
    Whole { keeps_namespace: bool },
}

/// The cuts that bring `shelves` down to `target` bytes.
pub fn cuts<'a>(
    shelves: impl Iterator<Item = (&'a Arc<str>, &'a Shelf)>,
    target: usize,
) -> Vec<(Arc<str>, Cut)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, shelf) in shelves {
        let [namespace, kind, _] = split_key(key);
        let is_pooled = matches!(kind, Workload::ADDRESS | "Pod" | "Job");
        groups.entry(if is_pooled { namespace } else { key }).or_default().push((key, shelf));
    }
    let size = |group: &[(_, &Shelf)]| group.iter().map(|(_, shelf)| shelf.bytes()).sum::<usize>();
    let allowance = level(groups.values().map(|group| size(group)).collect(), target);
    let mut cuts = Vec::new();
    for mut group in groups.into_values().filter(|group| size(group) > allowance) {
        if group.len() > 1 {
            group.sort_by_cached_key(|(_, shelf)| Reverse(shelf.worth()));
        }
        let mut needed = 0;
        let fitting = group.iter().take_while(|(_, shelf)| {
            needed += shelf.bytes().min(MIN_SHARE);
            needed <= allowance
        });
        let (kept, lost) = group.split_at(fitting.count());
        let keeps_namespace = allowance >= MIN_SHARE;
        cuts.extend(lost.iter().map(|&(key, _)| (key.clone(), Cut::Whole { keeps_namespace })));
        let share = level(kept.iter().map(|(_, shelf)| shelf.bytes()).collect(), allowance);
        let over = kept.iter().filter(|(_, shelf)| shelf.bytes() > share);
        cuts.extend(over.map(|&(key, _)| (key.clone(), Cut::To(share))));
    }
    cuts
}

/// The highest cap at which `sizes` add up to at most `total`.
fn level(mut sizes: Vec<usize>, mut total: usize) -> usize {
    sizes.sort_unstable();
    for (at, &size) in sizes.iter().enumerate() {
        let even = total / (sizes.len() - at);
        if size > even {
            return even;
        }
        total -= size;
    }
    usize::MAX
}

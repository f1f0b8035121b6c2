//! Shares a full record fairly: whoever takes most is cut first, down to a level that all may keep.
//!
//! Large workloads are cut first. But a tenant can make small ones in any number, so after that
//! the namespaces are levelled, and the workloads within each. Addresses can be forged, so all of
//! them together count as one workload, and as one namespace.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::shelf::{Shelf, Worth};

/// A workload that would be left with less than this is of no use, and is given up whole.
const MIN_SHARE: usize = 2048;

/// A workload is large if it takes more than one in so many of the bytes.
const LARGE: usize = 8;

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
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    shelves.for_each(|entry| by_namespace.entry(split_key(entry.0)[0]).or_default().push(entry));
    let sizes = |(namespace, members): (&&str, &Vec<(_, &Shelf)>)| {
        let each = members.iter().map(|(_, shelf)| shelf.bytes());
        if namespace.is_empty() { vec![each.sum()] } else { each.collect() }
    };
    let cap = level(by_namespace.iter().flat_map(sizes).collect(), target).max(target / LARGE);
    let capped = |entry| sizes(entry).into_iter().map(|size: usize| size.min(cap)).sum();
    let mut namespaces = Vec::from_iter(by_namespace.iter().map(|entry| (capped(entry), entry.1)));
    let best = |members: &&Vec<(_, &Shelf)>| members.iter().map(|it| it.1.worth()).max();
    let (lost, allowance) = fit(&mut namespaces, target, |it| best(it).unwrap_or_default());

    let whole = |key: &Arc<str>, keeps_namespace| (key.clone(), Cut::Whole { keeps_namespace });
    let mut cuts = Vec::from_iter(lost.iter().flat_map(|it| it.1).map(|it| whole(it.0, false)));
    for (size, members) in namespaces {
        let mut members = Vec::from_iter(members.iter().map(|it| (it.1.bytes().min(cap), it)));
        let (lost, share) = fit(&mut members, size.min(allowance), |it| it.1.worth());
        cuts.extend(lost.iter().map(|(_, (key, _))| whole(key, true)));
        let share = share.min(cap);
        let over = members.iter().filter(|(_, (_, shelf))| shelf.bytes() > share);
        cuts.extend(over.map(|(_, (key, _))| (Arc::clone(key), Cut::To(share))));
    }
    cuts
}

/// Fits `items`, each with its size, into `total`. It takes out the least worthy, as few as leave
/// the rest a useful share, and returns them with the cap for that rest.
fn fit<T>(
    items: &mut Vec<(usize, T)>,
    total: usize,
    worth: impl Fn(&T) -> Worth,
) -> (Vec<(usize, T)>, usize) {
    let least = |(size, _): &(usize, T)| (*size).min(MIN_SHARE);
    let mut lost = Vec::new();
    if items.iter().map(least).sum::<usize>() > total {
        items.sort_by_cached_key(|(_, item)| Reverse(worth(item)));
        let mut needed = 0;
        let fitting = items.iter().take_while(|item| {
            needed += least(item);
            needed <= total
        });
        lost = items.split_off(fitting.count());
    }
    (lost, level(items.iter().map(|(size, _)| *size).collect(), total))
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

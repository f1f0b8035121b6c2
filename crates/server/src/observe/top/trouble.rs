//! What is wrong with a server now, for the head of `top`.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::time::Duration;

use portolan_admin::top::Trouble;
use portolan_cluster::{Cluster, Progress, Watch};
use portolan_engine::{HeldBack, held_back};

/// A healthy watch in a quiet cluster can be this old. The chart's alert uses the same age.
const STALE_AFTER: Duration = Duration::from_secs(300);

/// How many of the clients that are held back are named.
const MAX_HELD_BACK: usize = 5;

/// How many of the clients that flood are named.
const MAX_FLOODS: usize = 8;

/// The trouble with the clusters, their watches and the clients, worst first.
pub fn find(clusters: &[&Cluster]) -> Vec<Trouble> {
    let mut found = Vec::new();
    for cluster in clusters {
        found.extend(match cluster.progress() {
            Progress::Waiting => {
                Some(Trouble::new("unsynced", "The cluster has not been read yet"))
            }
            Progress::Restored => {
                Some(Trouble::new("snapshot", "A snapshot is being served, and may be out of date"))
            }
            Progress::Synced => None,
        });
        found.extend(cluster.stats().watches.iter().filter_map(of_watch));
    }
    found.extend(held_back().into_iter().take(MAX_HELD_BACK).map(of_client));
    found
}

/// Names the clients that flood this server, given how many queries each has lost.
pub fn floods(floods: impl IntoIterator<Item = (IpAddr, u64)>) -> impl Iterator<Item = Trouble> {
    let mut floods = Vec::from_iter(floods);
    floods.sort_by_key(|&(_, drops)| Reverse(drops));
    floods.into_iter().take(MAX_FLOODS).map(|(client, drops)| {
        let text = format!("is flooding: {drops} of its UDP queries were dropped unread");
        Trouble { client: Some(client.to_string()), ..Trouble::new("flood", text) }
    })
}

/// The trouble of stale answers, given their count in the last minute.
pub fn of_stale_answers(count: u64) -> Option<Trouble> {
    let text = format!("Expired answers are being served: {count} in the last minute");
    (count > 0).then(|| Trouble::new("stale", text))
}

fn of_client(HeldBack { client, queries, limit }: HeldBack) -> Trouble {
    let text = format!("is being held back: {queries} turned away by the limit `{limit}`");
    Trouble { client: Some(client.to_string()), ..Trouble::new("held-back", text) }
}

fn of_watch(watch: &Watch) -> Option<Trouble> {
    let Watch { resource, age, .. } = watch;
    if watch.denied {
        let text = format!("The API server denies the watch of {resource}; the log has the cure");
        return Some(Trouble::new("watch-denied", text));
    }
    let text = format!("The watch of {resource} was last current {} s ago", age.as_secs());
    (*age > STALE_AFTER).then(|| Trouble::new("watch-stale", text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_is_trouble_once_it_is_denied_or_older_than_a_healthy_one() {
        let kind = |seconds, denied| {
            let age = Duration::from_secs(seconds);
            let watch =
                Watch { resource: "services", age, lists: 1, failures: 0, undecodable: 0, denied };
            of_watch(&watch).map(|trouble| trouble.kind)
        };
        assert_eq!(kind(300, false), None);
        assert_eq!(kind(301, false).unwrap(), "watch-stale");
        assert_eq!(kind(0, true).unwrap(), "watch-denied");
    }
}

//! The summary as text, for both the plain output and the live view.

use portolan_admin::top::Origins;

use super::summary::{Latency, Named, Summary};
use crate::present::time;

pub const CODES: [&str; 4] = ["NOERROR", "NXDOMAIN", "SERVFAIL", "other"];

/// A server may report a cell of any length, and `format!` panics at a width past 65,535.
const WIDEST_COLUMN: usize = 80;

pub struct Table {
    pub title: &'static str,
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// The header, then the rows. The last column is a name, so that cutting it loses least.
    pub fn lines(&self) -> Vec<String> {
        let header = self.header.iter().map(|title| title.to_string()).collect();
        let rows: Vec<&Vec<_>> = [&header].into_iter().chain(&self.rows).collect();
        let width = |column: usize| {
            rows.iter().map(|row| row[column].len().min(WIDEST_COLUMN)).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.header.len() - 1).map(width).chain([0]).collect();
        let line = |row: &&Vec<String>| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}"));
            cells.collect::<Vec<_>>().join("  ")
        };
        rows.iter().map(line).collect()
    }
}

/// One line for each trouble, with the replicas that have it if there are several.
pub fn trouble(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::<(String, Vec<&str>)>::new();
    for server in &summary.servers {
        for one in &server.trouble {
            let text = match &one.client {
                Some(address) => format!("{} {}", client_name(address, &one.pod), one.text),
                None => one.text.clone(),
            };
            match lines.iter_mut().find(|(known, _)| *known == text) {
                Some((_, hosts)) => hosts.push(&server.host),
                None => lines.push((text, vec![&server.host])),
            }
        }
    }
    let line = |(text, hosts): (String, Vec<&str>)| match hosts[..] {
        _ if summary.servers.len() == 1 => text,
        [host] => format!("{text} (on {host})"),
        _ => format!("{text} (on {} replicas)", hosts.len()),
    };
    lines.into_iter().map(line).collect()
}

fn client_name(address: &str, pod: &Option<String>) -> String {
    pod.as_ref().map_or(address.to_owned(), |pod| format!("{pod} ({address})"))
}

pub fn title(summary: &Summary) -> String {
    match &summary.filter {
        Some(filter) => format!("Rankings for {filter} only. {}", servers(summary)),
        None => servers(summary),
    }
}

fn servers(summary: &Summary) -> String {
    match &summary.servers[..] {
        [one] => format!(
            "Portolan {} on {}, pid {}, serving {}",
            one.version,
            one.host,
            one.pid,
            one.listening.join(" ")
        ),
        many => {
            let hosts: Vec<_> = many.iter().take(4).map(|server| &*server.host).collect();
            let more = if many.len() > hosts.len() { " ..." } else { "" };
            format!("Portolan, {} replicas: {}{more}", many.len(), hosts.join(" "))
        }
    }
}

pub fn totals(summary: &Summary) -> Vec<(&'static str, String)> {
    let Summary { queries, queries_per_second: rate, window_seconds: window, .. } = *summary;
    let codes = CODES.iter().zip(summary.replies.counts());
    let mut codes = Vec::from_iter(codes.map(|(code, n)| format!("{code} {}", share(n, queries))));
    if summary.replies.stale > 0 {
        codes.push(format!("of all these stale {}", share(summary.replies.stale, queries)));
    }
    let Latency { p50, p90, p99 } = summary.latency_seconds;
    let [p50, p90, p99] = [p50, p90, p99].map(time);
    let rate = if rate < 10.0 { format!("{rate:.2}") } else { amount(rate as u64) };
    let sampled = if summary.sampled { " (tables are estimates)" } else { "" };
    let mut totals = vec![
        ("Queries", format!("{} in the last {window:.0} s, {rate}/s{sampled}", amount(queries))),
        ("Latency", format!("p50 {p50}, p90 {p90}, p99 {p99}")),
        ("Replies", codes.join(", ")),
        ("Wasted", format!("{} of queries, on search paths", share(summary.wasted, queries))),
    ];
    if summary.servers.iter().any(|server| server.origins.is_some()) {
        let Origins { own_node, other_node } =
            summary.servers.iter().filter_map(|it| it.origins).sum();
        let local = share(own_node, own_node + other_node);
        totals.push(("Local", format!("{local} of queries to node servers, from their own node")));
    }
    totals
}

/// Four rankings, the upstreams, and the slowest names.
pub fn tables(summary: &Summary) -> [Table; 6] {
    let counted = |queries| [amount(queries), share(queries, summary.queries)];
    let client = |client: &super::summary::Client| {
        let name = client_name(&client.address, &client.pod);
        let parts = [client.failed, client.wasted].map(|part| share(part, client.queries));
        [&counted(client.queries)[..], &parts, &[name]].concat()
    };
    let named = |title, detail: &[&'static str], rows: &[Named]| Table {
        title,
        header: [&["QUERIES", "SHARE"], detail, &["NAME"]].concat(),
        rows: (rows.iter())
            .map(|row| {
                let rest = row.qtype.iter().chain(&row.rcode).chain([&row.name]);
                counted(row.queries).into_iter().chain(rest.cloned()).collect()
            })
            .collect(),
    };
    [
        Table {
            title: "Busiest clients",
            header: vec!["QUERIES", "SHARE", "FAILED", "WASTED", "CLIENT"],
            rows: summary.clients.iter().map(client).collect(),
        },
        named("Busiest names", &["TYPE"], &summary.names),
        named("Most failed names", &["CODE"], &summary.failures),
        named("Wasted on search paths", &[], &summary.searches),
        upstreams(summary),
        Table {
            title: "Slowest names",
            header: vec!["LONGEST", "TYPE", "NAME"],
            rows: (summary.slowest.iter())
                .map(|row| vec![time(Some(row.seconds)), row.qtype.clone(), row.name.clone()])
                .collect(),
        },
    ]
}

fn upstreams(summary: &Summary) -> Table {
    let rows = summary.upstreams.iter().map(|one| {
        let state = match one.servers_down {
            down if (1..one.servers).contains(&down) => {
                format!("{} for {down}/{}", one.state, one.servers)
            }
            _ => one.state.to_owned(),
        };
        let (replies, mean) = (amount(one.replies), time(one.mean_latency_seconds));
        vec![state, replies, mean, amount(one.failed_checks), one.address.clone()]
    });
    let header = vec!["STATE", "REPLIES", "MEAN", "FAILED CHECKS", "ADDRESS"];
    Table { title: "Upstreams, since start", header, rows: rows.collect() }
}

pub fn amount(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Formats a percentage. A share that is small but not zero is never rounded down to 0%.
fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        0.0 => "0%".to_owned(),
        ..0.1 => "<0.1%".to_owned(),
        percent @ ..9.95 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_cell_does_not_widen_its_column() {
        let rows = vec![vec!["x".repeat(70_000), "name".into()]];
        let lines = Table { title: "", header: vec!["TYPE", "NAME"], rows }.lines();
        assert_eq!(lines[0].len(), WIDEST_COLUMN + "  NAME".len());
    }
}

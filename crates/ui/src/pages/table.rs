//! Each workload and name of a view, with its pods and addresses.

use maud::{Markup, html};
use portolan_admin::uses::Use;

use super::troubles::story;
use crate::health::Health;
use crate::view::{Subject, View, explain_link};
use crate::words::{ago, amount, at, duration};

const ROWS: usize = 100;

/// How many pods or addresses a cell shows before it must be opened.
const AT_SIGHT: usize = 2;

pub fn panel(uses: &[&Use], view: &View) -> Markup {
    let skip = view.skip.min(uses.len().saturating_sub(1));
    let end = uses.len().min(skip + ROWS);
    let page = |skip, text| {
        html! {
            " " a.link href={ (View { skip, ..view.clone() }.link()) "#uses" } { (text) }
        }
    };
    html! {
        section.panel #uses {
            h2 { "Lookups by workload and name" }
            .scroll { table {
                thead { tr {
                    th { "Workload" } th { "Name" } th.number { "Lookups" } th.number { "Failed" }
                    th.number { "Mean wait" } th { "Last asked" } th { "Pods that asked" }
                    th { "Addresses given" }
                } }
                tbody { @for used in &uses[skip..end] { (row(used, view)) } }
            } }
            @if uses.len() > ROWS {
                p.faint {
                    (skip + 1) " to " (end) " of " (uses.len()) "."
                    @if skip > 0 { (page(skip.saturating_sub(ROWS), "Previous")) }
                    @if end < uses.len() { (page(end, "Next")) }
                }
            }
        }
    }
}

fn row(used: &Use, view: &View) -> Markup {
    let (lookups, health, wait) = (used.lookups(), Health::of(used), used.wait);
    let link = |subject: Subject, text: &str| html! { a href=(view.link_to(&subject)) { (text) } };
    let is_sought = |address| view.subject == Subject::Address(address);
    let during = |first, last| html! { span.faint { " " (at(first)) " to " (ago(last)) } };
    let pods = used.pods.iter().map(|pod| {
        let name = link(Subject::Address(pod.address), &pod.name);
        (is_sought(pod.address), html! { (name) (during(pod.first, pod.last)) })
    });
    let addresses = used.addresses.iter().map(|given| {
        let address = link(Subject::Address(given.address), &given.address.to_string());
        let is_sought = is_sought(given.address);
        (is_sought, html! { (address) @if is_sought { (during(given.first, given.last)) } })
    });
    let workload = Subject::Workload(used.workload.clone());
    html! {
        tr {
            td { (link(workload.clone(), &workload.full_name())) small { (workload.kind()) } }
            td {
                (link(Subject::used_in(used), &used.name)) " " (health.badge())
                small {
                    (story(used))
                    @if let Some(link) = explain_link(used).filter(|_| health.is_trouble()) {
                        a.link href=(link) { "Explain" }
                    }
                }
            }
            td.number { (amount(lookups.total)) }
            td.number { @if lookups.failed() > 0 { (amount(lookups.failed())) } }
            td.number { @if wait.queries > 0 {
                (duration(wait.micros as f64 / wait.queries as f64 / 1e6))
                small { "at most " (duration(wait.longest_micros as f64 / 1e6)) }
            } }
            td { (ago(used.last)) small { "first " (at(used.first)) } }
            td { (list(pods.collect())) }
            td { (list(addresses.collect())) }
        }
    }
}

/// Each item says whether it is what the reader searched for, which then comes first.
fn list(mut items: Vec<(bool, Markup)>) -> Markup {
    items.sort_by_key(|(is_sought, _)| !is_sought);
    let shown = if items.len() > AT_SIGHT + 1 { AT_SIGHT } else { items.len() };
    let lines = |items: &[(bool, Markup)]| {
        html! {
            @for (is_sought, item) in items { div { @if *is_sought { strong { (item) } } @else { (item) } } }
        }
    };
    html! {
        (lines(&items[..shown]))
        @if shown < items.len() {
            details { summary.faint { (items.len() - shown) " more" } (lines(&items[shown..])) }
        }
    }
}

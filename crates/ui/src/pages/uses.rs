//! The page of the cluster, or of one namespace, workload, Service, name or address.

use std::collections::BTreeSet;

use anyhow::Result;
use maud::{Markup, html};
use portolan_admin::uses::{Lookups, Question, Use};

use super::frame::{Page, heading};
use super::{coverage, servers, table, troubles};
use crate::gather::{Gathered, gather};
use crate::health::{Health, urgency};
use crate::map::Map;
use crate::source::Source;
use crate::view::{SPANS, Subject, View, link};
use crate::words::{ago, amount, at, counted};

pub async fn page(source: &dyn Source, view: View) -> Result<Page> {
    let trouble = async {
        if view.subject == Subject::Cluster {
            servers::notice(source).await
        } else {
            html! {}
        }
    };
    let (gathered, trouble, is_missing) =
        tokio::join!(gather(source, &view), trouble, is_missing_service(source, &view.subject));
    let Gathered { report, timeline, is_whole, incoming } = gathered?;
    let all = report.uses.iter().chain(&incoming);
    let mut uses: Vec<_> = all.filter(|it| !view.trouble || Health::of(it).is_trouble()).collect();
    uses.sort_by_cached_key(|used| urgency(used));
    let map = Map::new(&uses, &view);
    let title = match view.subject {
        Subject::Cluster => view.subject.name(),
        Subject::Namespace(ref name) if name.is_empty() => view.subject.name(),
        _ => format!("{} {}", view.subject.kind(), view.subject.full_name()),
    };
    let about = html! {
        (summary(&report.uses, &view.subject)) " " (from_elsewhere(&incoming))
        (coverage::summary(&report))
    };
    let body = html! {
        (heading(&title, about, controls(&view)))
        (coverage::notices(source, &report))
        (trouble)
        @if is_missing { p.notice.failing { "No such Service exists in the cluster." } }
        @if matches!(view.subject, Subject::Address(_)) && !uses.is_empty() {
            p.notice.outside {
                "The figures are for each whole workload and name, with all their addresses. \
                 The table says in bold when this address was seen."
            }
        }
        @if uses.is_empty() {
            .panel.empty { (nothing(&view, is_missing)) }
        } @else {
            .split {
                section.panel.map-panel { (map.draw()) }
                .stack {
                    (troubles::panel(&uses, &view, if is_whole { 3 } else { 6 }))
                    section.panel {
                        @if !incoming.is_empty() { p.faint { "Of this namespace's own workloads" } }
                        @if is_whole {
                            (timeline.draw())
                        } @else {
                            (timeline.draw_failures())
                            p.faint { "Open a namespace or a name for its lookups and waits." }
                        }
                    }
                }
            }
            (map.indexes())
            (table::panel(&uses, &view))
        }
    };
    Ok(Page { title, body })
}

/// Logs, and servers with no cluster, know no Services and so cannot tell.
async fn is_missing_service(source: &dyn Source, subject: &Subject) -> bool {
    let Subject::Service(service) = subject else { return false };
    let report = source.uses(&Question { services: true, ..Question::default() }).await;
    let known = report.map(|report| report.services).unwrap_or_default();
    let existing = || known.iter().filter(|known| known.exists);
    existing().next().is_some() && existing().all(|known| known.service != *service)
}

/// A namespace's map has the lookups of its Services from elsewhere, and its charts do not.
fn from_elsewhere(incoming: &[Use]) -> Markup {
    let mut lookups = Lookups::default();
    incoming.iter().for_each(|used| lookups += &used.lookups());
    html! {
        @if !incoming.is_empty() {
            "Other namespaces looked up its Services " (amount(lookups.total)) " times"
            @if lookups.failed() > 0 { ", and " (amount(lookups.failed())) " of those failed" } ". "
        }
    }
}

/// Answers the reader's first question in a sentence or two.
fn summary(uses: &[Use], subject: &Subject) -> Markup {
    let Some(last) = uses.iter().map(|used| used.last).max() else { return html! {} };
    let distinct = |noun, of: &dyn Fn(&Use) -> Option<Subject>| {
        counted(uses.iter().filter_map(of).collect::<BTreeSet<_>>().len(), noun)
    };
    let workload = |used: &Use| Some(Subject::Workload(used.workload.clone()));
    let workloads = distinct("workload", &workload);
    let namespaces = distinct("namespace", &|used| workload(used).map(|it| it.group()));
    let services = distinct("Service", &|used| used.service.clone().map(Subject::Service));
    let outside =
        distinct("outside name", &|it| it.service.is_none().then(|| Subject::used_in(it)));
    let failing = uses.iter().filter(|used| Health::of(used) == Health::Failing);
    let worst = failing.min_by_key(|used| urgency(used)).filter(|_| *subject != Subject::Cluster);
    html! {
        @match subject {
            Subject::Cluster | Subject::Namespace(_) => {
                (workloads) " looked up " (services) " and " (outside) "."
            }
            Subject::Workload(_) => { "It looked up " (services) " and " (outside) "." }
            Subject::Address(_) => {
                @let names = distinct("name", &|it| Some(Subject::Name(it.name.clone())));
                (workloads) " got it as an answer or asked from it, for " (names) "."
            }
            _ => { (workloads) " in " (namespaces) " looked it up. The latest did so " (ago(last)) "." }
        }
        @if let Some((used, since)) = worst.and_then(|used| Some((used, used.failing_since()?))) {
            " " strong { (Subject::used_in(used).full_name()) " has failed since " (at(since)) "." }
        }
    }
}

fn controls(view: &View) -> Markup {
    let choice = |text: &str, other: View| {
        let current = (View { skip: view.skip, ..other.clone() } == *view).then_some("true");
        html! { a href=(other.link()) aria-current=[current] { (text) } }
    };
    let base = || View { skip: 0, ..view.clone() };
    let subject = &view.subject;
    let name = match subject {
        Subject::Name(name) | Subject::Domain(name) => Some(name.as_str()),
        _ => None,
    };
    let namespace = subject.namespace().filter(|_| !matches!(subject, Subject::Service(_)));
    let explained = match subject {
        Subject::Name(name) => Some((name, None)),
        Subject::Service(service) => Some((&service.name, subject.namespace())),
        _ => None,
    };
    html! {
        @if let Some((name, namespace)) = explained {
            a.button href=(link("/explain", &[("name", Some(name)), ("namespace", namespace)])) { "Explain" }
        }
        @if name.or(namespace).is_some() {
            a.button href=(link("/tail", &[("namespace", namespace), ("name", name)])) { "Live tail" }
        }
        nav.tabs aria-label="Which lookups" {
            (choice("Everything", View { trouble: false, ..base() }))
            (choice("Trouble", View { trouble: true, ..base() }))
        }
        nav.tabs aria-label="Since when" {
            @for span in SPANS { (choice(span.0, View { span: Some(span), ..base() })) }
            (choice("All", View { span: None, ..base() }))
        }
    }
}

fn nothing(view: &View, is_missing: bool) -> Markup {
    html! {
        h2 {
            (if view.trouble { "Nothing here had trouble" } else { "The record has no lookups for this" })
            @if let Some((span, _)) = view.span { " in the last " (span) }
        }
        @if !view.trouble && !is_missing && matches!(view.subject, Subject::Service(_)) {
            p { (coverage::caveats()) }
        }
    }
}

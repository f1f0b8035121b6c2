//! Why a name resolves, or why not, as `portolan explain` says it.

use anyhow::Result;
use maud::{Markup, html};
use portolan_admin::uses::{Question, Target};
use serde_json::Value;

use super::frame::{Page, field, heading};
use super::table;
use crate::guard::Initiator;
use crate::source::Source;
use crate::view::{Parameters, Subject, View};

/// How many records or endpoints are listed.
const MOST_ROWS: usize = 50;

/// Explaining asks upstreams, so another site's link only fills in the form.
pub async fn page(source: &dyn Source, asked: &Parameters, initiator: Initiator) -> Page {
    let [name, namespace, pod] = ["name", "namespace", "pod"].map(|key| asked.get(key));
    let about =
        html! { "Works out a name's answer from the cluster and its Corefile, and says why." };
    let (explanation, recorded) = match name.filter(|_| initiator == Initiator::Own) {
        Some(name) => tokio::join!(
            explanation(source, name, namespace, pod),
            recorded(source, name, namespace)
        ),
        None => (html! {}, Ok(html! {})),
    };
    let body = html! {
        (heading("Explain", about, html! {}))
        form.panel action="/explain" { .fields {
            (field("Name", "name", name, "db.data"))
            (field("From the namespace", "namespace", namespace, "any"))
            (field("Pod", "pod", pod, "any"))
            button.primary { "Explain" }
        } }
        (explanation)
        (recorded.unwrap_or_default())
    };
    Page { title: format!("Explain {}", name.unwrap_or_default()), body }
}

async fn explanation(
    source: &dyn Source,
    name: &str,
    namespace: Option<&str>,
    pod: Option<&str>,
) -> Markup {
    let error = match source.explain(name, namespace, pod).await {
        Ok(report) => return draw(&report),
        Err(error) => format!("{error:#}"),
    };
    // The record names pods that have long gone.
    if pod.and(namespace).is_some()
        && let Ok(report) = source.explain(name, namespace, None).await
    {
        return html! {
            p.notice.outside { (error) ". This is what any pod of its namespace gets." }
            (draw(&report))
        };
    }
    html! { p.notice.failing role="alert" { (error) } }
}

/// What the name's lookups really got, which tells of upstreams that `explain` does not ask.
async fn recorded(source: &dyn Source, name: &str, namespace: Option<&str>) -> Result<Markup> {
    let name = name.trim_end_matches('.').to_ascii_lowercase();
    let question = Question {
        target: Some(Target::Name(name.clone())),
        namespace: namespace.map(String::from),
        brief: true,
        ..Question::default()
    };
    let uses = source.uses(&question).await?.uses;
    let view = View::of(Subject::Name(name));
    Ok(html! { @if !uses.is_empty() { (table::panel(&Vec::from_iter(&uses), &view)) } })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn status(value: &Value) -> Markup {
    let tone = match text(value) {
        "NOERROR" => "good",
        "NODATA" | "OUTSIDE" => "outside",
        _ => "failing",
    };
    html! { span class={ "badge " (tone) } { (text(value)) } }
}

fn draw(report: &Value) -> Markup {
    let search = &report["search"];
    html! {
        section.panel #explanation {
            h2 { (text(&report["name"])) " " (text(&report["type"])) " " (status(&report["status"])) }
            @for record in items(&report["records"]).iter().take(MOST_ROWS) {
                p { code { (text(&record["name"])) " " (text(&record["type"])) " " (text(&record["data"])) } }
            }
            @for finding in items(&report["findings"]) {
                p { (text(&finding["reason"])) }
                @if let Some(cure) = finding["cure"].as_str() {
                    p.notice.good { strong { "What to do: " } (cure) }
                }
            }
            @if let Some(context) = report["context"].as_str() {
                p.faint { "From the cluster of the context " (context) "." }
            }
            @match report["corefile"].as_str() {
                Some(corefile) => p.faint { (corefile) " is used." },
                None => p.notice.unsteady {
                    "The Corefile behind the DNS Service could not be read, so default settings \
                     are assumed. The terminal says why."
                },
            }
        }
        @if !items(&search["steps"]).is_empty() {
            section.panel {
                h2 { "The search from " (text(&search["client"])) }
                ol.steps { @for step in items(&search["steps"]) {
                    li { code { (text(&step["name"])) } " " (status(&step["status"])) }
                } }
            }
        }
        @for service in items(&report["services"]) { (endpoints(service)) }
    }
}

fn endpoints(service: &Value) -> Markup {
    let mut endpoints = Vec::from_iter(items(&service["endpoints"]));
    endpoints.sort_by_key(|endpoint| endpoint["ready"] == true);
    let facts = [&service["clusterIPs"], &service["ports"]].into_iter().flat_map(items);
    let facts: Vec<_> = facts.map(text).chain(service["externalName"].as_str()).collect();
    html! {
        section.panel {
            h2 {
                "Service " (text(&service["namespace"])) "/" (text(&service["name"])) " "
                small { (facts.join(", ")) }
            }
            @for endpoint in endpoints.iter().take(MOST_ROWS) {
                p {
                    code { (text(&endpoint["address"])) } " " (text(&endpoint["pod"])) " "
                    @if endpoint["ready"] != true { span.badge.failing { "not ready" } }
                }
            }
            @if endpoints.len() > MOST_ROWS { p.faint { "And " (endpoints.len() - MOST_ROWS) " more." } }
        }
    }
}

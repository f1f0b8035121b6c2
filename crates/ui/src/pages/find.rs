//! The search box: straight to the page that is meant, or a list of what matches.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::html;
use portolan_admin::uses::{Question, Target};

use super::coverage;
use super::frame::{Page, heading};
use crate::health::Sum;
use crate::map::index_list;
use crate::source::Source;
use crate::view::{Parameters, Subject, View};

pub enum Found {
    One(View),
    List(Page),
}

pub async fn find(source: &dyn Source, asked: &Parameters) -> Result<Found> {
    let one = |subject| Ok(Found::One(View::of(subject)));
    let Some(text) = asked.get("q").map(|text| host_of(text).to_ascii_lowercase()) else {
        return one(Subject::Cluster);
    };
    let brief = Question { brief: true, ..Question::default() };
    match text.parse() {
        Ok(Target::Address(address)) => return one(Subject::Address(address)),
        Ok(Target::Service(service)) => return one(Subject::Service(service)),
        Ok(Target::Suffix(domain)) => return one(Subject::Domain(domain)),
        // The servers search for a domain, since a list of all names may be cut short.
        Ok(Target::Name(name)) if name.contains('.') => {
            let target = Some(Target::Suffix(name.clone()));
            let below = source.uses(&Question { target, ..brief.clone() }).await?.uses;
            if below.iter().any(|used| used.name != name) {
                return one(Subject::Domain(name));
            } else if !below.is_empty() {
                return one(Subject::Name(name));
            }
        }
        _ => {}
    }

    let report = source.uses(&brief).await?;
    let mut matches = BTreeMap::<Subject, Sum>::new();
    for used in &report.uses {
        let workload = Subject::Workload(used.workload.clone());
        let is_pod = used.pods.iter().any(|pod| pod.name.starts_with(&text));
        for (is_match, subject) in [
            (false, workload.group()),
            (is_pod || used.workload.to_string() == text, workload),
            (used.name.starts_with(&text), Subject::used_in(used)),
        ] {
            if is_match || subject.full_name().contains(&text) {
                matches.entry(subject).or_default().add(&Sum::of(used));
            }
        }
    }
    let services = source.uses(&Question { services: true, ..Question::default() }).await?.services;
    for known in services.into_iter().filter(|it| it.service.to_string().contains(&text)) {
        matches.entry(Subject::Service(known.service)).or_default();
    }
    let exact: Vec<_> = matches.keys().filter(|it| it.full_name() == text).collect();
    if let ([only], _) | (_, [only]) = (&exact[..], &Vec::from_iter(matches.keys())[..]) {
        return one((*only).clone());
    }

    let mut kinds = BTreeMap::<String, Vec<_>>::new();
    for (subject, sum) in matches {
        kinds.entry(subject.kind().to_owned()).or_default().push((subject, sum));
    }
    let title = format!("Search for {text}");
    let body = html! {
        (heading(&title, coverage::summary(&report), html! {}))
        (coverage::notices(source, &report))
        @if kinds.is_empty() { .panel.empty { h2 { "The record has nothing like that" } } }
        @for (kind, subjects) in &kinds {
            section.panel { h2 { (kind) } (index_list(subjects, &View::of(Subject::Cluster))) }
        }
    };
    Ok(Found::List(Page { title, body }))
}

/// The name or address in a URL or in `HOST:PORT`, as logs have them. Other text is left as it is.
fn host_of(text: &str) -> &str {
    let url = text.split_once("://").and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    let text = url.unwrap_or(text);
    if let Some((address, _)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        return address;
    }
    match text.split_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => host,
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheme_port_and_path_are_left_out() {
        for (text, host) in [
            ("pay.example:443", "pay.example"),
            ("https://pay.example:8443/v1?x=1", "pay.example"),
            ("192.0.2.1:443", "192.0.2.1"),
            ("[2001:db8::1]:443", "2001:db8::1"),
            ("2001:db8::443", "2001:db8::443"),
            ("service/data/db", "service/data/db"),
        ] {
            assert_eq!(host_of(text), host);
        }
    }
}

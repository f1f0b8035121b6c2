//! The uses that need attention, in words.

use std::collections::BTreeMap;

use maud::{Markup, html};
use portolan_admin::uses::{Lookups, Use, Verdict};

use crate::health::{self, Health};
use crate::view::{Subject, View, explain_link};
use crate::words::{ago, amount, at, now};

/// A use that has been silent for this many seconds is spoken of in the past.
const SILENCE: u64 = 900;

/// Lists the worst user of at most `most` names. `uses` has the worst first.
pub fn panel(uses: &[&Use], view: &View, most: usize) -> Markup {
    let troubled = || uses.iter().filter(|used| Health::of(used).is_trouble());
    let mut users = BTreeMap::<_, usize>::new();
    let mut listed = Vec::<&Use>::new();
    // One workload that asks for many odd names must leave room for the others.
    let share = if matches!(view.subject, Subject::Workload(_)) { most } else { 2 };
    for used in troubled() {
        let count = users.entry(&used.name).or_default();
        let own = listed.iter().filter(|it| it.workload == used.workload).count();
        if *count == 0 && listed.len() < most && own < share {
            listed.push(used);
        }
        *count += 1;
    }
    let link =
        |subject: Subject| html! { a href=(view.link_to(&subject)) { (subject.full_name()) } };
    html! {
        @if !listed.is_empty() {
            section.panel.troubles {
                h2 { "Needs attention" }
                ul { @for used in &listed {
                    li {
                        p { strong { (link(Subject::used_in(used))) } (Health::of(used).badge()) }
                        p {
                            span {
                                "from " (link(Subject::Workload(used.workload.clone())))
                                @if users[&used.name] > 1 { " and " (users[&used.name] - 1) " more" }
                            }
                            @if let Some(link) = explain_link(used) { a.link href=(link) { "Explain" } }
                        }
                        div.faint { (story(used)) }
                    }
                } }
                @if troubled().count() > listed.len() {
                    @let all = View { trouble: true, skip: 0, ..view.clone() };
                    p { a.link href={ (all.link()) "#uses" } { "See all " (troubled().count()) } }
                }
            }
        }
    }
}

/// What went wrong with a use and since when, or nothing.
pub fn story(used: &Use) -> Markup {
    let lookups = used.lookups();
    let sentences = [
        (lookups.failed() + lookups.stale > 0).then(|| html! {
            @match (used.failing_since(), used.last_failed) {
                (Some(since), _) if now().saturating_sub(used.last) > SILENCE => {
                    "Failed from " (at(since)) " until it last asked, " (ago(used.last)) ". "
                }
                (Some(since), _) => { "Failing since " (at(since)) ". " }
                (None, Some(last)) if lookups.failed() > 0 => { "Last failed " (ago(last)) ". " }
                _ => {}
            }
            "In the time shown, " (causes(&lookups)) "."
        }),
        health::decision(used).map(|decision| html! {
            "Policy " strong { (decision.policy) } ", rule " (decision.rule) ", "
            (if decision.verdict == Verdict::Denied { "denied it." } else { "would deny it." })
        }),
    ];
    html! { @for sentence in sentences.into_iter().flatten() { (sentence) " " } }
}

fn causes(lookups: &Lookups) -> String {
    let causes = [
        (lookups.errors, "got an error"),
        (lookups.missing, "found no such name"),
        (lookups.denied, "got a denial"),
        (lookups.stale, "got a stale answer"),
    ];
    let causes = causes.iter().filter(|(count, _)| *count > 0);
    causes.map(|(count, what)| format!("{} {what}", amount(*count))).collect::<Vec<_>>().join(", ")
}

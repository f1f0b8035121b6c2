//! The map: workloads in the middle, Services to their left and outside names to their right.

mod edges;
mod fold;
mod layout;

use std::collections::BTreeMap;

use maud::{Markup, html};
use portolan_admin::uses::Use;

use self::fold::{Members, Role, Row};
use self::layout::{Cards, Places};
use crate::health::{Health, Sum};
use crate::view::{Subject, View};
use crate::words::{amount, counted};

/// A map that is shorter than this has taller rows.
const FEW_ROWS: f64 = 14.0;

/// The most entries of a list below the map. Searching finds the rest.
const LONGEST_INDEX: usize = 1000;

struct Kind {
    class: &'static str,
    title: &'static str,
    member: &'static str,
    group: &'static str,
}

const SERVICES: Kind =
    Kind { class: "service", title: "Services", member: "Service", group: "namespace" };
const WORKLOADS: Kind =
    Kind { class: "workload", title: "Workloads", member: "workload", group: "namespace" };
const OUTSIDE: Kind =
    Kind { class: "outside", title: "Outside names", member: "name", group: "domain" };

struct Column {
    kind: &'static Kind,
    cards: Cards,
    index: Members,
}

/// A workload, what it used, and how that went.
type Edge = (Subject, Subject, Sum);

pub struct Map<'a> {
    view: &'a View,
    edges: Vec<Edge>,
    /// Services, workloads and outside names.
    columns: [Column; 3],
    /// In rows.
    height: f64,
}

impl<'a> Map<'a> {
    pub fn new(uses: &[&Use], view: &'a View) -> Self {
        let edge =
            |it: &&Use| (Subject::Workload(it.workload.clone()), Subject::used_in(it), Sum::of(it));
        let edges: Vec<Edge> = uses.iter().map(edge).collect();
        let mut members: [BTreeMap<Subject, Sum>; 3] = Default::default();
        for (workload, used, sum) in &edges {
            let side = if matches!(used, Subject::Service(_)) { 0 } else { 2 };
            members[1].entry(workload.clone()).or_default().add(sum);
            members[side].entry(used.clone()).or_default().add(sum);
        }
        let mut members = members.into_iter();
        let mut columns = [&SERVICES, &WORKLOADS, &OUTSIDE].map(|kind| {
            let folded = fold::fold(members.next().unwrap_or_default(), &view.subject);
            Column { kind, cards: folded.cards, index: folded.index }
        });
        let height = columns.iter().map(|column| layout::height(&column.cards)).fold(0.0, f64::max);

        let [services, workloads, outside] = &mut columns;
        for round in 0..3 {
            if round > 0 {
                let mut used = layout::places(&services.cards, height);
                used.append(&mut layout::places(&outside.cards, height));
                let ends = edges.iter().map(|(user, used, sum)| (user, used, sum.health));
                layout::untangle(&mut workloads.cards, ends, &used);
            }
            let users = layout::places(&workloads.cards, height);
            for side in [&mut *services, &mut *outside] {
                let ends = edges.iter().map(|(user, used, sum)| (used, user, sum.health));
                layout::untangle(&mut side.cards, ends, &users);
            }
        }
        Self { view, edges, columns, height }
    }

    pub fn draw(&self) -> Markup {
        let [services, workloads, outside] = &self.columns;
        let users = layout::places(&workloads.cards, self.height);
        let is_shown = |health| self.edges.iter().any(|(_, _, sum)| sum.health == health);
        let legend = [
            (Health::Failing, "Failing"),
            (Health::Unsteady, "Some failed or were stale"),
            (Health::Denied, "Denied by a policy"),
            (Health::Audited, "A policy would deny it"),
        ];
        html! {
            .scroll { .map.roomy[self.height < FEW_ROWS] role="group"
                aria-label="Map. Arrow keys move between its links" {
                @if !services.cards.is_empty() {
                    (self.column(services)) (self.gutter(services, &users, [100, 0]))
                }
                (self.column(workloads))
                @if !outside.cards.is_empty() {
                    (self.gutter(outside, &users, [0, 100])) (self.column(outside))
                }
            } }
            ul.legend.faint {
                li { "Numbers are lookups. Point at a row to trace it." }
                @for (health, text) in legend.into_iter().filter(|(health, _)| is_shown(*health)) {
                    li {
                        svg width="24" height="4" aria-hidden="true" {
                            path class={ "edge " (health.word()) } d="M0 2H24" stroke-width="2" {}
                        }
                        (text)
                    }
                }
            }
        }
    }

    fn column(&self, column: &Column) -> Markup {
        let mut numbers = 0..;
        html! {
            div class={ "column " (column.kind.class) } {
                h2 { (column.kind.title) }
                .cards { @for card in &column.cards {
                    .card { @for (row, number) in card.iter().zip(&mut numbers) {
                        (self.node(column.kind, row, number))
                    } }
                } }
            }
        }
    }

    fn node(&self, kind: &Kind, row: &Row, number: usize) -> Markup {
        let (sum, count) = (row.sum(), row.members.len());
        let more = |count, noun| counted(count, &format!("more {noun}"));
        let (class, label, subject) = match &row.role {
            Role::Group(subject) => ("group", subject.name(), Some(subject)),
            Role::Member(subject) => ("member", subject.name(), Some(subject)),
            Role::OtherMembers(group) => (
                "rest",
                more(count, kind.member),
                Some(group).filter(|it| **it != self.view.subject),
            ),
            Role::OtherGroups(groups) => ("rest", more(*groups, kind.group), None),
        };
        let link =
            subject.map_or_else(|| format!("#all-{}", kind.class), |it| self.view.link_to(it));
        let title = subject.map(|it| format!("{} {}", it.kind(), it.full_name()));
        let current = (subject == Some(&self.view.subject)).then_some("page");
        html! {
            a class={ "node " (class) } id={ (kind.class) (number) } href=(link) title=[title]
                aria-current=[current] {
                span.clip { bdi dir="ltr" { (label) } }
                (sum.health.badge())
                @if count > 0 && !sum.health.is_trouble() { small { (amount(sum.lookups.total)) } }
            }
        }
    }

    /// The edges between the workloads and `side`, which run from `x[0]` to `x[1]`.
    fn gutter(&self, side: &Column, users: &Places, x: [u8; 2]) -> Markup {
        let places = layout::places(&side.cards, self.height);
        let edges = self
            .edges
            .iter()
            .filter_map(|(user, used, sum)| Some(([*users.get(user)?, *places.get(used)?], sum)));
        html! {
            div class={ "gutter " (side.kind.class) } {
                svg viewBox=(format!("0 0 100 {:.2}", self.height)) preserveAspectRatio="none"
                    aria-hidden="true" {
                    (edges::draw(edges, [WORKLOADS.class, side.kind.class], x))
                }
            }
        }
    }

    /// Lists what the columns had no room for.
    pub fn indexes(&self) -> Markup {
        html! {
            @for place in [1, 0, 2] {
                @let Column { kind, index, .. } = &self.columns[place];
                @if !index.is_empty() {
                    section.panel id={ "all-" (kind.class) } {
                        h2 { (kind.title) " " small { "by " (kind.group) } }
                        (index_list(index, self.view))
                    }
                }
            }
        }
    }
}

/// Links to `subjects`, each with its health or its lookups.
pub fn index_list(subjects: &[(Subject, Sum)], view: &View) -> Markup {
    html! {
        ul.index { @for (subject, sum) in subjects.iter().take(LONGEST_INDEX) {
            li { a href=(view.link_to(subject)) title={ (subject.kind()) " " (subject.full_name()) } {
                span.clip { (subject.full_name()) }
                (sum.health.badge())
                @if !sum.health.is_trouble() && sum.lookups.total > 0 {
                    small { (amount(sum.lookups.total)) }
                }
            } }
        } }
        @if subjects.len() > LONGEST_INDEX {
            p.faint { "And " (subjects.len() - LONGEST_INDEX) " more, which a search finds." }
        }
    }
}

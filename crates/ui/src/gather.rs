//! Asks the source for what one view shows, within the size of the servers' replies.

use std::collections::BTreeSet;

use anyhow::Result;
use portolan_admin::uses::{Question, Use, UsesReport};

use crate::chart::Timeline;
use crate::source::Source;
use crate::view::{Subject, View};
use crate::words::now;

/// Periods are most of a reply, so the cluster's view asks for them only up to this many uses.
const MOST_CHARTED: usize = 1000;

pub struct Gathered {
    pub report: UsesReport,
    pub timeline: Timeline,
    /// Whether the timeline has every use, and not only those with failures.
    pub is_whole: bool,
    /// For a namespace: the uses of its Services from elsewhere.
    pub incoming: Vec<Use>,
}

pub async fn gather(source: &dyn Source, view: &View) -> Result<Gathered> {
    let full = view.question(now());
    let brief = Question { brief: true, ..full.clone() };
    let is_cut = |report: &UsesReport| report.servers.iter().any(|server| server.omitted > 0);
    let mut outline = None;
    if view.subject == Subject::Cluster {
        outline = Some(source.uses(&brief).await?);
    }
    let detailed = match &outline {
        Some(outline) if outline.uses.len() > MOST_CHARTED => None,
        _ => Some(source.uses(&full).await?).filter(|report| !is_cut(report)),
    };
    let is_whole = detailed.is_some();
    let (mut report, mut failing) = match (detailed, outline) {
        (Some(report), _) => (report, Vec::new()),
        (None, outline) => {
            let failing = source.uses(&Question { failed: true, ..full.clone() }).await?.uses;
            (
                if let Some(outline) = outline { outline } else { source.uses(&brief).await? },
                failing,
            )
        }
    };

    let end = report.servers.iter().map(|server| server.now).max().unwrap_or_else(now);
    let first = report.uses.iter().map(|used| used.first).min();
    let charted = if is_whole { &report.uses } else { &failing };
    let timeline = Timeline::new(charted, full.since.or(first).unwrap_or(end), end);

    // A failing use must be on the page, however many busier ones filled the reply.
    if is_cut(&report) {
        let known: BTreeSet<_> = report.uses.iter().map(|it| (&it.workload, &it.name)).collect();
        failing.retain(|used| !known.contains(&(&used.workload, &used.name)));
        report.uses.append(&mut failing);
    }

    let mut incoming = Vec::new();
    if let Subject::Namespace(name) = &view.subject {
        let all = Question { since: full.since, brief: true, ..Question::default() };
        incoming = source.uses(&all).await?.uses;
        incoming.retain(|used| {
            let is_ours = used.service.as_ref().is_some_and(|it| it.namespace == *name);
            is_ours && used.workload.namespace != *name
        });
    }
    Ok(Gathered { report, timeline, is_whole, incoming })
}

#[cfg(test)]
mod tests {
    use futures_util::stream::LocalBoxStream;
    use portolan_admin::uses::{Counts, Outcomes, Server};

    use super::*;
    use crate::source::{Pending, Servers, TailEvent, TailFilter};

    /// A server whose replies have room for one use.
    struct Full;

    impl Source for Full {
        fn uses<'a>(&'a self, question: &'a Question) -> Pending<'a, UsesReport> {
            let (name, found, errors) =
                if question.failed { ("rare", 0, 1) } else { ("busy", 9, 0) };
            let a = Outcomes { found, errors, ..Outcomes::default() };
            let counts = Counts { a, ..Counts::default() };
            let uses = vec![Use { name: name.into(), counts, ..Use::default() }];
            let servers = vec![Server { omitted: (!question.failed).into(), ..Server::default() }];
            Box::pin(async { Ok(UsesReport { servers, uses, ..UsesReport::default() }) })
        }

        fn servers(&self) -> Pending<'_, Servers> {
            unreachable!()
        }

        fn explain(
            &self,
            _: &str,
            _: Option<&str>,
            _: Option<&str>,
        ) -> Pending<'_, serde_json::Value> {
            unreachable!()
        }

        fn tail(&self, _: TailFilter) -> Result<LocalBoxStream<'static, TailEvent>> {
            unreachable!()
        }
    }

    #[tokio::test]
    async fn a_failing_use_is_shown_though_busier_ones_fill_the_reply() {
        for subject in [Subject::Cluster, Subject::Domain(String::new())] {
            let Gathered { report, is_whole, .. } =
                gather(&Full, &View::of(subject)).await.unwrap();
            assert!(report.uses.iter().map(|used| &used.name).eq(["busy", "rare"]));
            assert!(!is_whole);
        }
    }
}

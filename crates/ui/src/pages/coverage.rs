//! What a report may lack. Someone about to delete a Service must see that first.

use maud::{Markup, html};
use portolan_admin::uses::UsesReport;

use crate::source::Source;
use crate::words::{at, counted};

/// How many servers or workloads a notice names.
const NAMED: usize = 3;

/// Since when the report has every lookup.
pub fn summary(report: &UsesReport) -> Markup {
    // Only a running server has a budget.
    let log =
        report.servers.first().filter(|_| report.servers.iter().all(|it| it.budget_bytes == 0));
    html! {
        @match (report.complete_since(), log) {
            (Some(since), Some(log)) => { "From log lines of " (at(since)) " to " (at(log.now)) "." }
            (Some(since), None) => {
                "Complete since " (at(since)) ", on " (counted(report.servers.len(), "server")) "."
            }
            (None, _) => {}
        }
    }
}

pub fn notices(source: &dyn Source, report: &UsesReport) -> Markup {
    let omitted: u64 =
        report.servers.iter().map(|server| server.omitted).fold(0, u64::saturating_add);
    let losers: Vec<_> =
        report.losses.iter().take(NAMED).map(|it| it.workload.to_string()).collect();
    html! {
        @if let Some(warning) = source.unasked(report) { p.notice.failing { (warning) } }
        @if !report.unread.is_empty() {
            .notice.failing role="alert" {
                strong {
                    (counted(report.unread.len(), "server"))
                    " could not be read, so lookups are missing. "
                }
                a href="/servers" { "See the servers" }
                @for reason in report.unread.iter().take(NAMED) { p { (reason) } }
            }
        }
        @if omitted > 0 {
            p.notice.unsteady {
                "The servers had " (omitted) " more entries than fit in their replies. \
                 Open a namespace or a name, or choose a shorter time."
            }
        }
        @if !losers.is_empty() {
            p.notice.unsteady {
                "A record was full, so it no longer has every name of "
                (counted(report.losses.len(), "workload")) ": " (losers.join(", "))
                @if report.losses.len() > NAMED { " and others" } "."
            }
        }
        @if report.servers.iter().any(|server| !server.knows_pods) {
            p.notice.outside {
                "A server does not watch pods, so it records clients by address. \
                 Servers with --record-pods, other than cache nodes, name pods that have gone too."
             }
        }
    }
}

/// Why a Service with no lookups may still be needed.
pub fn caveats() -> Markup {
    html! {
        "A Service that no one looks up may still be in use: over a connection that is older than \
         the record, by its address or an environment variable, through an Ingress, a mesh or a \
         load balancer, by clients that read its endpoints from the API, or by a job that rarely runs."
    }
}

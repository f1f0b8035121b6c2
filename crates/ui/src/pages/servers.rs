//! Each server, and what is wrong with it.

use anyhow::Result;
use maud::{Markup, html};
use portolan_admin::top::Trouble;

use super::frame::{Page, heading};
use crate::source::{Servers, Source};
use crate::view::{Subject, View};
use crate::words::{counted, duration};

pub async fn page(source: &dyn Source) -> Result<Page> {
    let Servers { mut read, unread, upstreams } = source.servers().await?;
    read.sort_by_key(|server| server.trouble.is_empty());
    let troubled = read.iter().filter(|server| !server.trouble.is_empty()).count();
    let about = html! {
        (counted(read.len(), "server")) " answered, " (troubled) " with trouble."
        @if !unread.is_empty() { " " (unread.len()) " could not be read." }
    };
    let body = html! {
        (heading("Servers", about, html! {}))
        @for reason in &unread { p.notice.failing { (reason) } }
        section.panel.scroll { table {
            thead { tr {
                th { "Server" } th { "State" } th { "Version" } th { "Up for" } th { "Listens on" }
            } }
            tbody { @for server in &read { tr {
                td { (server.host) }
                td {
                    @if server.trouble.is_empty() { span.badge.good { "healthy" } }
                    @for one in &server.trouble { (trouble(one)) }
                }
                td { (server.version) }
                td { (duration(server.uptime_seconds)) }
                td { (server.listening.join(", ")) }
            } } }
        } }
        @if !upstreams.is_empty() {
            section.panel.scroll { table {
                thead { tr { th { "Upstream" } th { "State" } th { "Mean reply time" } } }
                tbody { @for upstream in &upstreams { tr {
                    td { (upstream.address) }
                    td {
                        span class={ "badge " (if upstream.state == "up" { "good" } else { "failing" }) } {
                            (upstream.state)
                        }
                    }
                    td { (upstream.mean_seconds.map(duration).unwrap_or_default()) }
                } } }
            } }
        }
    };
    Ok(Page { title: "Servers".into(), body })
}

/// Points to this page, if any server has trouble.
pub async fn notice(source: &dyn Source) -> Markup {
    let Servers { read, upstreams, .. } = source.servers().await.unwrap_or_default();
    let troubled: Vec<_> = read.iter().filter_map(|server| server.trouble.first()).collect();
    html! {
        @if let Some(upstream) = upstreams.iter().find(|upstream| upstream.state != "up") {
            p.notice.failing {
                a href="/servers" { "The upstream " (upstream.address) " is " (upstream.state) }
            }
        }
        @if let Some(first) = troubled.first() {
            .notice.unsteady {
                a href="/servers" { "Trouble on " (counted(troubled.len(), "server")) }
                (trouble(first))
            }
        }
    }
}

fn trouble(trouble: &Trouble) -> Markup {
    let address = trouble.client.as_ref().and_then(|client| client.parse().ok());
    let link = address.map(|address| View::of(Subject::Address(address)).link());
    html! {
        p {
            span.badge.failing { (trouble.kind) } " "
            @if let Some(client) = trouble.pod.as_ref().or(trouble.client.as_ref()) {
                a.link href=[link] { (client) } " "
            }
            (trouble.text)
        }
    }
}

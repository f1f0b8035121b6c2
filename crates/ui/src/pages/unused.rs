//! The Services that no one has looked up.

use anyhow::Result;
use maud::html;
use portolan_admin::uses::Question;

use super::coverage;
use super::frame::{Page, heading};
use crate::health::Sum;
use crate::map::index_list;
use crate::source::Source;
use crate::view::{Subject, View};
use crate::words::counted;

pub async fn page(source: &dyn Source) -> Result<Page> {
    let report = source.uses(&Question { services: true, ..Question::default() }).await?;
    let existing = || report.services.iter().filter(|known| known.exists);
    let unused = existing().filter(|known| known.last.is_none());
    let unused: Vec<_> =
        unused.map(|known| (Subject::Service(known.service.clone()), Sum::default())).collect();
    let title = "Services that no one looked up";
    let about = html! {
        (unused.len()) " of " (counted(existing().count(), "Service")) ". " (coverage::summary(&report))
    };
    let body = html! {
        (heading(title, about, html! {}))
        (coverage::notices(source, &report))
        @if !unused.is_empty() {
            p.notice.outside { (coverage::caveats()) }
            section.panel { (index_list(&unused, &View::of(Subject::Cluster))) }
        }
    };
    Ok(Page { title: title.into(), body })
}

//! An explanation for people.

use std::io::{Result, Write};

use clap::builder::styling::Style;

use super::report::{EndpointReport, ExplainReport, Search, ServiceReport, Status};
use crate::present::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, Painter, STRONG, escape};

/// How many records or endpoints are printed as text. JSON has them all.
const MOST_ROWS: usize = 10;

pub fn write(out: &mut dyn Write, report: &ExplainReport, painter: Painter) -> Result<()> {
    let mut page = Page { out, painter };
    if let Some(search) = report.search.as_ref().filter(|search| !search.steps.is_empty()) {
        page.search(search)?;
    }
    let question = format!("{} {}: ", report.name, report.qtype);
    page.line(&[(STRONG, &question), (colour(&report.status), &report.status.word())])?;
    for record in report.records.iter().take(MOST_ROWS) {
        page.line(&[(PLAIN, &format!("  {record}"))])?;
    }
    page.more(report.records.len())?;
    for finding in &report.findings {
        page.line(&[])?;
        page.sentences("Why:  ", &finding.reason)?;
        finding.cure.iter().try_for_each(|cure| page.sentences("Cure: ", cure))?;
    }
    report.services.iter().try_for_each(|service| page.service(service, &report.name))
}

fn colour(status: &Status) -> Style {
    match status {
        Status::Answered => GOOD,
        Status::NoData | Status::NotAsked => DOUBTFUL,
        Status::Failed(_) | Status::Dropped => BAD,
    }
}

struct Page<'a> {
    out: &'a mut dyn Write,
    painter: Painter,
}

impl Page<'_> {
    fn line(&mut self, parts: &[(Style, &str)]) -> Result<()> {
        let parts = parts.iter().map(|&(style, text)| self.painter.paint(style, text));
        writeln!(self.out, "{}", String::from_iter(parts).trim_end())
    }

    /// Prints one to a line, so that wrapping never splits a name.
    fn sentences(&mut self, heading: &str, text: &str) -> Result<()> {
        let indent = " ".repeat(heading.len());
        text.split_inclusive(". ").enumerate().try_for_each(|(place, sentence)| {
            self.line(&[(STRONG, if place == 0 { heading } else { &indent }), (PLAIN, sentence)])
        })
    }

    fn more(&mut self, rows: usize) -> Result<()> {
        match rows.saturating_sub(MOST_ROWS) {
            0 => Ok(()),
            more => self.line(&[(FAINT, &format!("  and {more} more, which -o json shows"))]),
        }
    }

    fn search(&mut self, Search { client, domains, ndots, steps }: &Search) -> Result<()> {
        let settings = format!("(search {}; ndots:{ndots})", domains.join(" "));
        self.line(&[(STRONG, &format!("From {client} ")), (FAINT, &settings)])?;
        for (place, step) in steps.iter().enumerate() {
            let (number, status) =
                (format!("  {}. ", place + 1), format!("{:9}", step.status.word()));
            self.line(&[(PLAIN, &number), (colour(&step.status), &status), (PLAIN, &step.name)])?;
        }
        let has = |status: Status| steps.iter().any(|step| step.status == status);
        if has(Status::NoData) && has(Status::Answered) {
            self.line(&[(
                FAINT,
                "  glibc and Go go on after NODATA, but musl (Alpine) stops there.",
            )])?;
        }
        self.line(&[])
    }

    fn service(&mut self, service: &ServiceReport, asked: &str) -> Result<()> {
        let mut facts = vec![match (&service.external_name, &service.cluster_ips[..]) {
            (Some(target), _) => format!("ExternalName {target}"),
            _ if service.headless => "headless".to_owned(),
            (_, []) => "no cluster IP".to_owned(),
            (_, addresses) => format!("cluster IP {}", addresses.join(", ")),
        }];
        facts.extend(
            (!service.ports.is_empty()).then(|| format!("ports {}", service.ports.join(", "))),
        );
        let title = format!("Service {}/{}: ", service.namespace, service.name);
        self.line(&[])?;
        self.line(&[(STRONG, &title), (PLAIN, &facts.join("; "))])?;
        if service.endpoints.is_empty() {
            return Ok(());
        }

        // The endpoint that was asked for comes first, then those that need attention.
        let label = asked.split('.').next();
        let mut endpoints: Vec<_> = service.endpoints.iter().collect();
        endpoints
            .sort_by_key(|e| (e.name.as_deref() != label && e.pod.as_deref() != label, e.ready));
        let cells = |endpoint: &EndpointReport| {
            let EndpointReport { address, ready, name, pod, slice } = endpoint;
            let [name, pod] = [name, pod].map(|text| text.as_deref().unwrap_or("-"));
            [address.as_str(), if *ready { "yes" } else { "no" }, name, pod, slice].map(escape)
        };
        let header = ["ENDPOINT", "READY", "NAME", "POD", "SLICE"].map(String::from);
        let rows = endpoints
            .iter()
            .take(MOST_ROWS)
            .map(|e| (if e.ready { PLAIN } else { DOUBTFUL }, cells(e)));
        let rows: Vec<_> = [(FAINT, header)].into_iter().chain(rows).collect();
        let width =
            |column: usize| rows.iter().map(|(_, row)| row[column].len()).max().unwrap_or(0);
        for (style, row) in &rows {
            let padded =
                row.iter().enumerate().map(|(at, cell)| format!("  {cell:0$}", width(at).min(80)));
            self.line(&[(*style, String::from_iter(padded).trim_end())])?;
        }
        self.more(endpoints.len())
    }
}

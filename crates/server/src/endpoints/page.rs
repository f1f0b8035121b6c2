//! The pages that are served over HTTP, and which address has which.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use portolan_admin::flush::Flushed;
use portolan_admin::selection::{Clients, Names};
use portolan_admin::top;
use portolan_corefile::config::{Config, ServerTls};
use portolan_corefile::parse_web_config;
use portolan_host::read_text;

use crate::addresses;
use crate::certificate::{Certificate, MAX_FILE};

/// The pages that a configuration wants on each address.
pub type Layout = BTreeMap<SocketAddr, Content>;

/// What one address serves.
#[derive(Clone, Default)]
pub struct Content {
    pub pages: Vec<Page>,
    /// Present if the address takes only TLS.
    pub certificate: Option<Arc<Certificate>>,
}

/// The server that the pages are about, as it is at the moment of each request.
pub trait Subject: Send + Sync {
    /// Whether the process is sound, or else why not.
    fn health(&self) -> Result<(), String>;
    /// Whether it should get queries, or else why not.
    fn readiness(&self) -> Result<(), String>;
    /// Every metric, in Prometheus's text format.
    fn metrics(&self) -> String;
    /// What `portolan top` shows.
    fn top(&self, clients: &Clients) -> top::TopReport;
    /// Removes these names from every cache, and counts the entries. It may block.
    fn flush(&self, names: &Names) -> usize;
    /// What a flush of these names would remove. It may block.
    fn preview_flush(&self, names: &Names) -> Flushed;
}

/// One path that an HTTP port can serve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Health,
    Ready,
    Metrics,
}

impl Page {
    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Health => "/health",
            Self::Ready => "/ready",
            Self::Metrics => "/metrics",
        }
    }

    pub(super) fn render(self, subject: &dyn Subject) -> (StatusCode, String) {
        let verdict = match self {
            Self::Health => subject.health(),
            Self::Ready => subject.readiness(),
            Self::Metrics => return (StatusCode::OK, subject.metrics()),
        };
        match verdict {
            Ok(()) => (StatusCode::OK, "OK".to_owned()),
            Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
        }
    }
}

/// Works out the layout of `config`, with the metrics on `more_metrics` too. It may block, to
/// resolve a host name.
pub fn layout(config: &Config, more_metrics: Option<SocketAddr>) -> Result<Layout> {
    let mut ports = Layout::new();
    for block in &config.blocks {
        let health = block.health.iter().map(|health| (&health.address, Page::Health));
        let ready = block.ready.iter().map(|ready| (&ready.address, Page::Ready));
        let metrics = block.prometheus.iter().map(|metrics| (&metrics.address, Page::Metrics));
        for (address, page) in health.chain(ready).chain(metrics) {
            let pages = &mut ports.entry(addresses::http(address)?).or_default().pages;
            pages.extend((!pages.contains(&page)).then_some(page));
        }
    }
    let mut files = BTreeMap::new();
    for metrics in config.blocks.iter().filter_map(|block| block.prometheus.as_ref()) {
        let Some(file) = &metrics.tls else { continue };
        let address = addresses::http(&metrics.address)?;
        let content = ports.entry(address).or_default();
        let first = *files.entry(address).or_insert(file);
        ensure!(
            first == file,
            "`prometheus` has two different `tls` files for {address}; keep one"
        );
        ensure!(
            content.pages == [Page::Metrics],
            "`prometheus` has `tls` on {address}, so `health` and `ready` need another address"
        );
        let context = || format!("`prometheus` cannot use {}", file.display());
        let certificate = web_tls(file).and_then(|settings| Certificate::open(&settings));
        content.certificate = Some(certificate.with_context(context)?);
    }
    // Metrics that the Corefile puts behind TLS are on no plain port of ours.
    if let Some(address) = more_metrics.filter(|_| files.is_empty()) {
        ports.entry(address).or_default().pages.push(Page::Metrics);
    }
    Ok(ports)
}

/// Reads the TLS settings from the file of `prometheus`.
pub fn web_tls(web_config: &Path) -> Result<ServerTls> {
    let folder = web_config.parent().unwrap_or(Path::new(""));
    parse_web_config(&read_text(web_config, MAX_FILE)?, folder).map_err(anyhow::Error::msg)
}

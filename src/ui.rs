//! `portolan ui`: joins the page to the commands' source, and for the example to a server too.

use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Parser};
use futures_util::stream::{self, LocalBoxStream, StreamExt};
use portolan_admin::uses::{Question, UsesReport};
use portolan_tools::{self as tools, ConfigFlags, SourceArgs};
use portolan_ui::{self as ui, Example, Pending, Site, TailEvent};
use tokio::signal::unix::{SignalKind, signal};

use crate::serve::Serve;

const EXAMPLES: &str = "\
Examples:
  portolan ui --example            Try it on a made-up cluster
  portolan ui --cluster            All the servers of your kubeconfig's cluster
  portolan ui --from dns.log       The servers' log lines

Only you can open the page, and only from this machine. Its links hold no secret.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Ui {
    /// Show a made-up cluster, which may be given up to 5000 workloads. It needs no other file or server
    #[arg(long, value_name = "WORKLOADS", num_args = 0..=1, default_missing_value = "0")]
    #[arg(value_parser = clap::value_parser!(u16).range(..=5000))]
    #[arg(conflicts_with_all = ["cluster", "from", "top", "kubeconfig", "context"])]
    example: Option<u16>,

    /// The page's port on 127.0.0.1, or 0 for any that is free
    #[arg(long, default_value_t = ui::DEFAULT_PORT)]
    port: u16,

    #[command(flatten)]
    source: SourceArgs,
}

/// The flags of the example's server.
#[derive(Parser)]
struct ExampleServer {
    #[command(flatten)]
    serve: Serve,
}

impl Ui {
    pub fn run(self) -> Result<ExitCode> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).with_context(|| {
            format!("cannot listen on port {}; choose another with --port", self.port)
        })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = match self.example {
            Some(workloads) => runtime.block_on(show_example(listener, workloads)),
            None => runtime.block_on(show(listener, &self.source)),
        };
        runtime.shutdown_background();
        result
    }
}

async fn show(listener: TcpListener, flags: &SourceArgs) -> Result<ExitCode> {
    let mut source = flags.open().await?;
    source.spool()?;
    // A wrong flag is best told at once, in the terminal.
    source.gather(&Question { services: true, ..Question::default() }).await?;
    let (settings, title) = (source.config_flags(), source.title());
    serve(listener, Site::new(Box::new(Commands { source, settings }), title)).await
}

async fn show_example(listener: TcpListener, workloads: u16) -> Result<ExitCode> {
    let example = Example::new(workloads.into())?;
    let (conf, manifests) = (example.corefile(), example.manifests());
    let flags = [
        "portolan --quiet --record-pods --state-dir=".split(' ').map(String::from).collect(),
        vec![format!("--top={}", example.private), format!("--conf={}", conf.display())],
        vec![format!("--manifests={}", manifests.display())],
    ];
    let server = ExampleServer::try_parse_from(flags.concat())?.serve;
    // The server takes Ctrl-C and TERM, and ignores the end of the terminal.
    let mut hangup = signal(SignalKind::hangup())?;
    let server = tokio::task::spawn_blocking(|| server.run());

    let source = tools::Source::local(example.private);
    let settings =
        Some(ConfigFlags { conf: Some(conf), manifests: vec![manifests], ..Default::default() });
    let page = async {
        while tokio::net::TcpStream::connect(example.private).await.is_err() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let site = example.site(Box::new(Commands { source, settings }));
        tokio::select! {
            result = serve(listener, site) => result,
            result = example.run() => result.map(|()| ExitCode::SUCCESS),
        }
    };
    tokio::select! {
        result = server => result?,
        result = page => result,
        _ = hangup.recv() => Ok(ExitCode::SUCCESS),
    }
}

async fn serve(listener: TcpListener, site: Site) -> Result<ExitCode> {
    let address = listener.local_addr()?;
    tools::print(|out| writeln!(out, "Open http://{address}/ in a browser. Ctrl-C stops it."))?;
    match ui::serve(listener, site).await? {}
}

/// The page's source: what `uses`, `top`, `tail` and `explain` read.
struct Commands {
    source: tools::Source,
    /// Without a flag that names the cluster, the usual kubeconfig may well be another's.
    settings: Option<ConfigFlags>,
}

impl ui::Source for Commands {
    fn uses<'a>(&'a self, question: &'a Question) -> Pending<'a, UsesReport> {
        Box::pin(self.source.gather(question))
    }

    fn unasked(&self, report: &UsesReport) -> Option<&'static str> {
        self.source.unasked(report)
    }

    fn servers(&self) -> Pending<'_, ui::Servers> {
        Box::pin(async {
            let summary = self.source.summary().await?;
            let upstreams = summary.upstreams.into_iter().map(|one| ui::Upstream {
                address: one.address,
                state: one.state,
                mean_seconds: one.mean_latency_seconds,
            });
            let upstreams = upstreams.collect();
            Ok(ui::Servers { read: summary.servers, unread: summary.problems, upstreams })
        })
    }

    fn explain<'a>(
        &'a self,
        name: &'a str,
        namespace: Option<&'a str>,
        pod: Option<&'a str>,
    ) -> Pending<'a, serde_json::Value> {
        Box::pin(async move {
            let cure =
                "Explain reads the cluster, so give portolan ui its --context or --kubeconfig";
            let settings = self.settings.as_ref().context(cure)?;
            let mut report = tools::explain_report(name, namespace, pod, settings).await?;
            report["context"] = self.source.context().into();
            Ok(report)
        })
    }

    fn tail(&self, filter: ui::TailFilter) -> Result<LocalBoxStream<'static, TailEvent>> {
        let (namespace, suffix) = (filter.namespace.as_deref(), filter.suffix.as_deref());
        let filter = tools::TailFilter::new(namespace, None, suffix, filter.failed)?;
        let mut receiver = self.source.tail(filter)?;
        let events = stream::poll_fn(move |context| receiver.poll_recv(context));
        let events = events.map(|event| match event {
            tools::TailEvent::Query { seen, pod, .. } => TailEvent::Query(seen, pod),
            tools::TailEvent::Missed { missed, .. } => TailEvent::Missed(missed),
            tools::TailEvent::Note { note } => TailEvent::Note(note),
        });
        Ok(events.boxed_local())
    }
}

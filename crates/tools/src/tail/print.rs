//! Prints queries, as lines of text or of JSON.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use portolan_admin::tail::Seen;
use tokio::sync::mpsc::Receiver;

use super::events::{BACKLOG, TailEvent};
use crate::present::{BAD, DOUBTFUL, FAINT, Format, PLAIN, Painter, denial, escape, time};

pub struct Printer {
    format: Format,
    painter: Painter,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, painter: Painter::for_stdout() }
    }

    /// Ends after the last event, or when the output's reader has gone.
    pub async fn run(self, mut events: Receiver<TailEvent>) -> Result<()> {
        let mut batch = Vec::new();
        while events.recv_many(&mut batch, BACKLOG).await > 0 {
            let mut out = BufWriter::new(io::stdout().lock());
            let written = batch.drain(..).try_for_each(|event| self.write(&mut out, event));
            match written.and_then(|()| out.flush()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                result => result.context("cannot write the output")?,
            }
        }
        Ok(())
    }

    fn write(&self, out: &mut impl Write, event: TailEvent) -> io::Result<()> {
        match event {
            TailEvent::Note { note } => {
                _ = writeln!(io::stderr(), "portolan: {}", escape(note));
                Ok(())
            }
            _ if self.format == Format::Json => writeln!(out, "{}", serde_json::to_string(&event)?),
            TailEvent::Query { seen, pod, .. } => writeln!(out, "{}", self.text(&seen, pod)),
            TailEvent::Missed { missed, server } => {
                let text =
                    format!("missed {missed} on {server}: queries come faster than they are read");
                writeln!(out, "{}", self.painter.paint(DOUBTFUL, text))
            }
        }
    }

    fn text(&self, seen: &Seen, pod: Option<String>) -> String {
        let Seen { name, qtype, rcode, .. } = seen;
        let clock = seen.time.split_once('T').map_or(&*seen.time, |(_, clock)| clock);
        let client = pod.unwrap_or_else(|| seen.client.to_string());
        let style = match &**rcode {
            _ if seen.stale => BAD,
            "NOERROR" => PLAIN,
            "NXDOMAIN" => DOUBTFUL,
            _ => BAD,
        };
        let mut source = seen.directive.clone().unwrap_or("-".into());
        source.extend(seen.upstream.iter().map(|upstream| format!(" {upstream}")));
        let more = seen.records.saturating_sub(seen.answer.len());
        let more = (more > 0).then(|| format!("and {more} more"));
        let answer: Vec<_> = seen.answer.iter().chain(&more).chain(&seen.error).cloned().collect();
        let meant = seen.meant.as_ref().map(|meant| format!("(a search for {meant})"));
        let denied = seen.policy.as_ref().and_then(|it| denial(it.verdict, &it.policy, it.rule));
        let cells = [
            (FAINT, clock.to_owned()),
            (PLAIN, format!("{client:20}  {qtype:5} {name:36}")),
            (style, format!("{rcode:8}")),
            (FAINT, format!("{:>6}  {source}", time(Some(seen.seconds)))),
            (BAD, if seen.stale { "STALE".into() } else { String::new() }),
            (PLAIN, answer.join(" ")),
            (DOUBTFUL, denied.unwrap_or_default()),
            (FAINT, meant.unwrap_or_default()),
        ];
        let filled = cells.into_iter().filter(|(_, text)| !text.is_empty());
        filled.map(|(style, text)| self.painter.paint(style, text)).collect::<Vec<_>>().join("  ")
    }
}

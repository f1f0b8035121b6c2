//! Prints queries, with their clients by pod name where that is known.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use portolan_admin::tail::{Line, Seen};
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc::Receiver;

use super::follow::Message;
use crate::present::{BAD, DOUBTFUL, FAINT, Format, PLAIN, Painter, escape, time};
use crate::remote::{Namer, PodsByAddress};

pub struct Printer {
    format: Format,
    painter: Painter,
    namer: Option<Namer>,
    has_warned: bool,
    /// The filter's pods, now and at the look before: queries of a pod that has gone may still come.
    pods: [PodsByAddress; 2],
}

/// A query as `-o json` prints it.
#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    seen: &'a Seen,
    pod: Option<String>,
    server: &'a str,
}

impl Printer {
    pub fn new(format: Format, namer: Option<Namer>) -> Self {
        let painter = Painter::for_stdout();
        Self { format, painter, namer, has_warned: false, pods: Default::default() }
    }

    /// Ends when the only server has gone, or the output's reader.
    pub async fn run(mut self, mut messages: Receiver<Message>) -> Result<()> {
        let mut batch = Vec::new();
        while messages.recv_many(&mut batch, super::BACKLOG).await > 0 {
            self.learn_names(&batch).await;
            let (mut out, mut written) = (BufWriter::new(io::stdout().lock()), Ok(()));
            for message in batch.drain(..) {
                match message {
                    Message::Line(server, line) => {
                        written = written.and_then(|()| self.write(&mut out, &server, &line));
                    }
                    Message::Pods(pods) => {
                        self.pods[1] = std::mem::replace(&mut self.pods[0], pods)
                    }
                    Message::Note(text) => note(&text),
                    Message::Ended(error) => return Err(error),
                }
            }
            match written.and_then(|()| out.flush()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                result => result.context("cannot write the output")?,
            }
        }
        Ok(())
    }

    async fn learn_names(&mut self, batch: &[Message]) {
        let Some(namer) = &mut self.namer else { return };
        let clients = batch.iter().filter_map(|message| match message {
            Message::Line(_, line) => Some(line.query.as_ref()?.client),
            _ => None,
        });
        if let Err(error) = namer.learn(clients).await
            && !std::mem::replace(&mut self.has_warned, true)
        {
            note(&format!("{error:#}"));
        }
    }

    fn write(&self, out: &mut impl Write, server: &str, line: &Line) -> io::Result<()> {
        if let Some(seen) = &line.query {
            let listed = self.pods.iter().find_map(|pods| pods.get(&seen.client).cloned());
            let pod = listed.or_else(|| self.namer.as_ref()?.name(seen.client));
            match self.format {
                Format::Text => writeln!(out, "{}", self.text(seen, pod))?,
                Format::Json => {
                    writeln!(out, "{}", serde_json::to_string(&Row { seen, pod, server })?)?
                }
            }
        }
        match (line.missed, self.format) {
            (0, _) => Ok(()),
            (missed, Format::Json) => {
                writeln!(out, "{}", json!({"missed": missed, "server": server}))
            }
            (missed, Format::Text) => {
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
            "NOERROR" => PLAIN,
            "NXDOMAIN" => DOUBTFUL,
            _ => BAD,
        };
        let mut source = seen.directive.clone().unwrap_or("-".into());
        source.extend(seen.upstream.iter().map(|upstream| format!(" {upstream}")));
        let more = seen.records.saturating_sub(seen.answer.len());
        let more = (more > 0).then(|| format!("and {more} more"));
        let answer: Vec<_> = seen.answer.iter().chain(&more).chain(&seen.error).cloned().collect();
        let cells = [
            (FAINT, clock.to_owned()),
            (PLAIN, format!("{client:20}  {qtype:5} {name:36}")),
            (style, format!("{rcode:8}")),
            (FAINT, format!("{:>6}  {source}", time(Some(seen.seconds)))),
            (PLAIN, answer.join(" ")),
        ];
        let filled = cells.into_iter().filter(|(_, text)| !text.is_empty());
        filled.map(|(style, text)| self.painter.paint(style, text)).collect::<Vec<_>>().join("  ")
    }
}

fn note(text: &str) {
    _ = writeln!(io::stderr(), "portolan: {}", escape(text));
}

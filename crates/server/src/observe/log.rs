//! `log`: a line for each query, in CoreDNS's format or as JSON.

use std::fmt::{self, Write};
use std::net::IpAddr;

use k8s_openapi::jiff::Timestamp;
use portolan_corefile::config::{LogClasses, LogPart};
use portolan_engine::{Answered, Block, Outcome, PolicyEffect};
use portolan_wire::{Answer, MAX_MESSAGE, Rcode, Section, Type};
use serde_json::{Value, json};

use crate::output;

#[inline]
pub fn write(block: &Block, outcome: &Outcome<'_>, answered: &Answered<'_>) {
    let names = || answered.found.into_iter().chain([answered.query.question.name]);
    if let Some(rule) = block.config.log.iter().find(|rule| names().any(|it| rule.names.covers(it)))
        && (is_logged(rule.classes, answered.answer)
            || (rule.classes.denial && answered.policy.is_some()))
    {
        let mut line = String::with_capacity(160);
        if rule.format != [LogPart::Json] {
            line.push_str("[INFO] ");
        }
        _ = format(&mut line, &rule.format, block, outcome, answered);
        if let Some(decision) = answered.policy.filter(|_| rule.format != [LogPart::Json]) {
            _ = match decision.effect {
                PolicyEffect::Denied => write!(line, " denied by {decision}"),
                PolicyEffect::WouldDeny => write!(line, " would be denied by {decision}"),
            };
        }
        output::line(line);
    }
}

/// Appends `parts` to `line`, with their values for this query.
pub fn format(
    line: &mut String,
    parts: &[LogPart],
    block: &Block,
    outcome: &Outcome<'_>,
    answered: &Answered<'_>,
) -> fmt::Result {
    parts.iter().try_for_each(|part| write_part(line, part, block, outcome, answered))
}

fn is_logged(classes: LogClasses, answer: &Answer) -> bool {
    let no_data = || {
        answer.section(Section::Answer).next().is_none()
            && answer.section(Section::Authority).any(|record| record.rtype == Type::SOA)
    };
    match answer.rcode {
        Rcode::NXDOMAIN => classes.denial,
        Rcode::NOERROR if classes.success != classes.denial && no_data() => classes.denial,
        Rcode::NOERROR => classes.success,
        _ => classes.error,
    }
}

fn write_part(
    line: &mut String,
    part: &LogPart,
    block: &Block,
    outcome: &Outcome<'_>,
    answered: &Answered<'_>,
) -> fmt::Result {
    let Outcome { client, size, received, .. } = outcome;
    let Answered { query, written, .. } = answered;
    match part {
        LogPart::Text(text) => line.write_str(text),
        LogPart::Type => write!(line, "{}", query.question.qtype),
        LogPart::Name => write!(line, "{}", answered.name().to_lowercase()),
        LogPart::Class => write!(line, "{}", query.question.class),
        LogPart::Proto => line.write_str(client.transport.name()),
        LogPart::Remote => write_host(line, client.address.ip()),
        LogPart::Local => write_host(line, client.local),
        LogPart::Size => write!(line, "{size}"),
        LogPart::Port => write!(line, "{}", client.address.port()),
        LogPart::Duration => write!(line, "{}s", received.elapsed().as_nanos() as f64 / 1e9),
        LogPart::Rcode => write!(line, "{}", written.rcode),
        LogPart::ReplySize => write!(line, "{}", written.len),
        LogPart::ReplyFlags => line.write_str(&written.flags().collect::<Vec<_>>().join(",")),
        LogPart::Bufsize if client.transport.is_stream() => write!(line, "{MAX_MESSAGE}"),
        LogPart::Bufsize => write!(line, "{}", query.udp_size()),
        LogPart::DnssecOk => write!(line, "{}", query.dnssec_ok()),
        LogPart::Id => write!(line, "{}", query.id),
        LogPart::Opcode => write!(line, "{}", query.opcode),
        LogPart::Meta(label) => {
            line.write_str(block.metadata(label, outcome, answered).as_deref().unwrap_or("-"))
        }
        LogPart::Json => write!(line, "{}", json(block, outcome, answered)),
    }
}

fn json(block: &Block, outcome: &Outcome<'_>, answered: &Answered<'_>) -> Value {
    let Answered { query, written, .. } = answered;
    let (client, pod) = (outcome.client, outcome.pod());
    json!({
        "time": Timestamp::now().to_string(),
        "client": client.address.ip().to_string(),
        "port": client.address.port(),
        "namespace": pod.map(|pod| pod.namespace()),
        "pod": pod.map(|pod| pod.name()),
        "proto": client.transport.name(),
        "id": query.id,
        "name": answered.name().to_lowercase().to_string(),
        "asked": answered.found.map(|_| query.question.name.to_lowercase().to_string()),
        "type": query.question.qtype.to_string(),
        "class": query.question.class.to_string(),
        "size": outcome.size,
        "rcode": written.rcode.to_string(),
        "flags": written.flags().collect::<Vec<_>>(),
        "stale": answered.is_stale(),
        "rsize": written.len,
        "duration": outcome.received.elapsed().as_secs_f64(),
        "directive": answered.reason.directive().map(|directive| directive.name()),
        "upstream": answered.upstream.map(|upstream| &*upstream.address),
        "policy": answered.policy.map(|decision| {
            json!({"name": decision.policy, "rule": decision.rule, "effect": decision.effect.name()})
        }),
        "view": block.config.view.as_ref().map(|view| &view.name),
    })
}

fn write_host(line: &mut String, address: IpAddr) -> fmt::Result {
    match address {
        IpAddr::V4(v4) => write!(line, "{v4}"),
        IpAddr::V6(v6) => write!(line, "[{v6}]"),
    }
}

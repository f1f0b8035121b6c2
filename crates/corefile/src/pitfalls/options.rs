//! Finds options and arguments that have no effect, within one directive.

use portolan_wire::{Name, NameBuf};

use super::{MAX_COMPARED, Written};
use crate::config::{AclAction, AclRule, Forward, LogPart, Transport, Upstream, Zones};
use crate::problems::Diagnostics;
use crate::syntax::Node;
use crate::word::Word;

pub(super) fn notice(written: Written<'_>, report: &mut Diagnostics) {
    hosts(written, report);
    log(written, report);
    for (word, tap) in written.each("dnstap", &written.block.dnstap) {
        placeholders(word, &tap.extra, report);
    }
    acl(written, report);
    cluster_ttl(written, report);
    gateway_transfer(written, report);
    let lines = written.lines.iter().filter(|line| line.name.text == "forward");
    let forwards = written.each("forward", &written.block.forward);
    for (place, (line, (word, settings))) in lines.zip(forwards).enumerate() {
        forward(line, settings, report);
        if place + 1 == written.block.forward.len()
            && (!settings.next.is_empty() || settings.next_on_nodata)
        {
            let message = "`next` passes a query to a later `forward`, and there is none; add one, \
                           or write `failover` to try the next upstream";
            report.notice(word, message);
        }
        own_address(written, word, settings, report);
    }
}

fn hosts(written: Written<'_>, report: &mut Diagnostics) {
    for (word, hosts) in written.each("hosts", &written.block.hosts) {
        let mut names = hosts.inline.iter().map(|(_, name)| name.as_name()).take(MAX_COMPARED);
        if let Some(name) = names.clone().find(|&name| !hosts.zones.covers(name)) {
            report.notice(
                word,
                format!("{name} is outside the zones of this `hosts`, so it is not served; add its zone, or move it to a block for that zone"),
            );
        }
        if let Some(Ok(zone)) = hosts.path.to_str().map(str::parse::<NameBuf>)
            && !zone.as_name().is_root()
            && names.any(|name| name.is_within(zone.as_name()))
        {
            report.notice(
                word,
                format!("the first word after `hosts` is a file, not a zone; write `hosts /dev/null {zone}`"),
            );
        }
    }
}

fn log(written: Written<'_>, report: &mut Diagnostics) {
    let logs = written.each("log", &written.block.log);
    for (place, &(word, log)) in logs.iter().enumerate() {
        placeholders(word, &log.format, report);
        if let Some((earlier, _)) =
            logs[..place].iter().find(|(_, one)| includes(&one.names, &log.names))
        {
            let earlier = earlier.place();
            report.notice(
                word,
                format!("this `log` is never used, since the one at {earlier} covers its names; put the narrower first, or merge their classes"),
            );
        }
    }
}

fn placeholders(word: &Word, format: &[LogPart], report: &mut Diagnostics) {
    let texts = format.iter().filter_map(|part| match part {
        LogPart::Text(text) => Some(text),
        _ => None,
    });
    let braced =
        texts.flat_map(|text| text.split('{').skip(1)).filter_map(|rest| rest.split_once('}'));
    for (name, _) in braced.take(MAX_COMPARED) {
        let bare = name.trim_start_matches('>');
        let is_word = bare.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
        if is_word && (1..=40).contains(&bare.len()) {
            let hint = LogPart::suggest(name);
            report.notice(
                word,
                format!("`{{{name}}}` is no placeholder, so it is logged as it is; {hint}"),
            );
        }
    }
}

fn includes(wider: &Zones, narrower: &Zones) -> bool {
    narrower.0.len() <= MAX_COMPARED && narrower.iter().all(|zone| wider.covers(zone))
}

fn acl(written: Written<'_>, report: &mut Diagnostics) {
    let lists = written.each("acl", &written.block.acl);
    let takes_all = |rule: &AclRule| rule.types.is_none() && rule.sources.is_none();
    for (word, list) in &lists {
        if list.rules.iter().rev().skip(1).any(takes_all) {
            let message = "a rule with no `type` or `net` matches every query, so the rules after \
                           it are never reached; put it last";
            report.notice(word, message);
        }
    }
    let mut rules = written.block.acl.iter().flat_map(|list| &list.rules);
    if let Some((word, _)) = lists.last()
        && rules.clone().any(|rule| !takes_all(rule))
        && rules.all(|rule| rule.action == AclAction::Allow)
    {
        let message = "this `acl` turns nothing away, since a query that matches no rule is \
                       allowed; end it with `block`";
        report.notice(word, message);
    }
}

fn cluster_ttl(written: Written<'_>, report: &mut Diagnostics) {
    let Some(cache) = &written.block.cache else { return };
    for (word, cluster) in written.each("kubernetes", &written.block.kubernetes) {
        let (ttl, most) = (cluster.ttl, cache.success.max_ttl);
        let mut lines = written.lines.iter().filter(|line| line.name.text == "kubernetes");
        let is_written = lines.any(|line| option(line, "ttl").is_some());
        if is_written && ttl > most && includes(&cache.zones, &cluster.zones) {
            report.notice(
                word,
                format!("`cache` lowers this `ttl {ttl}` to {most}; raise the cache's TTL too, or leave the cluster's zone out of the cache's"),
            );
        }
    }
}

fn gateway_transfer(written: Written<'_>, report: &mut Diagnostics) {
    let Some(gateway) = &written.block.k8s_gateway else { return };
    for (word, transfer) in written.each("transfer", &written.block.transfer) {
        let mut zones = gateway.zones.iter().take(MAX_COMPARED);
        if let Some(zone) = zones.find(|&zone| transfer.zones.covers(zone)) {
            report.notice(
                word,
                format!("the names of `k8s_gateway` in {zone} cannot be transferred; have the other server forward that zone here"),
            );
        }
    }
}

fn option<'a>(line: &'a Node, name: &str) -> Option<&'a Word> {
    line.block.iter().flatten().map(|option| &option.name).find(|word| word.text == name)
}

fn forward(line: &Node, forward: &Forward, report: &mut Diagnostics) {
    let is_plain = |upstream: &Upstream| match upstream {
        Upstream::Address { transport, .. } | Upstream::Host { transport, .. } => {
            *transport == Transport::Plain
        }
        Upstream::File(_) => true,
    };
    if let Some(word) = option(line, "tls_servername").or(option(line, "tls"))
        && forward.to.iter().all(is_plain)
    {
        let message = format!(
            "{word} has no effect, and queries go unencrypted; write `tls://` ahead of each upstream"
        );
        report.notice(word, message);
    }
    if let Some(word) = option(line, "doh_method").filter(|_| forward.to.iter().all(is_plain)) {
        report.notice(word, "`doh_method` has no effect; write `https://` ahead of each upstream");
    }
    if let Some(word) = option(line, "prefer_udp").filter(|_| forward.force_tcp) {
        report.notice(word, "`prefer_udp` has no effect beside `force_tcp`; delete one of them");
    }
    let from = forward.from.as_name();
    let is_apart = |zone: &Name<'_>| !zone.is_within(from) && !from.is_within(*zone);
    if let Some((word, zone)) = option(line, "except").zip(forward.except.iter().find(is_apart)) {
        report.notice(
            word,
            format!(
                "{zone} is not within {from}, so `except` has no effect; write the zone in full"
            ),
        );
    }
}

/// Unless a rule changes the name, the query comes back to the same block.
fn own_address(
    Written { block, .. }: Written<'_>,
    word: &Word,
    forward: &Forward,
    report: &mut Diagnostics,
) {
    let is_own = |upstream: &Upstream| {
        matches!(upstream, Upstream::Address { address, .. }
            if address.ip().is_loopback() && block.keys.iter().any(|key| key.port == address.port()))
    };
    if block.binds.is_empty()
        && block.rewrite.is_empty()
        && block.view.is_none()
        && forward.to.iter().any(is_own)
    {
        let message = "this `forward` sends queries back to its own block, since that listens on \
                       loopback too; name another server";
        report.notice(word, message);
    }
}

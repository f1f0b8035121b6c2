//! `hosts`, `acl`, `dns64`, `chaos`, `loadbalance` and `bufsize`.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::config::{
    Acl, AclAction, AclRule, Block, Chaos, Dns64, Hosts, Loadbalance, Zones, hosts_address,
};
use crate::line::{Line, Options};

pub(super) fn hosts(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Hosts> = &[
        ("ttl", |hosts, line| hosts.ttl = line.number(1..=65535)),
        ("no_reverse", |hosts, _| hosts.no_reverse = true),
        ("reload", |hosts, line| hosts.reload = Some(line.duration(..)).filter(|d| !d.is_zero())),
        ("fallthrough", |hosts, line| hosts.fallthrough = line.zones_or_root()),
        ("fallthrough_unsupported", |hosts, _| hosts.fallthrough_unsupported = true),
    ];
    let mut hosts = Hosts {
        path: if line.has_more() { line.path() } else { "/etc/hosts".into() },
        zones: line.zones_or_block(),
        inline: Vec::new(),
        ttl: 3600,
        no_reverse: false,
        reload: Some(Duration::from_secs(5)),
        fallthrough: Zones::default(),
        fallthrough_unsupported: false,
    };
    let parent = line.name;
    line.lines(|line| match hosts_address(&line.name.text) {
        Some(address) => {
            hosts.inline.extend(line.each(Line::domain).into_iter().map(|name| (address, name)));
        }
        None if line.name.text.contains(['.', ':']) => {
            line.abandon(format!("{} is not an IP address; write `ADDRESS NAME...`", line.name));
        }
        None => line.option(parent, &mut hosts, OPTIONS),
    });
    if hosts.fallthrough_unsupported && hosts.fallthrough.0.is_empty() {
        line.conflict("`fallthrough_unsupported` needs `fallthrough` too");
    }
    block.hosts = Some(hosts);
}

pub(super) fn acl(block: &mut Block, line: &mut Line<'_, '_>) {
    const ACTIONS: &Options<Vec<AclRule>> = &[
        ("allow", |rules, line| rules.push(acl_rule(AclAction::Allow, line))),
        ("block", |rules, line| rules.push(acl_rule(AclAction::Block, line))),
        ("filter", |rules, line| rules.push(acl_rule(AclAction::Filter, line))),
        ("drop", |rules, line| rules.push(acl_rule(AclAction::Drop, line))),
    ];
    let (parent, zones, mut rules) = (line.name, line.zones_or_block(), Vec::new());
    line.lines(|line| {
        match ACTIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&line.name.text)) {
            Some((_, read)) => read(&mut rules, line),
            None => line.option(parent, &mut rules, ACTIONS),
        }
    });
    block.acl.push(Acl { zones, rules });
}

fn acl_rule(action: AclAction, line: &mut Line<'_, '_>) -> AclRule {
    // Within a list, `None` is the `*` that matches everything.
    let (mut types, mut sources) = (Vec::new(), Vec::new());
    let is_heading = |word: &str| ["type", "net"].iter().any(|h| h.eq_ignore_ascii_case(word));
    while line.has_more()
        && let Some(is_type) = line.choice(&[("type", true), ("net", false)])
    {
        loop {
            match (is_type, line.keyword("*")) {
                (true, true) => types.push(None),
                (true, false) => types.push(line.parsed("a record type")),
                (false, true) => sources.push(None),
                (false, false) => sources.push(line.value("an address or a network", network)),
            }
            if line.peek().is_none_or(is_heading) {
                break;
            }
        }
    }
    AclRule { action, types: listed(types), sources: listed(sources) }
}

fn listed<T>(items: Vec<Option<T>>) -> Option<Vec<T>> {
    items.into_iter().collect::<Option<Vec<T>>>().filter(|items| !items.is_empty())
}

/// Clients are compared as IPv4 even on a socket of both families, so mapped networks are too.
fn network(text: &str) -> Result<IpNet, String> {
    let single = text.parse::<IpAddr>().map(IpNet::from);
    let network = single.or_else(|_| text.parse().map_err(|_| String::new()))?.trunc();
    Ok(match (network, network.addr().to_canonical()) {
        (IpNet::V6(v6), IpAddr::V4(v4)) => Ipv4Net::new_assert(v4, v6.prefix_len() - 96).into(),
        _ => network,
    })
}

pub(super) fn dns64(block: &mut Block, line: &mut Line<'_, '_>) {
    const WELL_KNOWN: Ipv6Net =
        Ipv6Net::new_assert(Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96);
    const OPTIONS: &Options<Dns64> = &[
        ("prefix", dns64_prefix),
        ("translate_all", |dns64, _| dns64.translate_all = true),
        ("allow_ipv4", |dns64, _| dns64.allow_ipv4 = true),
    ];
    let default = Dns64 { prefix: WELL_KNOWN, translate_all: false, allow_ipv4: false };
    let dns64 = block.dns64.get_or_insert(default);
    if line.has_more() {
        dns64_prefix(dns64, line);
    }
    line.options(dns64, OPTIONS);
}

fn dns64_prefix(dns64: &mut Dns64, line: &mut Line<'_, '_>) {
    let prefix = line.value("an IPv6 prefix", |text| {
        let prefix: Ipv6Net = text.parse().map_err(|_| String::new())?;
        match prefix.prefix_len() {
            len @ 32..=96 if len % 8 == 0 => Ok(prefix.trunc()),
            _ => Err("its length must be a multiple of 8, from 32 to 96".into()),
        }
    });
    dns64.prefix = prefix.unwrap_or(dns64.prefix);
}

pub(super) fn chaos(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut words = std::mem::take(&mut line.rest).iter().map(|word| word.text.clone());
    let version = words.next().unwrap_or(concat!("Portolan-", env!("CARGO_PKG_VERSION")).into());
    let mut authors: Vec<_> = words.collect();
    authors.sort();
    authors.dedup();
    if authors.is_empty() {
        authors.push("The Portolan authors".into());
    }
    block.chaos = Some(Chaos { version, authors });
}

pub(super) fn loadbalance(block: &mut Block, line: &mut Line<'_, '_>) {
    if line.keyword("weighted") {
        line.abandon("`weighted` is not supported: `loadbalance` has only `round_robin`");
    } else if line.has_more() {
        line.choice(&[("round_robin", ())]);
    }
    const OPTIONS: &Options<Loadbalance> = &[("prefer", |loadbalance, line| {
        loadbalance.prefer.extend(line.each(|line| line.value("a network", network)));
    })];
    line.options(block.loadbalance.get_or_insert_default(), OPTIONS);
}

pub(super) fn bufsize(block: &mut Block, line: &mut Line<'_, '_>) {
    block.bufsize = Some(if line.has_more() { line.number(512..=4096) } else { 1232 });
}

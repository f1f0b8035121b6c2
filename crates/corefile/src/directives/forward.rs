//! `forward`.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use portolan_wire::{NameBuf, Rcode};

use crate::config::{Block, Forward, KeyPair, Policy, Tls, Transport, Upstream};
use crate::line::{Line, Options};
use crate::values::{is_host_name, parse_address, parse_port};

struct Draft {
    forward: Forward,
    tls_servername: Option<String>,
}

const OPTIONS: &Options<Draft> = &[
    ("except", |d, line| d.forward.except.0.extend(line.zones().0)),
    ("force_tcp", |d, _| d.forward.force_tcp = true),
    ("prefer_udp", |d, _| d.forward.prefer_udp = true),
    ("expire", |d, line| d.forward.expire = line.duration(..)),
    ("max_age", |d, line| d.forward.max_age = Some(line.duration(..)).filter(|age| !age.is_zero())),
    ("max_idle_conns", |d, line| d.forward.max_idle_conns = limit(line)),
    ("read_timeout", |d, line| d.forward.read_timeout = line.duration(Duration::from_nanos(1)..)),
    ("max_fails", |d, line| d.forward.max_fails = line.number(0..=u32::MAX)),
    ("max_connect_attempts", |d, line| {
        d.forward.max_connect_attempts = Some(line.number(0..=u32::MAX));
    }),
    ("tls", |d, line| d.forward.tls = tls(line)),
    ("tls_servername", |d, line| d.tls_servername = line.value("a server name", server_name)),
    ("policy", |d, line| {
        let policies = [
            ("random", Policy::Random),
            ("round_robin", Policy::RoundRobin),
            ("sequential", Policy::Sequential),
        ];
        d.forward.policy = line.choice(&policies).unwrap_or_default();
    }),
    ("health_check", health_check),
    ("max_concurrent", |d, line| d.forward.max_concurrent = limit(line)),
    ("next", |d, line| d.forward.next.extend(line.each(Line::rcode))),
    ("next_on_nodata", |d, _| d.forward.next_on_nodata = true),
    ("failfast_all_unhealthy_upstreams", |d, _| d.forward.failfast_all_unhealthy_upstreams = true),
    ("failover", |d, line| {
        let rcodes = line.each(Line::rcode);
        if rcodes.contains(&Rcode::NOERROR) {
            line.conflict("NOERROR is not a failure, so `failover` cannot list it");
        }
        d.forward.failover.extend(rcodes);
    }),
    ("source_address", |d, line| {
        d.forward.source_address = line.value("an IP address", parse_address);
    }),
    ("resolver", |d, line| {
        d.forward.resolver = line.each(|line| {
            line.value("an IP address, with or without a port", |text| {
                let bare = parse_address(text).map(|address| SocketAddr::new(address, 53));
                bare.or_else(|reason| text.parse().map_err(|_| reason))
            })
        });
    }),
];

pub(super) fn forward(block: &mut Block, line: &mut Line<'_, '_>) {
    let zones = line.zone().unwrap_or_default();
    let from = zones.first().cloned().unwrap_or(NameBuf::ROOT);
    if zones.len() > 1 {
        line.notice(format!("{} spans several zones; only {from} is forwarded", line.last));
    }
    let to = line.each(|line| line.value("an upstream", upstream));
    if to.len() > Forward::MAX_UPSTREAMS {
        line.conflict(format!("`forward` takes at most {} upstreams", Forward::MAX_UPSTREAMS));
    }
    let mut draft = Draft { forward: Forward::new(from, to), tls_servername: None };
    line.options(&mut draft, OPTIONS);

    for upstream in &mut draft.forward.to {
        if let Upstream::Address { transport, .. } | Upstream::Host { transport, .. } = upstream
            && let Transport::Tls { server_name } = transport
            && let Some(shared) = &draft.tls_servername
            && server_name.replace(shared.clone()).is_some()
        {
            line.conflict("name the server with `%NAME` or with `tls_servername`, not both");
        }
    }
    block.forward.push(draft.forward);
}

/// Reads one upstream as `forward` takes it. The error is the reason.
impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        upstream(text)
    }
}

/// `[SCHEME://]HOST[%SCOPE][:PORT]`, or a file. With TLS the scope is the server's name.
fn upstream(text: &str) -> Result<Upstream, String> {
    let (tls, rest) = match text.split_once("://") {
        None if is_file(text) => return Ok(Upstream::File(text.into())),
        None => (false, text),
        Some(("dns", rest)) => (false, rest),
        Some(("tls", rest)) => (true, rest),
        Some(("https", _)) => return Err("DNS over HTTPS is not supported; use `tls://`".into()),
        Some(_) => return Err("the schemes are `dns://` and `tls://`".into()),
    };
    let (host, port) = split_port(rest);
    let port = port.map_or(Ok(if tls { 853 } else { 53 }), parse_port)?;
    let (host, scope) = host.split_once('%').map_or((host, None), |(h, scope)| (h, Some(scope)));
    let host = host.trim_matches(['[', ']']);
    let scope = scope.map(|scope| scope.trim_end_matches(']'));
    let (transport, interface) = match tls {
        true => (Transport::Tls { server_name: scope.map(server_name).transpose()? }, None),
        false => (Transport::Plain, scope.map(String::from)),
    };
    match parse_address(host) {
        _ if port == 0 => Err("its port is 0".into()),
        Ok(IpAddr::V4(_)) | Err(_) if interface.is_some() => {
            Err("`%` gives an IPv6 address's interface, or after `tls://` a server name".into())
        }
        Ok(ip) => Ok(Upstream::Address { address: (ip, port).into(), interface, transport }),
        Err(_) if is_host_name(host) => Ok(Upstream::Host { name: host.into(), port, transport }),
        Err(_) => Err("write an IP address, a host name or the path of a resolv.conf".into()),
    }
}

/// The file may exist only in the pod, so its name has to tell.
fn is_file(text: &str) -> bool {
    let is_network = text.parse::<ipnet::IpNet>().is_ok();
    (text.contains('/') && !is_network) || text.ends_with(".conf") || Path::new(text).is_file()
}

fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        // Otherwise the colon is an IPv6 address's own.
        Some((host, port)) if !host.contains(':') || host.contains([']', '%']) => {
            (host, Some(port))
        }
        _ => (text, None),
    }
}

fn server_name(text: &str) -> Result<String, String> {
    let valid = is_host_name(text) || parse_address(text).is_ok();
    if valid { Ok(text.into()) } else { Err("the server's name is not a host name".into()) }
}

/// Zero is no limit.
fn limit(line: &mut Line<'_, '_>) -> Option<usize> {
    Some(line.number(0..=i32::MAX as usize)).filter(|&limit| limit > 0)
}

fn tls(line: &mut Line<'_, '_>) -> Tls {
    let client = (line.rest.len() >= 2).then(|| KeyPair { cert: line.path(), key: line.path() });
    Tls { client, ca: line.has_more().then(|| line.path()) }
}

fn health_check(draft: &mut Draft, line: &mut Line<'_, '_>) {
    let check = &mut draft.forward.health_check;
    check.interval = line.duration(..);
    while line.has_more() {
        match line.choice(&[("no_rec", false), ("domain", true)]) {
            Some(false) => check.recursion_desired = false,
            Some(true) => check.domain = line.domain().unwrap_or(NameBuf::ROOT),
            None => break,
        }
    }
}

//! `bind`, `multisocket`, `timeouts`, `reload`, the HTTP endpoints, `pprof` and `debug`.

use std::time::Duration;

use crate::config::{Bind, BindTarget, Block, HttpAddress, Prometheus, Ready, Reload, Timeouts};
use crate::line::{Line, Options};
use crate::values::{is_host_name, parse_address, parse_duration, parse_http_address};

const SECOND: Duration = Duration::from_secs(1);

const MAX_BIND_TARGETS: usize = 256;

pub(super) fn bind(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut bind = Bind { targets: bind_targets(line), except: Vec::new() };
    line.options(&mut bind, &[("except", |bind, line| bind.except.extend(bind_targets(line)))]);
    if bind.targets.len().max(bind.except.len()) > MAX_BIND_TARGETS {
        return line.conflict(format!("`bind` takes at most {MAX_BIND_TARGETS} addresses"));
    }
    block.binds.push(bind);
}

fn bind_targets(line: &mut Line<'_, '_>) -> Vec<BindTarget> {
    // Linux allows 15 bytes. A VLAN is named as in `eth0.100`.
    let is_interface =
        |text: &str| text.len() < 16 && text.split('.').next().is_some_and(is_host_name);
    line.each(|line| {
        line.value("an IP address or the name of an interface", |text| match parse_address(text) {
            Err(_) if is_interface(text) => Ok(BindTarget::Interface(text.into())),
            address => address.map(BindTarget::Address),
        })
    })
}

/// With no number, it asks for a socket for each core, which is the default here.
pub(super) fn multisocket(block: &mut Block, line: &mut Line<'_, '_>) {
    block.multisocket = line.has_more().then(|| line.number(1..=1024));
}

pub(super) fn timeouts(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Timeouts> = &[
        ("read", |timeouts, line| timeouts.read = timeout(line)),
        ("write", |timeouts, line| timeouts.write = timeout(line)),
        ("idle", |timeouts, line| timeouts.idle = timeout(line)),
        ("maxtcpqueries", |timeouts, line| {
            timeouts.max_tcp_queries =
                (!line.keyword("-1")).then(|| line.number(1..=u32::MAX.into()));
        }),
    ];
    if line.block.is_empty() {
        line.conflict("`timeouts` needs `read`, `write`, `idle` or `maxtcpqueries` in braces");
    }
    line.options(&mut block.timeouts, OPTIONS);
}

/// Only here is a bare number a count of seconds.
fn timeout(line: &mut Line<'_, '_>) -> Duration {
    let parse =
        |text: &str| text.parse().map(Duration::from_secs).or_else(|_| parse_duration(text));
    line.duration_by(parse, SECOND..=24 * 3600 * SECOND)
}

pub(super) fn reload(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut reload = Reload::default();
    if line.has_more() {
        reload.interval = line.duration(2 * SECOND..);
    }
    if line.has_more() {
        reload.jitter = line.duration(..);
        if !reload.jitter.is_zero() && reload.jitter < SECOND {
            line.refuse("the jitter must be 0, or at least 1s");
        }
    }
    reload.jitter = reload.jitter.min(reload.interval / 2);
    block.reload = Some(reload);
}

pub(super) fn health(block: &mut Block, line: &mut Line<'_, '_>) {
    let health = block.health.get_or_insert_default();
    if let Some(address) = address(line) {
        health.address = address;
    }
    line.options(health, &[("lameduck", |health, line| health.lameduck = line.duration(..))]);
}

pub(super) fn ready(block: &mut Block, line: &mut Line<'_, '_>) {
    // The modes act alike, since losing the API server does not stop the server answering.
    const OPTIONS: &Options<()> =
        &[("monitor", |(), line| _ = line.choice(&[("until-ready", ()), ("continuously", ())]))];
    block.ready = Some(address(line).map_or_else(Ready::default, |address| Ready { address }));
    line.options(&mut (), OPTIONS);
}

pub(super) fn prometheus(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<()> = &[("runtime_metrics", |(), line| {
        line.notice("`runtime_metrics` adds nothing, since Portolan has no Go runtime");
    })];
    block.prometheus =
        Some(address(line).map_or_else(Prometheus::default, |address| Prometheus { address }));
    line.options(&mut (), OPTIONS);
}

pub(super) fn pprof(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<()> =
        &[("block", |(), line| _ = line.has_more().then(|| line.number(0..=i32::MAX)))];
    address(line);
    line.options(&mut (), OPTIONS);
    debug(block, line);
}

pub(super) fn debug(_: &mut Block, line: &mut Line<'_, '_>) {
    line.notice("`pprof` and `debug` are accepted, and do nothing in Portolan");
}

/// The address to listen on, if one is written.
fn address(line: &mut Line<'_, '_>) -> Option<HttpAddress> {
    if line.has_more() { line.value("an address to listen on", parse_http_address) } else { None }
}

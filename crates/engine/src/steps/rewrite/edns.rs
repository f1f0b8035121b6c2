//! `rewrite edns0`: changes the options that go upstream.

use std::net::IpAddr;

use portolan_corefile::config::{EdnsAction, EdnsData, EdnsRule, Rewrite, RewriteRule};
use portolan_wire::text::NameText;
use portolan_wire::{Name, Options, Question, Subnet};

use crate::Pods;
use crate::lookup::{Interrupt, Lookup};
use crate::metadata::Labeller;

pub enum Effect {
    Applied,
    Skipped,
    TooLong,
}

/// `asked` is the name that came to the block, before any rule changed it.
pub fn apply(
    rule: &EdnsRule,
    question: Question<'_>,
    asked: Name<'_>,
    labeller: Option<&Labeller>,
    lookup: &mut Lookup<'_>,
) -> Result<Effect, Interrupt> {
    let client = lookup.client;
    if matches!(&rule.data, EdnsData::Meta(label) if label.is_of_client())
        && let Some(identifier) = labeller.and_then(|own| own.identifier(asked))
    {
        lookup.await_pod(identifier)?;
    }
    let mut put = |data: &[u8]| put(rule, data, lookup.options);
    let mut put_address = |address| match address {
        IpAddr::V4(v4) => put(&v4.octets()),
        IpAddr::V6(v6) => put(&v6.octets()),
    };
    let ip = client.address.ip();
    Ok(match &rule.data {
        EdnsData::Fixed(bytes) => put(bytes),
        &EdnsData::Subnet(v4, v6) => {
            put(Subnet::new(ip, if ip.is_ipv4() { v4 } else { v6 }).as_bytes())
        }
        EdnsData::Name => put(NameText::new(question.name).as_bytes()),
        EdnsData::Type => put(&question.qtype.0.to_be_bytes()),
        EdnsData::ClientIp => put_address(ip),
        EdnsData::ClientPort => put(&client.address.port().to_be_bytes()),
        EdnsData::Protocol => put(client.transport.name().as_bytes()),
        EdnsData::ServerIp => put_address(client.local),
        EdnsData::ServerPort => put(&lookup.port.to_be_bytes()),
        EdnsData::Meta(label) => {
            match labeller
                .and_then(|own| own.value(label, asked, ip, Pods(lookup.clusters), lookup.now))
            {
                Some(value) if !value.is_empty() => put(value.as_bytes()),
                // CoreDNS would pass on the client's own option, so a client with no pod could
                // name any tenant.
                _ if matches!(rule.action, EdnsAction::Set | EdnsAction::Replace) => {
                    Options::remove(lookup.options, rule.code);
                    Effect::Skipped
                }
                _ => Effect::Skipped,
            }
        }
    })
}

/// Removes the options that only `unreached` rules name. They are still as the client wrote them,
/// so it could name any tenant by asking for a name at which the rules stop early.
pub fn withhold(reached: &[Rewrite], unreached: &[Rewrite], options: &mut Vec<u8>) {
    let code_of = |one: &Rewrite| match &one.rule {
        RewriteRule::Edns(rule) => Some(rule.code),
        _ => None,
    };
    for code in unreached.iter().filter_map(code_of) {
        if code != Options::SUBNET && !reached.iter().any(|one| code_of(one) == Some(code)) {
            Options::remove(options, code);
        }
    }
}

fn put(rule: &EdnsRule, data: &[u8], options: &mut Vec<u8>) -> Effect {
    let is_present = Options(options).get(rule.code).is_some();
    // As in CoreDNS, only fixed data goes beside an option that is there already.
    let goes_beside = matches!(rule.data, EdnsData::Fixed(_));
    match rule.action {
        EdnsAction::Replace if !is_present => return Effect::Skipped,
        EdnsAction::Append if is_present && !goes_beside => return Effect::Skipped,
        EdnsAction::Append if Options(options).iter().any(|option| option == (rule.code, data)) => {
            return Effect::Applied;
        }
        EdnsAction::Append => {}
        EdnsAction::Set | EdnsAction::Replace | EdnsAction::Unset => {
            Options::remove(options, rule.code)
        }
    }
    let fits = rule.action == EdnsAction::Unset || Options::push(options, rule.code, data);
    if fits { Effect::Applied } else { Effect::TooLong }
}

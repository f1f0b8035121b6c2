//! `acl` allows or refuses queries by their type and their client.

use ipnet::IpNet;
use portolan_wire::Type;

use super::Block;
use crate::line::{Line, Options};
use crate::values::{Zones, parse_network};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acl {
    /// The rules apply to names in these zones.
    pub zones: Zones,
    /// The first rule that matches a query decides.
    pub rules: Vec<AclRule>,
}

/// One line of an `acl`, which matches by type and client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AclRule {
    pub action: AclAction,
    /// The query must have one of these types. `None` matches every type.
    pub types: Option<Vec<Type>>,
    /// The client must be in one of these networks. `None` matches every client.
    pub sources: Option<Vec<IpNet>>,
}

/// What an `acl` rule does with a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclAction {
    /// The query goes on to the next directive.
    Allow,
    /// The client gets REFUSED.
    Block,
    /// The client gets NOERROR with no records.
    Filter,
    /// The client gets no reply.
    Drop,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const ACTIONS: &Options<Vec<AclRule>> = &[
        ("allow", |rules, line| rules.push(rule(AclAction::Allow, line))),
        ("block", |rules, line| rules.push(rule(AclAction::Block, line))),
        ("filter", |rules, line| rules.push(rule(AclAction::Filter, line))),
        ("drop", |rules, line| rules.push(rule(AclAction::Drop, line))),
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

fn rule(action: AclAction, line: &mut Line<'_, '_>) -> AclRule {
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
                (false, false) => {
                    sources.push(line.value("an address or a network", parse_network))
                }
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

//! Draws questions from the cluster, and from each directive of a Corefile that answers or routes.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use anyhow::Result;
use portolan_corefile::config::{Block, RewriteRule, Template};
use portolan_records::{Address, Object};
use portolan_wire::{Class, Name, NameBuf, Type};

use super::questions::{ADDRESS_TYPES, AnswerOrigin, Question, Questions, below};
use super::{examples, listed};
use crate::inspect::Inspection;
use crate::verify::checks::{Check, MADE_UP, Plan};

/// This name stands for all outside names, and is reserved for such use (RFC 2606).
const OUTSIDE_NAME: &str = "example.com";

/// This name has only IPv4 addresses, so that clients can detect DNS64 (RFC 7050, 2.2).
const IPV4_ONLY_NAME: &str = "ipv4only.arpa";

/// What `verify` asks, and the addresses behind each alias.
pub fn from_cluster(checks: impl Iterator<Item = Check>) -> impl Iterator<Item = Question> {
    checks.flat_map(|check| {
        let (name, qtype) = (check.name, check.qtype);
        let followed = ADDRESS_TYPES.iter().filter(|_| qtype == Type::CNAME);
        let origin = AnswerOrigin::Alias;
        let followed = followed.map(|&qtype| Question { name: name.clone(), qtype, origin });
        let mut questions = Vec::from_iter(followed);
        questions.insert(0, Question { name, qtype, origin: AnswerOrigin::Local });
        questions
    })
}

/// Returns the stub domains, whose names only their own servers know.
pub async fn from_corefile(
    inspection: &mut Inspection,
    questions: &mut Questions,
) -> Result<BTreeSet<NameBuf>> {
    let mut stubs = BTreeSet::new();
    for block in &inspection.config.blocks {
        add_routes(block, questions, &mut stubs)?;
        block.template.iter().try_for_each(|template| add_template(template, questions))?;
        if block.dns64.is_some() {
            let name: NameBuf = IPV4_ONLY_NAME.parse()?;
            questions.add(name.as_name(), &[Type::AAAA], AnswerOrigin::Upstream)?;
        }
    }
    add_further_cluster_names(inspection, questions)?;
    listed::add(inspection, questions).await?;
    add_rewrites(inspection, questions)?;
    Ok(stubs)
}

/// Questions that show where a zone's names are sent, without knowing any of them.
fn add_routes(
    block: &Block,
    questions: &mut Questions,
    stubs: &mut BTreeSet<NameBuf>,
) -> Result<()> {
    let forwarded =
        block.forward.iter().flat_map(|one| one.except.iter().chain([one.from.as_name()]));
    let guarded = block.acl.iter().flat_map(|acl| acl.zones.iter());
    let keys = block.keys.iter().map(|key| key.zone.as_name());
    // A zone's file may be out of reach, and a secondary's records always are.
    let copied = || block.secondary.iter().flat_map(|own| own.zones.iter());
    let whole = block.file.iter().flat_map(|file| file.zones.iter()).chain(copied());
    stubs.extend(copied().map(Name::to_buf));
    for zone in keys.chain(forwarded).chain(guarded).chain(whole) {
        let is_forwarded = block.forward.iter().any(|one| zone.is_within(one.from.as_name()));
        let cluster = block.kubernetes.iter().flat_map(|directive| directive.zones.iter());
        if zone.is_root() {
            if is_forwarded {
                let name: NameBuf = OUTSIDE_NAME.parse()?;
                questions.add(name.as_name(), &ADDRESS_TYPES, AnswerOrigin::Upstream)?;
            }
        } else if cluster.filter(|own| !own.is_root()).any(|own| zone.is_within(own)) {
            if !zone.is_reverse() {
                questions.add(zone, &[Type::A], AnswerOrigin::Local)?;
            }
        } else {
            questions.add(zone, &[Type::A, Type::AAAA, Type::SOA], AnswerOrigin::Upstream)?;
            if let Some(absent) = below(MADE_UP, zone) {
                let origin =
                    if is_forwarded { AnswerOrigin::Denial } else { AnswerOrigin::Upstream };
                questions.add(absent.as_name(), &[Type::A], origin)?;
            }
            let is_in_file = block.file.iter().any(|file| file.zones.covers(zone));
            stubs
                .extend((is_forwarded && !is_in_file && !zone.is_reverse()).then(|| zone.to_buf()));
        }
    }
    Ok(())
}

fn add_template(template: &Template, questions: &mut Questions) -> Result<()> {
    if !matches!(template.class, Class::IN | Class::ANY) {
        return Ok(());
    }
    let types = if template.rtype == Type::ANY { &ADDRESS_TYPES[..] } else { &[template.rtype] };
    let texts = template.patterns.iter().flat_map(|pattern| examples::of_pattern(&pattern.regex));
    let texts = BTreeSet::from_iter(texts);
    for zone in template.zones.iter() {
        // A pattern need not be anchored, so its example may lack the zone.
        let matching = texts.iter().filter_map(|text| match text.parse::<NameBuf>() {
            Ok(name) if name.as_name().is_within(zone) => Some(name),
            _ => below(text.trim_matches('.'), zone),
        });
        let any = [Some(zone.to_buf()), below(MADE_UP, zone)].into_iter().flatten();
        for name in matching.chain(any.filter(|_| !zone.is_root())) {
            questions.add(name.as_name(), types, AnswerOrigin::Upstream)?;
        }
    }
    Ok(())
}

/// Names that the specification does not require, and that depend on the Corefile.
fn add_further_cluster_names(inspection: &Inspection, questions: &mut Questions) -> Result<()> {
    for (index, block) in inspection.config.blocks.iter().enumerate() {
        let Some(served) = inspection.served(index) else { continue };
        let mut add = |labels: String, zone, origin| match below(&labels, zone) {
            Some(name) => questions.add(name.as_name(), &[Type::A], origin),
            None => Ok(()),
        };
        let mut namespaces = BTreeSet::new();
        for object in served.cluster.objects.objects() {
            match object {
                Object::Service(service) if !service.external.is_empty() => {
                    let labels = format!("{}.{}", service.key.name, service.key.namespace);
                    for zone in block.k8s_external.iter().flat_map(|own| own.zones.iter()) {
                        add(labels.clone(), zone, AnswerOrigin::Upstream)?;
                    }
                }
                Object::Slice(slice) => {
                    let Some(Address::Ip(IpAddr::V4(real))) =
                        slice.endpoints.first().map(|endpoint| &endpoint.address)
                    else {
                        continue;
                    };
                    let Some(domain) = served.zones.cluster_domain() else { continue };
                    // No pod has the second address, so `pods verified` denies its name, and `pods
                    // insecure` answers it.
                    let addresses = [*real, Ipv4Addr::new(192, 0, 2, 1)];
                    let count = if namespaces.is_empty() { 2 } else { 1 };
                    if namespaces.insert(slice.key.namespace.clone()) {
                        for address in &addresses[..count] {
                            let label = address.to_string().replace('.', "-");
                            let labels = format!("{label}.{}.pod", slice.key.namespace);
                            add(labels, domain, AnswerOrigin::Local)?;
                        }
                    }
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn add_rewrites(inspection: &Inspection, questions: &mut Questions) -> Result<()> {
    let mut known = None;
    for rewrite in inspection.config.blocks.iter().flat_map(|block| &block.rewrite) {
        let names = match &rewrite.rule {
            RewriteRule::Name { from, to, .. } => {
                let known = known.get_or_insert_with(|| {
                    let plan = Plan::new(inspection);
                    let all = from_cluster(plan.checks()).chain(questions.iter());
                    let names =
                        all.filter(|one| one.qtype == Type::A).map(|one| one.name.to_string());
                    Vec::from_iter(names.filter(|name| !name.contains(MADE_UP)))
                });
                [examples::traced_back(from, to, known), examples::of_match(from)].concat()
            }
            RewriteRule::Rcode { name, .. } => examples::of_match(name),
            RewriteRule::Type { from, .. } if *from != Type::ANY => {
                let name: NameBuf = OUTSIDE_NAME.parse()?;
                questions.add(name.as_name(), &[*from], AnswerOrigin::Upstream)?;
                continue;
            }
            _ => continue,
        };
        for name in names {
            questions.add(name.as_name(), &ADDRESS_TYPES, AnswerOrigin::Upstream)?;
        }
    }
    Ok(())
}

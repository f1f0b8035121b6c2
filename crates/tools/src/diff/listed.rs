//! Draws questions from the directives that list their names: `hosts`, zone files and `k8s_gateway`.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Result;
use portolan_wire::{Name, NameBuf, Section, Type};

use super::questions::{ADDRESS_TYPES, AnswerOrigin, Questions, below};
use crate::inspect::Inspection;
use crate::verify::checks::MADE_UP;

/// The further types that are asked for, if an object's name has such records.
const OTHER_TYPES: [Type; 5] = [Type::CNAME, Type::MX, Type::SRV, Type::TXT, Type::CAA];

/// The server's own steps read the files.
pub async fn add(inspection: &mut Inspection, questions: &mut Questions) -> Result<()> {
    for block in &mut inspection.config.blocks {
        (block.forward, block.acl, block.autopath) = (Vec::new(), Vec::new(), None);
        // Each pod has its own hosts file, with its own name in it.
        for hosts in block.hosts.iter_mut().filter(|hosts| hosts.path == Path::new("/etc/hosts")) {
            hosts.path = "/dev/null".into();
        }
        // The two servers differ on purpose in the reverse zones of `local`.
        block.local = None;
    }
    inspection.lift_isolation();
    let explainer = inspection.explainer()?;
    for name in explainer.names_within(Name::ROOT) {
        let types = if name.as_name().is_reverse() { &[Type::PTR][..] } else { &ADDRESS_TYPES };
        questions.add(concrete(name.as_name()).as_name(), types, AnswerOrigin::Local)?;
    }
    for zone in explainer.zones().iter().filter_map(|served| served.live.load()) {
        for record in zone.records() {
            let name = concrete(record.owner);
            questions.add(name.as_name(), &[record.rtype], AnswerOrigin::Local)?;
            if record.rtype == Type::CNAME {
                questions.add(name.as_name(), &ADDRESS_TYPES, AnswerOrigin::Alias)?;
            }
        }
    }
    let gateways =
        (0..inspection.config.blocks.len()).filter_map(|block| inspection.gateway(block));
    for (directive, claims) in gateways {
        let names = claims.iter().filter_map(|claim| claim.name.parse::<NameBuf>().ok());
        for name in names.filter(|name| directive.zones.covers(name.as_name())) {
            let name = concrete(name.as_name());
            // A load balancer's host name is followed upstream.
            questions.add(name.as_name(), &ADDRESS_TYPES, AnswerOrigin::Upstream)?;
            for qtype in OTHER_TYPES {
                let answer = explainer.ask(&name, qtype, Ipv4Addr::LOCALHOST.into()).await?.answer;
                let mut records = answer.iter().flat_map(|answer| answer.section(Section::Answer));
                if records.any(|record| record.rtype == qtype) {
                    questions.add(name.as_name(), &[qtype], AnswerOrigin::Local)?;
                }
            }
        }
    }
    Ok(())
}

/// A name that a wildcard stands for, or else the name itself.
fn concrete(name: Name<'_>) -> NameBuf {
    let parent = name.split_first().filter(|(label, _)| *label == b"*");
    parent.and_then(|(_, parent)| below(MADE_UP, parent)).unwrap_or_else(|| name.to_buf())
}

//! The stand-in upstream's records, and the answers that follow from them.

use std::collections::HashMap;
use std::iter::successors;

use anyhow::{Context, Result, bail};
use portolan_wire::{Answer, Name, NameBuf, Rcode, Section, Type};

use crate::dig;

/// How long a denial may be cached.
const DENIAL_TTL: u32 = 60;
const LONGEST_ALIAS_CHAIN: usize = 8;

#[derive(Default)]
pub(super) struct Zone {
    /// Every name that exists. One that only has names below it has no records.
    names: HashMap<NameBuf, Vec<Record>>,
}

struct Record {
    owner: NameBuf,
    ttl: u32,
    rtype: Type,
    data: Vec<u8>,
}

impl Zone {
    pub fn parse(text: &str) -> Result<Self> {
        let mut names = HashMap::<_, Vec<_>>::new();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let record = Record::parse(line).with_context(|| line.to_owned())?;
            if !names.contains_key(&record.owner) {
                let above =
                    successors(Some(record.owner.as_name()), |name| Some(name.split_first()?.1));
                above.for_each(|name| _ = names.entry(name.to_buf()).or_default());
            }
            names.entry(record.owner.clone()).or_default().push(record);
        }
        Ok(Self { names })
    }

    pub fn resolve<'a>(&'a self, mut name: Name<'a>, qtype: Type, answer: &mut Answer) {
        for _ in 0..LONGEST_ALIAS_CHAIN {
            let owned = self.names.get(&name.to_buf()).into_iter().flatten();
            let found: Vec<_> =
                owned.filter(|record| [qtype, Type::CNAME].contains(&record.rtype)).collect();
            for record in &found {
                answer.push_data(Section::Answer, name, record.rtype, record.ttl, &[&record.data]);
            }
            let Some(first) = found.first() else { return self.deny(name, answer) };
            match Name::split_from(&first.data) {
                Some((target, _)) if first.rtype != qtype => name = target,
                _ => return,
            }
        }
        answer.reset(answer.room());
        answer.rcode = Rcode::SERVFAIL;
    }

    fn deny(&self, name: Name<'_>, answer: &mut Answer) {
        if !self.names.contains_key(&name.to_buf()) {
            answer.rcode = Rcode::NXDOMAIN;
        }
        let timers = [1, 3600, 600, 86_400, DENIAL_TTL].map(u32::to_be_bytes);
        let soa: [&[u8]; 2] = [b"\x02ns\x00\x03ops\x00", timers.as_flattened()];
        answer.push_data(Section::Authority, Name::ROOT, Type::SOA, DENIAL_TTL, &soa);
    }
}

impl Record {
    fn parse(line: &str) -> Result<Self> {
        let text = dig::Record::parse(line).context("write `name ttl IN type data`")?;
        let rtype = text.rtype.parse()?;
        let data = match rtype {
            Type::A => text.data.parse::<std::net::Ipv4Addr>()?.octets().to_vec(),
            Type::AAAA => text.data.parse::<std::net::Ipv6Addr>()?.octets().to_vec(),
            Type::TXT => {
                let string = text.data.trim_matches('"');
                [&[u8::try_from(string.len())?], string.as_bytes()].concat()
            }
            Type::CNAME | Type::PTR | Type::NS | Type::MX | Type::SRV => {
                let mut words = text.data.split(' ');
                let target: NameBuf = words.next_back().unwrap_or_default().parse()?;
                let numbers = words.map(|word| word.parse().map(u16::to_be_bytes));
                let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
                [numbers.as_flattened(), target.as_name().as_bytes()].concat()
            }
            _ => bail!("the stand-in upstream has no {rtype} records"),
        };
        Ok(Self { owner: text.name.parse()?, ttl: text.ttl, rtype, data })
    }
}

//! Turns what a name has into records of the type that was asked for.

use std::net::IpAddr;

use portolan_wire::{Answer, Class, Name, NameBuf, Question, Rcode, Record, Section, Type};

use super::{Verdict, sample};
use crate::state::{Addresses, Endpoints, Host};

/// A priority, a weight, a port and the longest name.
const LONGEST_SRV_DATA: usize = 6 + 255;

/// The same for every target, so that a record does not change when others come and go.
const SRV_WEIGHT: u8 = 100;

/// Whether the name exists, and what more the caller has to do.
#[derive(Clone, Copy)]
pub(super) enum Found<'a> {
    Nothing,
    Name,
    Alias(Name<'a>),
}

impl Found<'_> {
    #[inline]
    pub fn name_if(exists: bool) -> Self {
        if exists { Self::Name } else { Self::Nothing }
    }
}

pub(super) enum Out<'a> {
    Answer(&'a mut Answer),
    /// Takes every record, however many there are.
    Each(&'a mut dyn FnMut(Record<'_>)),
}

pub(super) struct Reply<'a> {
    pub name: Name<'a>,
    pub qtype: Type,
    pub ttl: u32,
    answered: bool,
    out: Out<'a>,
}

impl<'a> Reply<'a> {
    #[inline]
    pub fn new(question: Question<'a>, ttl: u32, out: Out<'a>) -> Self {
        Self { name: question.name, qtype: question.qtype, ttl, answered: false, out }
    }

    /// Returns false once no more records fit.
    #[inline]
    pub fn push(&mut self, section: Section, owner: Name<'_>, rtype: Type, data: &[&[u8]]) -> bool {
        self.answered |= section == Section::Answer;
        let record = self.record(section, owner, rtype);
        match &mut self.out {
            Out::Answer(answer) => {
                (section != Section::Answer || !answer.turn_away_if_full())
                    && answer.push_parts(record, data)
            }
            Out::Each(visit) => {
                visit(Record { data: &data.concat(), ..record });
                true
            }
        }
    }

    #[inline]
    fn record<'o>(&self, section: Section, owner: Name<'o>, rtype: Type) -> Record<'o> {
        Record { section, owner, rtype, class: Class::IN, ttl: self.ttl, data: &[] }
    }

    /// Adds a record of the name and type that were asked for.
    #[inline]
    pub fn answer(&mut self, data: &[&[u8]]) -> bool {
        self.push(Section::Answer, self.name, self.qtype, data)
    }

    /// Adds the addresses of the family that was asked for.
    #[inline]
    pub fn addresses(&mut self, addresses: Addresses<'_>) {
        self.addresses_where(addresses, |_| true);
    }

    /// As [`Self::addresses`], for those whose number in `addresses` passes `keep`.
    #[inline]
    pub fn addresses_where(&mut self, addresses: Addresses<'_>, keep: impl Fn(usize) -> bool) {
        match self.qtype {
            Type::A => self.family(addresses.v4, keep),
            Type::AAAA => self.family(addresses.v6, |at| keep(addresses.v4.len() + at)),
            _ => {}
        }
    }

    #[inline]
    fn family<const N: usize>(&mut self, sorted: &[[u8; N]], keep: impl Fn(usize) -> bool)
    where
        IpAddr: From<[u8; N]>,
    {
        let record = self.record(Section::Answer, self.name, self.qtype);
        let kept = sorted.iter().enumerate().filter(|&(at, _)| keep(at)).map(|(_, data)| data);
        self.answered |= kept.clone().next().is_some();
        match &mut self.out {
            Out::Answer(answer)
                if answer.is_shuffled() && !answer.has_room_for(sorted.len(), N) =>
            {
                sample::addresses(answer, record, sorted, &keep);
            }
            Out::Answer(answer) => answer.push_addresses(record, kept),
            Out::Each(visit) => kept.for_each(|data| visit(Record { data, ..record })),
        }
    }

    /// As [`Self::addresses`], for a few that are not stored side by side.
    pub fn scattered_addresses(&mut self, addresses: impl Iterator<Item = IpAddr>) {
        let qtype = self.qtype;
        let mut wanted = addresses.filter(|&address| address_type(address) == qtype);
        wanted.all(|address| self.address(Section::Answer, self.name, address));
    }

    /// Passes each host to `add` until that returns false, and returns whether it never did.
    /// If a shuffled answer may not hold them all, they come in random order, as a fair sample.
    pub fn each_host<'h>(
        &mut self,
        endpoints: &Endpoints<'h>,
        mut add: impl FnMut(&mut Self, Host<'h>) -> bool,
    ) -> bool {
        let most = || endpoints.rows().len() * (endpoints.all_ports().iter().count() + 1);
        match &mut self.out {
            // Walking in order is quicker, and will do when the longest names would all fit.
            Out::Answer(answer)
                if answer.is_shuffled() && !answer.has_room_for(most(), LONGEST_SRV_DATA) =>
            {
                answer.begin_sample(endpoints.rows().len())
            }
            _ => return endpoints.hosts().all(|host| add(self, host)),
        }
        while let Out::Answer(answer) = &mut self.out
            && let Some(row) = answer.draw()
        {
            if endpoints.host_starting_at(row).is_some_and(|host| !add(self, host)) {
                return false;
            }
        }
        true
    }

    pub fn address(&mut self, section: Section, owner: Name<'_>, address: IpAddr) -> bool {
        match address {
            IpAddr::V4(v4) => self.push(section, owner, Type::A, &[&v4.octets()]),
            IpAddr::V6(v6) => self.push(section, owner, Type::AAAA, &[&v6.octets()]),
        }
    }

    pub fn additional(&mut self, owner: Name<'_>, addresses: Addresses<'_>) -> bool {
        addresses.iter().all(|address| self.address(Section::Additional, owner, address))
    }

    /// Adds an SRV record for each distinct number. Equal ones must be neighbours.
    pub fn srv(&mut self, numbers: impl Iterator<Item = u16>, target: Name<'_>) -> bool {
        let mut last = None;
        numbers.filter(|&number| last.replace(number) != Some(number)).all(|number| {
            self.answer(&[&[0, 0, 0, SRV_WEIGHT], &number.to_be_bytes(), target.as_bytes()])
        })
    }

    pub fn alias<'t>(&mut self, target: Option<Name<'t>>) -> Found<'t> {
        let Some(target) = target else { return Found::Nothing };
        self.push(Section::Answer, self.name, Type::CNAME, &[target.as_bytes()]);
        // RFC 1034, 4.3.2: these two types match the alias itself.
        if matches!(self.qtype, Type::CNAME | Type::ANY) {
            Found::Name
        } else {
            Found::Alias(target)
        }
    }

    /// `soa` is the data of the SOA record of `zone`.
    #[inline]
    pub fn finish(mut self, zone: Name<'_>, soa: &[u8], found: Found<'_>) -> Verdict {
        if !self.answered {
            self.push(Section::Authority, zone, Type::SOA, &[soa]);
        }
        if let Out::Answer(answer) = self.out {
            answer.authoritative = true;
            answer.rcode =
                if matches!(found, Found::Nothing) { Rcode::NXDOMAIN } else { Rcode::NOERROR };
        }
        match found {
            Found::Nothing => Verdict::Missing,
            Found::Name => Verdict::Answered,
            Found::Alias(target) => Verdict::Alias(target.to_buf()),
        }
    }
}

pub(super) fn address_type(address: IpAddr) -> Type {
    if address.is_ipv4() { Type::A } else { Type::AAAA }
}

/// A host's name ahead of its Service's. An imported host's is `HOSTNAME.CLUSTER`.
pub(super) fn join_host(host: &[u8], service: Name<'_>) -> Option<NameBuf> {
    NameBuf::join(host.split(|byte| *byte == b'.'), service).ok()
}

/// `None` if the name would be too long to exist.
pub(super) fn join(labels: &[&[u8]], suffix: Name<'_>) -> Option<NameBuf> {
    NameBuf::join(labels.iter().copied(), suffix).ok()
}

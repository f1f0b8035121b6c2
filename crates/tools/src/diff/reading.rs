//! Reduces a reply to what a client takes from it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use portolan_wire::{Name, Rcode, Record, Section, Type};
use serde::Serialize;

use super::questions::{AnswerOrigin, Question};
use crate::asker::Heard;

#[derive(Clone, Default, Serialize)]
pub struct Reading {
    /// A response code, `NODATA`, or why there was no reply.
    pub status: String,
    /// The records of the type that was asked for, at the end of any aliases.
    pub records: BTreeSet<String>,
    /// The zone whose SOA came with the denial of a made-up name.
    #[serde(rename = "deniedBy")]
    pub denied_by: Option<String>,
    #[serde(skip)]
    pub ttl: u32,
    #[serde(skip)]
    pub failed: bool,
    /// Whether the name is an alias. If so, and it has no records, its status is not compared.
    #[serde(skip)]
    pub is_alias: bool,
    #[serde(skip)]
    is_partial: bool,
}

impl Reading {
    pub fn new(question: &Question, heard: Result<Heard, String>) -> Self {
        let Heard { answer, partial } = match heard {
            Ok(heard) => heard,
            Err(status) => return Self { status, failed: true, ..Self::default() },
        };
        let (given, qtype) = (answer.section(Section::Answer), question.qtype);
        // Like glibc, this reads from the top, and skips records of a name that it was not led to.
        let mut owner = question.name.as_name();
        let mut records = BTreeSet::new();
        for record in given.clone().filter(|_| answer.rcode == Rcode::NOERROR) {
            if record.owner != owner {
                continue;
            }
            if record.rtype == qtype {
                records.insert(essence(record));
            } else if record.rtype == Type::CNAME {
                owner = record.target().unwrap_or(Name::ROOT);
            }
        }
        // An alias has the code of its target (RFC 6604), which a client of the alias ignores.
        let own_alias = given.clone().find(|record| record.rtype == Type::CNAME);
        let own_alias = own_alias.filter(|record| record.owner == question.name.as_name());
        records.extend(own_alias.filter(|_| qtype == Type::CNAME).map(essence));

        let soa = answer.section(Section::Authority).find(|record| record.rtype == Type::SOA);
        let is_made_up = question.origin == AnswerOrigin::Denial && records.is_empty();
        let status = match answer.rcode {
            _ if !records.is_empty() => "NOERROR".into(),
            Rcode::NOERROR => "NODATA".into(),
            rcode => rcode.to_string(),
        };
        Self {
            status,
            failed: records.is_empty() && !answer.rcode.is_conclusive(),
            records,
            denied_by: soa.filter(|_| is_made_up).map(|soa| soa.owner.to_lowercase().to_string()),
            ttl: given.chain(soa).map(|record| record.ttl).min().unwrap_or(0),
            is_alias: own_alias.is_some() || question.origin == AnswerOrigin::Alias,
            is_partial: partial,
        }
    }

    /// Whether a client would do the same with either.
    pub fn agrees_with(&self, other: &Self, qtype: Type) -> bool {
        match (self.records.is_empty(), other.records.is_empty()) {
            // A client takes one name for an address, and each server may send any part of an
            // answer that is too long.
            (false, false) if qtype == Type::PTR || self.is_partial || other.is_partial => {
                !self.records.is_disjoint(&other.records)
            }
            (false, false) => self.records == other.records,
            // Servers give different codes for an alias that leads to no record.
            (true, true) if self.is_alias || other.is_alias => true,
            (true, true) if self.failed => other.failed,
            (true, true) => (&self.status, &self.denied_by) == (&other.status, &other.denied_by),
            _ => false,
        }
    }

    /// Whether the two answers could be turns of one name's rotation. An internal address and a public
    /// one cannot: they are two sides of a split horizon.
    pub fn is_of_a_kind_with(&self, other: &Self) -> bool {
        let has_private = |reading: &Self| {
            reading.records.iter().filter_map(|text| text.parse().ok()).any(is_private)
        };
        !self.records.is_empty()
            && !other.records.is_empty()
            && has_private(self) == has_private(other)
    }
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            address.is_private() || address.is_loopback() || address.is_link_local() || is_shared
        }
        IpAddr::V6(address) => address.is_unique_local() || address.is_loopback(),
    }
}

/// A record's data, without the parts that servers may choose: an SOA's numbers, an SRV's weight,
/// and the case of names.
fn essence(record: Record<'_>) -> String {
    match (record.rtype, record.split_target()) {
        (Type::SOA, _) => match Name::split_from(record.data) {
            Some((primary, _)) => format!("primary {}", primary.to_lowercase()),
            None => record.data_text(),
        },
        (Type::SRV, Some((&[_, _, _, _, high, low], target, _))) => {
            format!("{} port {}", target.to_lowercase(), u16::from_be_bytes([high, low]))
        }
        (_, Some(_)) => record.data_text().to_ascii_lowercase(),
        (_, None) => record.data_text(),
    }
}

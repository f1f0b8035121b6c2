//! `loadbalance`: each address leads equally often.
//!
//! The turn is random. A counter would fall into step with clients that ask in a fixed pattern,
//! such as A and then AAAA.

use std::net::IpAddr;

use ipnet::IpNet;
use portolan_wire::Question;

use super::lookup::{Flow, Lookup, Next, Step};

pub struct Loadbalance;

impl Step for Loadbalance {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let mark = lookup.answer.mark();
        lookup.notes.turn = Some(lookup.random);
        next.answer(question, lookup)?;
        if let Some(turn) = lookup.notes.turn.take() {
            lookup.answer.rotate(mark, turn);
        }
        Ok(())
    }
}

/// `prefer`: each name's addresses go in the order of these networks, and the rest last.
pub struct Prefer(pub Vec<IpNet>);

impl Step for Prefer {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let mark = lookup.answer.mark();
        next.answer(question, lookup)?;
        let addresses = lookup.answer.records_since(mark).filter_map(|record| {
            Some(((record.section, record.owner, record.rtype), record.address()?))
        });
        let mut addresses: Vec<_> = addresses.collect();
        let rank = |ip: IpAddr| self.0.iter().take_while(|net| !net.contains(&ip)).count();
        for set in addresses.chunk_by_mut(|a, b| a.0 == b.0) {
            set.sort_by_key(|&(_, ip)| (rank(ip), ip));
            // Turning only the whole set would favour the first of each network.
            for equals in set.chunk_by_mut(|a, b| rank(a.1) == rank(b.1)) {
                equals.rotate_left(lookup.random % equals.len());
            }
        }
        let mut ordered = Vec::from_iter(addresses.into_iter().map(|(_, ip)| ip)).into_iter();
        lookup.answer.edit(mark, lookup.spare, |record, answer| {
            match record.address().and_then(|_| ordered.next()) {
                Some(IpAddr::V4(ip)) => answer.push_parts(record, &[&ip.octets()]),
                Some(IpAddr::V6(ip)) => answer.push_parts(record, &[&ip.octets()]),
                None => answer.push(record),
            };
        });
        Ok(())
    }
}

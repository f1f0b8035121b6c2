//! Adds a signed zone's own signatures and denials to an answer (RFC 4035, 3.1).

use std::cmp::Ordering;

use portolan_wire::{Answer, Mark, Name, NameBuf, Record, Section, Type};

use crate::Zone;
use crate::zone::{Node, Stored, flag};

impl Zone {
    /// Tells whether the zone has NSEC records.
    #[inline]
    pub fn is_signed(&self) -> bool {
        !self.nsec_owners.is_empty()
    }

    /// Completes what [`Self::answer`] added since `mark`, for a client that set the DO flag and asked
    /// for `name`. `spare` is working space.
    pub fn add_dnssec(&self, name: Name<'_>, mark: Mark, answer: &mut Answer, spare: &mut Answer) {
        let (mut open_set, mut end_of_chain) = (None, name.to_lowercase());
        answer.edit(mark, spare, |record, answer| {
            let Record { section, owner, rtype, ttl, .. } = record;
            let is_same = |set: &Set| {
                (set.section, set.owner.as_name(), set.rtype) == (section, owner, rtype)
            };
            if !open_set.as_ref().is_some_and(is_same) {
                let set = Set { section, owner: owner.to_lowercase(), rtype, ttl };
                open_set.replace(set).inspect(|done| self.close(done, &end_of_chain, answer));
            }
            if rtype == Type::CNAME {
                end_of_chain = record.target().unwrap_or(owner).to_lowercase();
            }
            answer.push(record);
        });
        open_set.inspect(|done| self.close(done, &end_of_chain, answer));
    }

    /// Adds the signatures and proofs for one set. A denial is about the name `end_of_chain`.
    fn close(&self, set: &Set, end_of_chain: &NameBuf, answer: &mut Answer) {
        let owner = set.owner.as_name();
        let source = self.source_of(owner).and_then(|source| self.node(source.as_bytes()));
        let Some(node) = source else { return };
        let is_signed = add_signatures(node, set, answer);
        match (set.section, set.rtype) {
            (Section::Authority, Type::SOA) => self.prove_denial(end_of_chain.as_name(), answer),
            (Section::Authority, Type::NS) if node.has(flag::DELEGATION) => {
                let has_ds = node.set(Type::DS).next().is_some();
                add_proof(node, if has_ds { Type::DS } else { Type::NSEC }, answer);
            }
            // A wildcard answers only for a name that does not exist.
            _ if is_signed && node.name != owner.as_bytes() => self.add_nsec(owner, answer),
            _ => {}
        }
    }

    fn prove_denial(&self, name: Name<'_>, answer: &mut Answer) {
        self.add_nsec(name, answer);
        let (encloser, _) = self.closest_encloser(name);
        if let (true, Ok(wildcard)) = (encloser != name, NameBuf::join([&b"*"[..]], encloser)) {
            self.add_nsec(wildcard.as_name(), answer);
        }
    }

    /// Adds the NSEC record that `name` has, or else the one whose span holds it.
    fn add_nsec(&self, name: Name<'_>, answer: &mut Answer) {
        let node = |&at: &u32| Node::read(&self.bytes[at as usize..]);
        let is_not_after = |at: &u32| canonical_order(node(at).name, name.as_bytes()).is_le();
        let owners = &self.nsec_owners[..self.nsec_owners.partition_point(is_not_after)];
        owners.last().inspect(|at| add_proof(node(at), Type::NSEC, answer));
    }
}

/// The records of one name and type in an answer. The name is in lower case.
struct Set {
    section: Section,
    owner: NameBuf,
    rtype: Type,
    ttl: u32,
}

/// Adds the signatures that `node` has for the set, and returns whether there were any.
fn add_signatures(node: Node<'_>, set: &Set, answer: &mut Answer) -> bool {
    let covers = |stored: &Stored<'_>| stored.data.starts_with(&set.rtype.0.to_be_bytes());
    let signatures =
        node.set(Type::RRSIG).filter(covers).map(|stored| Stored { ttl: set.ttl, ..stored });
    let added = signatures.map(|one| answer.push(one.record(set.section, set.owner.as_name())));
    added.count() > 0
}

/// Adds one of a node's sets to the authority section with its signatures, unless it is there.
fn add_proof(node: Node<'_>, rtype: Type, answer: &mut Answer) {
    let section = Section::Authority;
    let Some(((owner, _), first)) = Name::split_from(node.name).zip(node.set(rtype).next()) else {
        return;
    };
    if answer.section(section).all(|record| (record.owner, record.rtype) != (owner, rtype)) {
        node.set(rtype).for_each(|stored| _ = answer.push(stored.record(section, owner)));
        add_signatures(
            node,
            &Set { section, owner: owner.to_buf(), rtype, ttl: first.ttl },
            answer,
        );
    }
}

/// Compares two names in wire form and lower case, from their last labels on (RFC 4034, 6.1).
pub(crate) fn canonical_order(a: &[u8], b: &[u8]) -> Ordering {
    fn from_the_end(name: &[u8]) -> impl Iterator<Item = &[u8]> {
        let (mut starts, mut count, mut at) = ([0_u8; 128], 0, 0);
        while let Some(&len @ 1..) = name.get(at) {
            (starts[count], count, at) = (at as u8, count + 1, at + 1 + usize::from(len));
        }
        let starts = starts.into_iter().take(count).rev().map(usize::from);
        starts.map(|at| &name[at + 1..][..name[at].into()])
    }
    from_the_end(a).cmp(from_the_end(b))
}

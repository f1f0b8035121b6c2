//! Checks a reply against fingerprints of the right one, at a cost that is small beside the socket's.

use portolan_wire::{Rcode, Reply, Section, Type};

const HEADER_LEN: usize = 12;
const POINTER_TO_QUESTION: &[u8] = &[0xc0, HEADER_LEN as u8];

/// Covers the question, the response code and the set of answers with their owners, types and data.
/// Order, TTLs, SRV weights and the other sections differ between servers, and are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expected {
    question: u64,
    answer: Want,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Want {
    Exactly(u64),
    Failure,
    Anything,
}

impl Expected {
    /// `records` holds the data of each answer, in wire form.
    pub fn new(query: &[u8], rcode: Rcode, rtype: Type, records: &[impl AsRef<[u8]>]) -> Self {
        let prints = records.iter().map(|data| record_print(rtype, data.as_ref()));
        Self {
            question: split_question(query).map_or(0, |(question, _)| print(0, question)),
            answer: Want::Exactly(prints.fold(rcode.0.into(), u64::wrapping_add)),
        }
    }

    /// Takes any reply to the same question.
    pub fn any_answer(self) -> Self {
        Self { answer: Want::Anything, ..self }
    }

    /// Takes SERVFAIL or REFUSED, with no answer.
    pub fn failure(self) -> Self {
        Self { answer: Want::Failure, ..self }
    }

    pub fn matches(&self, reply: &[u8]) -> bool {
        let Some((question, records)) = split_question(reply) else { return false };
        let whole_response = reply[2] & 0x82 == 0x80;
        let is = |wanted: u64| answer_print(reply, question, records) == Some(wanted);
        let right_answer = match self.answer {
            Want::Exactly(wanted) => is(wanted),
            Want::Failure => is(Rcode::SERVFAIL.0.into()) || is(Rcode::REFUSED.0.into()),
            Want::Anything => true,
        };
        whole_response && print(0, question) == self.question && right_answer
    }
}

/// A reply in words, for a report.
pub fn describe(reply: &[u8]) -> String {
    let readable = || {
        let reply = Reply::parse(reply).ok()?;
        let (question, answer) = (reply.question?, reply.read_answer().ok()?);
        let records: Vec<_> = answer.section(Section::Answer).map(|r| r.data_text()).collect();
        let cut = if reply.truncated { ", truncated" } else { "" };
        Some(format!("{} {}: {}{cut} {records:?}", question.name, question.qtype, reply.rcode))
    };
    readable().unwrap_or_else(|| format!("unreadable: {reply:02x?}"))
}

/// The question of a message, and what follows it.
pub(crate) fn split_question(message: &[u8]) -> Option<(&[u8], &[u8])> {
    let body = message.get(HEADER_LEN..)?;
    let mut at = 0;
    while let len @ 1.. = *body.get(at)? {
        at += 1 + usize::from(len);
    }
    body.split_at_checked(at + 5)
}

fn answer_print(reply: &[u8], question: &[u8], mut rest: &[u8]) -> Option<u64> {
    let name = &question[..question.len() - 4];
    let mut sum = u64::from(reply[3] & 0x0f);
    for _ in 0..u16::from_be_bytes([reply[6], reply[7]]) {
        rest = rest.strip_prefix(POINTER_TO_QUESTION).or_else(|| rest.strip_prefix(name))?;
        let (&[t0, t1, 0, 1, _, _, _, _, l0, l1], tail) = rest.split_first_chunk()? else {
            return None;
        };
        let (data, tail) = tail.split_at_checked(u16::from_be_bytes([l0, l1]).into())?;
        sum = sum.wrapping_add(record_print(Type(u16::from_be_bytes([t0, t1])), data));
        rest = tail;
    }
    Some(sum)
}

fn record_print(rtype: Type, data: &[u8]) -> u64 {
    let priority_and_weight = if rtype == Type::SRV { 4 } else { 0 };
    print(rtype.0.into(), data.get(priority_and_weight..).unwrap_or_default())
}

/// A fingerprint that is not linear, so that two wrong records cannot cancel out in a sum.
pub(crate) fn print(seed: u64, bytes: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    let (words, tail) = bytes.as_chunks();
    let tail = tail.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    mix(words.fold(mix(!0, seed), mix), tail)
}

#[cfg(test)]
mod tests {
    use portolan_wire::{Answer, NameBuf, Query};

    use super::*;

    const ADDRESSES: [[u8; 4]; 2] = [[10, 0, 0, 2], [10, 0, 0, 3]];

    fn accepts(asked: &str, owner: &str, rcode: Rcode, addresses: &[[u8; 4]]) -> bool {
        let [right, asked, owner] = ["a.test", asked, owner].map(|n| n.parse::<NameBuf>().unwrap());
        let (mut query, mut reply, mut answer) = (Vec::new(), Vec::new(), Answer::default());
        Query::new(1, right.as_name(), Type::A).write(&mut query);
        answer.reset(512);
        answer.rcode = rcode;
        for &address in addresses {
            answer.push_address(Section::Answer, owner.as_name(), 5, address.into());
        }
        Query::new(1, asked.as_name(), Type::A).write_reply(&answer, &mut reply);
        Expected::new(&query, Rcode::NOERROR, Type::A, &ADDRESSES).matches(&reply)
    }

    #[test]
    fn only_the_right_records_pass_in_any_order() {
        let ([first, second], ok) = (ADDRESSES, Rcode::NOERROR);
        assert!(accepts("a.test", "a.test", ok, &[first, second]));
        assert!(accepts("a.test", "a.test", ok, &[second, first]));

        assert!(!accepts("b.test", "b.test", ok, &ADDRESSES));
        assert!(!accepts("a.test", "b.test", ok, &ADDRESSES));
        assert!(!accepts("a.test", "a.test", Rcode::NXDOMAIN, &ADDRESSES));
        assert!(!accepts("a.test", "a.test", ok, &[first]));
        assert!(!accepts("a.test", "a.test", ok, &[first, second, second]));
        assert!(!accepts("a.test", "a.test", ok, &[[10, 0, 0, 1], [10, 0, 0, 4]]));
    }
}

//! Our codec and `hickory-proto` must read each other's messages alike.

use hickory_proto::op::{self, Message};
use hickory_proto::rr::{self, RData, rdata};
use portolan_wire::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Few distinct labels, so that names share suffixes and compression has work to do.
fn names() -> impl Strategy<Value = rr::Name> {
    let common = prop::sample::select(&["a", "A", "svc", "cluster", "local"][..]);
    // Bytes that could pass for labels, to tempt a pointer into the middle of one.
    let tricky = vec(prop::sample::select(&[1, b'a'][..]), 1..4);
    let label =
        prop_oneof![4 => common.prop_map(Vec::from), 1 => vec(any::<u8>(), 1..40), 2 => tricky];
    vec(label, 0..6).prop_map(|labels| rr::Name::from_labels(labels).unwrap())
}

fn records() -> impl Strategy<Value = rr::Record> {
    let data = prop_oneof![
        any::<[u8; 4]>().prop_map(|ip| RData::A(rdata::A(ip.into()))),
        any::<[u8; 16]>().prop_map(|ip| RData::AAAA(rdata::AAAA(ip.into()))),
        names().prop_map(|name| RData::CNAME(rdata::CNAME(name))),
        names().prop_map(|name| RData::PTR(rdata::PTR(name))),
        (any::<u16>(), names()).prop_map(|(rank, name)| RData::MX(rdata::MX::new(rank, name))),
        (any::<u16>(), names())
            .prop_map(|(port, name)| RData::SRV(rdata::SRV::new(0, 1, port, name))),
        (names(), names()).prop_map(|(a, b)| RData::SOA(rdata::SOA::new(a, b, 1, 2, 3, 4, 5))),
        vec("[ -~]{0,60}", 1..3).prop_map(|strings| RData::TXT(
            rdata::TXT::try_new(strings.iter().map(String::as_bytes)).unwrap()
        )),
        vec(any::<u8>(), 1..30).prop_map(|bytes| RData::Unknown {
            code: 65280.into(),
            rdata: rdata::NULL::with(bytes),
        }),
    ];
    (names(), 0..=i32::MAX as u32, data)
        .prop_map(|(name, ttl, data)| rr::Record::from_rdata(name, ttl, data))
}

fn queries() -> impl Strategy<Value = Message> {
    let edns = prop::option::of((512..4096u16, any::<bool>()));
    (any::<(u16, u16, [bool; 3])>(), names(), edns).prop_map(|((id, qtype, bits), name, edns)| {
        let mut message = Message::new(id, op::MessageType::Query, op::OpCode::Query);
        let head = &mut message.metadata;
        [head.recursion_desired, head.authentic_data, head.checking_disabled] = bits;
        message.add_query(op::Query::query(name, qtype.into()));
        if let Some((size, dnssec_ok)) = edns {
            let mut edns = op::Edns::new();
            edns.set_max_payload(size).set_dnssec_ok(dnssec_ok);
            message.set_edns(edns);
        }
        message
    })
}

fn replies() -> impl Strategy<Value = (Message, Message)> {
    (queries(), vec(records(), 0..12), vec(records(), 0..3)).prop_map(|(query, answers, rest)| {
        let mut reply = query.clone();
        reply.metadata.message_type = op::MessageType::Response;
        (reply.answers, reply.authorities) = (answers, rest);
        (query, reply)
    })
}

/// Reads `reply` as an upstream's, and writes it for the sender of `query`.
fn relay(query: &Message, reply: &Message, room: usize) -> Vec<u8> {
    let (query, reply) = (query.to_vec().unwrap(), reply.to_vec().unwrap());
    let mut answer = Answer::default();
    answer.reset(room);
    for record in Reply::parse(&reply).unwrap().read_answer().unwrap().records() {
        answer.push(record);
    }
    let mut written = Vec::new();
    Query::parse(&query).unwrap().write_reply(&answer, &mut written);
    written
}

fn with_ttls(message: &Message) -> Vec<(u32, &rr::Record)> {
    message.answers.iter().chain(&message.authorities).map(|record| (record.ttl, record)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(53),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_query_reads_and_writes_to_the_same_bytes(theirs in queries()) {
        let bytes = theirs.to_vec().unwrap();
        let ours = Query::parse(&bytes).unwrap();
        prop_assert_eq!(ours.id, theirs.metadata.id);
        prop_assert_eq!(ours.udp_size(), theirs.max_payload());
        prop_assert!(ours.question.name.labels().eq(theirs.queries[0].name.iter()));
        let mut written = Vec::new();
        ours.write(&mut written);
        prop_assert_eq!(written, bytes);
    }

    #[test]
    fn a_relayed_reply_keeps_its_records((query, reply) in replies()) {
        let relayed = Message::from_vec(&relay(&query, &reply, MAX_MESSAGE)).unwrap();
        prop_assert!(!relayed.metadata.truncation);
        prop_assert!(relayed.queries[0].name.eq_case(&query.queries[0].name));
        prop_assert_eq!(relayed.edns.is_some(), query.edns.is_some());
        prop_assert_eq!(with_ttls(&relayed), with_ttls(&reply));
    }

    #[test]
    fn a_cut_reply_keeps_as_many_records_as_fit((query, mut reply) in replies(), room in 300..900usize) {
        let written = relay(&query, &reply, room);
        let relayed = Message::from_vec(&written).unwrap();
        let (kept, all) = (with_ttls(&relayed), with_ttls(&reply));
        prop_assert!(written.len() <= room);
        prop_assert!(all.starts_with(&kept));
        prop_assert_eq!(relayed.metadata.truncation, kept.len() < all.len());
        if relayed.metadata.truncation {
            reply.authorities.truncate((kept.len() + 1).saturating_sub(reply.answers.len()));
            reply.answers.truncate(kept.len() + 1);
            prop_assert!(relay(&query, &reply, MAX_MESSAGE).len() > room);
        }
    }

    #[test]
    fn a_damaged_reply_is_refused_or_can_be_relayed(
        (query, reply) in replies(),
        damage in vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let (query, mut bytes) = (query.to_vec().unwrap(), reply.to_vec().unwrap());
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(answer) = Reply::parse(&bytes).and_then(|reply| reply.read_answer()) {
            let mut written = Vec::new();
            Query::parse(&query).unwrap().write_reply(&answer, &mut written);
            let again = Reply::parse(&written).unwrap().read_answer().unwrap();
            prop_assert!(again.records().eq(answer.records()));
        }
    }
}

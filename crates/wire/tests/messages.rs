use portolan_wire::*;

const HEADER: [u8; 12] = [0x12, 0x34, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
const QUESTION: &[u8] = b"\x01a\x00\x00\x01\x00\x01";
const OPT: &[u8] = b"\x00\x00\x29\x04\xd0\x00\x00\x00\x00\x00\x00";

fn message(edits: &[(usize, u8)], parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = [&HEADER[..], &parts.concat()].concat();
    for &(at, byte) in edits {
        bytes[at] = byte;
    }
    bytes
}

#[test]
fn a_bad_query_gets_a_bare_error_or_silence() {
    let torn_option = [&OPT[..10], b"\x04\x00\x0a\x00\x08"].concat();
    let (formerr, notimp) = (Some(Rcode::FORMERR), Some(Rcode::NOTIMP));
    for (case, bytes, expected) in [
        ("no header", HEADER[..11].to_vec(), None),
        ("a reply", message(&[(2, 0x81)], &[QUESTION]), None),
        ("no question", message(&[(5, 0)], &[]), formerr),
        ("two questions", message(&[(5, 2)], &[QUESTION, QUESTION]), formerr),
        ("cut question", message(&[], &[&QUESTION[..5]]), formerr),
        ("pointer in question", message(&[], &[b"\xc0\x0c\x00\x01\x00\x01"]), formerr),
        ("missing record", message(&[(11, 1)], &[QUESTION]), formerr),
        ("two OPTs", message(&[(11, 2)], &[QUESTION, OPT, OPT]), formerr),
        ("OPT as an answer", message(&[(7, 1)], &[QUESTION, OPT]), formerr),
        ("OPT with an owner", message(&[(11, 1)], &[QUESTION, b"\x01a", OPT]), formerr),
        ("torn option", message(&[(11, 1)], &[QUESTION, &torn_option]), formerr),
        ("STATUS with no question", message(&[(2, 0x10), (5, 0)], &[]), notimp),
    ] {
        let rcode = match Query::parse(&bytes).expect_err(case) {
            Rejection::Silence => None,
            Rejection::Reply(reply) => {
                assert_eq!(reply[..2], HEADER[..2]);
                Some(Rcode(u16::from(reply[3])))
            }
        };
        assert_eq!(rcode, expected, "{case}");
    }
}

#[test]
fn a_bad_reply_is_refused() {
    let fields = b"\x00\x01\x00\x01\x00\x00\x00\x05";
    let read = |owner: &[u8], data: &[u8]| {
        let bytes = message(&[(2, 0x81), (7, 1)], &[QUESTION, owner, fields, data]);
        Reply::parse(&bytes)?.read_answer().map(|answer| answer.records().len())
    };
    assert_eq!(read(b"\xc0\x0c", b"\x00\x04abcd"), Ok(1));
    assert_eq!(read(b"\xc0\x13", b"\x00\x04abcd"), Err(Malformed), "a pointer to itself");
    assert_eq!(read(b"\x01b\xc0\x13", b"\x00\x04abcd"), Err(Malformed), "a cycle");
    assert_eq!(read(b"\xc0\x0c", b"\x00\x03abc"), Err(Malformed), "a short address");
    assert_eq!(read(b"\xc0\x0c", b"\x00\x04abc"), Err(Malformed), "cut data");
}

#[test]
fn a_compressed_srv_target_is_expanded() {
    let srv =
        b"\xc0\x0c\x00\x21\x00\x01\x80\x00\x00\x00\x00\x0a\x00\x00\x00\x01\x00\x50\x01b\xc0\x0c";
    let bytes = message(&[(2, 0x81), (7, 1)], &[QUESTION, srv]);
    let answer = Reply::parse(&bytes).unwrap().read_answer().unwrap();
    assert_eq!(answer.records().next().unwrap().to_string(), "a. 0 IN SRV 0 1 80 b.a.");

    let mut written = Vec::new();
    Query::parse(&message(&[], &[QUESTION])).unwrap().write_reply(&answer, &mut written);
    assert!(written.ends_with(b"\x01b\x01a\x00"));
}

#[test]
fn additional_sets_go_first_and_whole() {
    let bytes = message(&[], &[QUESTION]);
    let query = Query::parse(&bytes).unwrap();
    let mut answer = Answer::default();
    answer.reset(512);
    for (owner, count) in [("b.a", 3), ("c.a", 100)] {
        let owner: NameBuf = owner.parse().unwrap();
        for last in 0..count {
            answer.push_address(Section::Additional, owner.as_name(), 5, [10, 0, 0, last].into());
        }
    }
    assert!(answer.push_address(Section::Answer, query.question.name, 5, [10, 0, 0, 1].into()));

    let mut written = Vec::new();
    query.write_reply(&answer, &mut written);
    let reply = Reply::parse(&written).unwrap();
    let read = reply.read_answer().unwrap();
    assert!(!reply.truncated);
    assert_eq!(Section::ALL.map(|section| read.section(section).count()), [1, 0, 3]);
}

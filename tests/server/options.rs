//! EDNS options on their way to an upstream, and through the cache.

use std::net::UdpSocket;
use std::sync::{Arc, Mutex};

use portolan_wire::{Answer, Options, Query, Rcode, Section, Type};

use crate::support::{Response, Server, query, udp};

const COOKIE: u16 = 10;

/// Answers TXT with the options that it got, and a scope of 16. It refuses a subnet for names that
/// start with `refused` or `formerr`.
struct Mirror {
    forward: String,
    asked: Arc<Mutex<usize>>,
}

impl Mirror {
    fn start() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let forward = format!("cache\nforward . {}", socket.local_addr().unwrap());
        let asked = Arc::new(Mutex::new(0));
        let count = asked.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 2048];
            while let Ok((len, peer)) = socket.recv_from(&mut buffer) {
                *count.lock().unwrap() += 1;
                let (query, mut reply) = (Query::parse(&buffer[..len]).unwrap(), Vec::new());
                query.write_reply(&Self::answer(&query), &mut reply);
                socket.send_to(&reply, peer).unwrap();
            }
        });
        Self { forward, asked }
    }

    fn answer(query: &Query<'_>) -> Answer {
        let (name, mut answer) = (query.question.name, Answer::default());
        if let Some(subnet) = query.options.subnet() {
            match name.labels().next().unwrap() {
                b"refused" => answer.rcode = Rcode::REFUSED,
                b"formerr" => answer.rcode = Rcode::FORMERR,
                _ => {}
            }
            Options::push(&mut answer.options, Options::SUBNET, subnet.with_scope(16).as_bytes());
        }
        let options = query.options.iter().map(|(code, data)| format!("{code}={data:?}"));
        let mut words = Vec::from_iter(options);
        words.extend((!query.recursion_desired).then(|| "no rd".to_owned()));
        let text = words.join(" ");
        answer.push_data(
            Section::Answer,
            name,
            Type::TXT,
            300,
            &[&[text.len() as u8], text.as_bytes()],
        );
        answer
    }
}

fn ask(server: &Server, name: &str, options: &[(u16, &[u8])]) -> Response {
    let (plain, mut bytes, mut message) =
        (query(1, name, Type::TXT, Some(1232)), Vec::new(), Vec::new());
    options.iter().for_each(|(code, data)| assert!(Options::push(&mut bytes, *code, data)));
    Query { options: Options(&bytes), ..Query::parse(&plain).unwrap() }.write(&mut message);
    udp(server.address, &message)
}

#[test]
fn each_subnet_gets_its_own_answer_and_the_scope() {
    let upstream = Mirror::start();
    let server = Server::with_directives(&upstream.forward);
    let mut asked = 0;
    for round in 0..2 {
        for third in [2, 3] {
            let subnet = [0, 1, 24, 0, 192, 0, third];
            let reply =
                ask(&server, "a.test", &[(COOKIE, &[round; 8]), (Options::SUBNET, &subnet)]);
            assert_eq!(reply.summary(), format!("NOERROR \"8={subnet:?}\""));
            assert!(reply.bytes.ends_with(&[0, 8, 0, 7, 0, 1, 24, 16, 192, 0, third]));
        }
        assert_eq!(ask(&server, "a.test", &[(COOKIE, &[round; 8])]).summary(), "NOERROR \"\"");
        assert_eq!(ask(&server, "a.test", &[(Options::SUBNET, &[0, 9])]).summary(), "NOERROR \"\"");
        if round == 0 {
            asked = *upstream.asked.lock().unwrap();
        }
    }
    assert_eq!(*upstream.asked.lock().unwrap(), asked, "the second round is cached");
}

#[test]
fn a_refused_subnet_is_left_out() {
    let server = Server::with_directives(&Mirror::start().forward);
    for name in ["refused.test", "formerr.test"] {
        let reply = ask(&server, name, &[(Options::SUBNET, &[0, 1, 8, 0, 10])]);
        assert_eq!((&*reply.summary(), reply.answer.subnet_scope), ("NOERROR \"\"", 0));
    }
}

#[test]
fn rewrite_sets_the_options_that_go_upstream() {
    let upstream = Mirror::start();
    let server = Server::with_directives(&upstream.forward);
    let theirs: &[(u16, &[u8])] = &[(Options::SUBNET, &[0, 1, 8, 0, 10]), (0xffee, b"c")];
    let their_subnet = "8=[0, 1, 8, 0, 10]";
    for (rule, without, with) in [
        ("subnet set 12 56", "8=[0, 1, 12, 0, 127, 0]", "8=[0, 1, 12, 0, 127, 0]"),
        ("subnet replace 8 56 revert", "", "8=[0, 1, 8, 0, 127]"),
        ("subnet append 8 56", "8=[0, 1, 8, 0, 127]", "THEIRS"),
        ("subnet unset", "", ""),
        ("nsid set", "3=[]", "THEIRS 3=[]"),
        ("local set 0xffee 0x0102", "65518=[1, 2]", "THEIRS 65518=[1, 2]"),
        ("local append 65518 a", "65518=[97]", "THEIRS 65518=[99] 65518=[97]"),
        ("local replace 0xffee {qtype}", "", "THEIRS 65518=[0, 16]"),
        ("local set 0xffee {client_ip}", "65518=[127, 0, 0, 1]", "THEIRS 65518=[127, 0, 0, 1]"),
        ("local set 0xffee {qname}", "65518=[97, 46, 98, 46]", "THEIRS 65518=[97, 46, 98, 46]"),
        ("local set 0xffee {kubernetes/client-namespace}", "", "THEIRS"),
        ("local unset 0xffee", "", "THEIRS"),
    ] {
        server.reload(&format!("metadata\nrewrite edns0 {rule}\n{}", upstream.forward));
        for (options, expected) in [(&[][..], without), (theirs, with)] {
            let expected = expected.replace("THEIRS", their_subnet);
            assert_eq!(ask(&server, "a.b", options).data(), [format!("\"{expected}\"")], "{rule}");
        }
    }
}

#[test]
fn a_refused_subnet_takes_no_other_option_with_it() {
    let rules = "rewrite continue edns0 subnet set 24 56\nrewrite edns0 local set 7 a";
    let server = Server::with_directives(&format!("{rules}\n{}", Mirror::start().forward));
    assert_eq!(ask(&server, "formerr.test", &[]).summary(), "NOERROR \"7=[97]\"");
}

#[test]
fn a_rule_that_is_not_reached_lets_no_option_of_the_clients_through() {
    let rules = "rewrite ttl exact early.test 9\nrewrite edns0 local set 7 a";
    let server = Server::with_directives(&format!("{rules}\n{}", Mirror::start().forward));
    let forged: &[(u16, &[u8])] = &[(7, b"b")];
    assert_eq!(ask(&server, "early.test", forged).summary(), "NOERROR \"\"");
    assert_eq!(ask(&server, "other.test", forged).summary(), "NOERROR \"7=[97]\"");
}

#[test]
fn a_candidate_of_autopath_has_the_options_of_a_query_for_it() {
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, "search shop.svc.cluster.local\n").unwrap();
    let server = Server::with_corefile(&format!(
        "cluster.local {{
            bind 127.0.0.1
            rewrite edns0 subnet set 8 56
            autopath {}
            kubernetes
        }}
        test {{
            bind 127.0.0.1
            metadata
            view outside {{
                expr true
            }}
            rewrite continue edns0 local replace 7 a
            rewrite edns0 local set 9 {{view/name}}
            {}
        }}",
        list.path().display(),
        Mirror::start().forward
    ));
    for options in [&[][..], &[(7, &b"b"[..])], &[(Options::SUBNET, &[0, 1, 8, 0, 10])]] {
        let plain = ask(&server, "a.test", options).data();
        assert!(plain[0].contains("9=[111"), "{plain:?}");
        let searched = ask(&server, "a.test.shop.svc.cluster.local.", options).data();
        assert_eq!(searched.last(), plain.last());
    }
}

#[test]
fn nsid_is_told_only_to_those_who_ask() {
    let server = Server::with_directives("nsid replica one");
    let told = |options| ask(&server, "web", options).bytes.ends_with(b"\0\x03\0\x0breplica one");
    assert_eq!((told(&[(Options::NSID, &[])]), told(&[])), (true, false));
}

#[test]
fn header_changes_the_flags_of_both_sides() {
    let rules = "header {\nquery clear rd\nresponse set aa ra\n}";
    let server = Server::with_directives(&format!("{rules}\n{}", Mirror::start().forward));
    for _ in 0..2 {
        let reply = ask(&server, "a.test", &[]);
        assert_eq!(
            (&*reply.summary(), &reply.bytes[2..4]),
            ("NOERROR \"no rd\"", &[0x84, 0x80][..])
        );
    }
}

//! `portolan tail`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portolan_wire::Type;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

/// The command, with the lines of both of its outputs.
pub struct Tail(Child, Receiver<String>);

impl Tail {
    /// Gives what it said instead, if it does not get to listen.
    fn try_start(server: &Server, flags: &[&str]) -> Result<Self, String> {
        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
        command.args(["tail", &server.top_address()]).args(flags).stdin(Stdio::null());
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        let tail = Self(child, lines);
        let first = tail.line();
        if first.starts_with("portolan: following") { Ok(tail) } else { Err(first) }
    }

    pub fn start(server: &Server, flags: &[&str]) -> Self {
        Self::try_start(server, flags).unwrap()
    }

    pub fn line(&self) -> String {
        self.1.recv_timeout(Duration::from_secs(30)).unwrap()
    }

    fn object(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn each_query_comes_with_its_answer_and_who_gave_it() {
    let upstream = Upstream::start();
    let server = Server::with_directives(&format!("cache\n{}", upstream.forward()));
    let tail = Tail::start(&server, &["-o", "json"]);
    let ask = |name| {
        server.ask(name, Type::A);
        let seen = tail.object();
        (json!([seen["rcode"], seen["answer"], seen["directive"], seen["upstream"]]), seen)
    };
    let (brief, seen) = ask("WEB");
    assert_eq!(brief, json!(["NOERROR", ["10.96.0.7"], "kubernetes", null]));
    let asked = json!([seen["client"], seen["pod"], seen["name"], seen["type"]]);
    assert_eq!(asked, json!(["127.0.0.1", null, "web.default.svc.cluster.local.", "A"]));

    let (brief, seen) = ask("slow.example.org");
    assert_eq!(brief, json!(["NOERROR", ["192.0.2.1"], "forward", upstream.address]));
    assert!(seen["seconds"].as_f64().unwrap() >= 0.7, "{seen}");
    assert_eq!(ask("slow.example.org").0, json!(["NOERROR", ["192.0.2.1"], "cache", null]));
    let through_alias = ["www.example.org.", "192.0.2.1"];
    assert_eq!(
        ask("to-outside").0,
        json!(["NOERROR", through_alias, "kubernetes", upstream.address])
    );
    let (_, big) = ask("big");
    assert!(big["answer"].as_array().unwrap().len() == 8 && big["records"].as_u64() > Some(8));
}

#[test]
fn filters_combine_and_a_name_stays_text() {
    let server = Server::with_directives("acl {\ndrop type MX\n}");
    let tail = Tail::start(&server, &["--failed", "--name", "Default.svc.cluster.local"]);
    server.ask("web", Type::A);
    server.ask("absent.other.svc.cluster.local", Type::A);
    server.ask("\\027[2j\\010x.default.svc.cluster.local", Type::A);
    let line = tail.line();
    let words: Vec<_> = line.split_whitespace().collect();
    let name = "\\027[2j\\010x.default.svc.cluster.local.";
    assert_eq!((&words[1..5], words[7]), (&["127.0.0.1", "A", name, "NXDOMAIN"][..], "kubernetes"));

    Udp::to(server.address).send(&query(1, "web", Type::MX, None));
    let line = tail.line();
    assert!(line.contains("DROPPED") && line.ends_with("acl"), "{line}");
}

#[test]
fn a_stuck_reader_holds_up_no_query_and_is_told_exactly_what_it_missed() {
    let server = Server::with_flags(&[]);
    let tail = Tail::start(&server, &["-o", "json"]);
    let (client, web) = (Udp::to(server.address), query(1, "web", Type::A, None));
    kill_process(Pid::from_child(&tail.0), Signal::STOP).unwrap();
    for _ in 0..300 {
        (0..32).for_each(|_| _ = client.send(&web));
        (0..32).for_each(|_| _ = client.receive());
    }
    kill_process(Pid::from_child(&tail.0), Signal::CONT).unwrap();
    let (mut shown, mut missed) = (0, 0);
    while shown + missed < 9600 {
        match tail.object()["missed"].as_u64() {
            Some(count) => missed += count,
            None => shown += 1,
        }
    }
    assert!(shown + missed == 9600 && missed > 0, "{shown} and {missed}");
    server.ask("trio", Type::A);
    assert_eq!(tail.object()["name"], "trio.default.svc.cluster.local.");
}

#[test]
fn listeners_are_limited_make_room_when_they_go_and_end_with_the_server() {
    let server = Server::with_flags(&[]);
    let mut tails: Vec<_> = (0..8).map(|_| Tail::start(&server, &[])).collect();
    let refusal = Tail::try_start(&server, &[]).err().unwrap();
    assert!(refusal.contains("8 tails run already"), "{refusal}");
    tails.pop();
    let mut last = until("room for a tail", || Tail::try_start(&server, &[]).ok());
    drop(server);
    assert!(last.line().contains("the connection closed"));
    assert_eq!(last.0.wait().unwrap().code(), Some(1));
}

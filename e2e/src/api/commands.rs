//! `top`, `tail` and `flush` with `--cluster`, on two replicas that real pod objects stand for.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use rustix::process::Uid;
use serde_json::{Value, json};
use testbed::cluster::{ControlPlane, objects};
use testbed::process::{self, Process};
use testbed::server::Launch;
use testbed::{http, sandbox, wait};

use super::Tests;
use super::fleet::Fleet;
use crate::ui::page::Page;

const ANSWER: &str = "A 192.0.2.1";

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("tail --cluster names pods, and follows new pods and replicas", || tail(plane));
    tests.test("top --cluster ranks one pod's or one namespace's queries", || top(plane));
    tests.test("flush --cluster reaches each replica, or says which it missed", || flush(plane));
    tests.test("ui --cluster adds up the replicas, and says which it missed", || ui(plane));
    tests.test("the private port admits no other user, unless it is told to", other_user);
}

fn tail(plane: &ControlPlane) -> Result<()> {
    let mut fleet = Fleet::start(plane, "tailed", "")?;
    fleet.add_client("kube-public/first", "10.244.8.1")?;
    fleet.add_client("default/stranger", "10.244.8.2")?;
    let start = |flags: &str| Process::spawn("tail", fleet.command(&format!("tail {flags}")));
    let tails = [start("")?, start("-n kube-public -o json")?, start("--pod default/stranger")?];
    for tail in &tails {
        tail.wait_for_log("following kube-system/tailed-2")?;
    }
    let [all, namespace, pod] = &tails;
    // The API server's cache, which the commands read, may lag.
    let shows = |fleet: &Fleet<'_>, tail: &Process, replica, from, text: &str| {
        wait::until(text, || {
            fleet.ask(replica, from, "A")?;
            ensure!(tail.log().contains(text), "it printed {}", tail.log());
            Ok(())
        })
    };
    shows(&fleet, all, 0, "10.244.8.2", "default/stranger")?;
    shows(&fleet, pod, 0, "10.244.8.2", "default/stranger  ")?;
    all.wait_for_log(&format!("forward {}  192.0.2.1", fleet.upstream.address))?;
    let row = |pod, server| format!(r#""pod":"kube-public/{pod}","server":"kube-system/{server}""#);
    shows(&fleet, namespace, 1, "10.244.8.1", &row("first", "tailed-2"))?;

    fleet.add_client("kube-public/later", "10.244.8.3")?;
    shows(&fleet, namespace, 0, "10.244.8.3", &row("later", "tailed-1"))?;
    fleet.add_replica()?;
    shows(&fleet, namespace, 2, "10.244.8.3", &row("later", "tailed-3"))?;
    fleet.replicas[0].process.kill()?;
    namespace.wait_for_log("lost kube-system/tailed-1")?;
    ensure!(!namespace.log().contains("10.244.8.2"), "{}", namespace.log());
    ensure!(!pod.log().contains("10.244.8."), "{}", pod.log());
    Ok(())
}

fn top(plane: &ControlPlane) -> Result<()> {
    let fleet = Fleet::start(plane, "ranked", "")?;
    fleet.add_client("kube-node-lease/one", "10.244.7.1")?;
    fleet.add_client("kube-node-lease/two", "10.244.7.2")?;
    fleet.add_client("default/three", "10.244.7.3")?;
    wait::until("the pods to be listed", || {
        let problems = &fleet.top("--pod default/three")?["problems"];
        ensure!(*problems == json!([]), "{problems}");
        Ok(())
    })?;
    for replica in 0..2 {
        fleet.ask(replica, "10.244.7.1", "A")?;
        fleet.ask(replica, "10.244.7.3", "TXT")?;
    }
    fleet.ask(0, "10.244.7.2", "AAAA")?;
    let column = |top: &Value, table: &str, key: &str| {
        let mut cells =
            Vec::from_iter(top[table].as_array()?.iter().map(|row| row[key].to_string()));
        cells.sort();
        Some(cells.join(" ").replace('"', ""))
    };
    for (flags, pods, types) in [
        ("", "default/three kube-node-lease/one kube-node-lease/two", "A AAAA TXT"),
        ("--client-namespace kube-node-lease", "kube-node-lease/one kube-node-lease/two", "A AAAA"),
        ("-n kube-node-lease", "kube-node-lease/one kube-node-lease/two", "A AAAA"),
        ("--pod default/three", "default/three", "TXT"),
    ] {
        let top = fleet.top(flags)?;
        let found = [("clients", "pod"), ("names", "type"), ("slowest", "type")]
            .map(|(table, key)| column(&top, table, key).unwrap_or_default());
        ensure!(found == [pods, types, types] && top["queries"] == 5, "{flags}: {top}");
    }
    Ok(())
}

fn flush(plane: &ControlPlane) -> Result<()> {
    let mut fleet = Fleet::start(plane, "flushed", "")?;
    let expect = |fleet: &Fleet<'_>, answer| {
        fleet.replicas.iter().try_for_each(|one| one.expect("www.example A", answer).map(drop))
    };
    expect(&fleet, ANSWER)?;
    fleet.upstream.set_zone("www.example. 300 IN A 192.0.2.2")?;
    expect(&fleet, ANSWER)?;
    let said = process::output(&mut fleet.command("flush www.example"))?;
    let each = "kube-system/flushed-1: flushed 1 entry\nkube-system/flushed-2: flushed 1 entry\n";
    ensure!(said == each, "it said {said}");
    expect(&fleet, "A 192.0.2.2")?;

    fleet.replicas[0].process.kill()?;
    let said = process::output(&mut fleet.command("flush --all")).err().context("it succeeded")?;
    for part in ["flushed-2: flushed 1 entry", "cannot use kube-system/flushed-1"] {
        ensure!(said.to_string().contains(part), "it said {said}");
    }
    Ok(())
}

fn ui(plane: &ControlPlane) -> Result<()> {
    let mut fleet = Fleet::start(plane, "shown", "")?;
    fleet.add_client("default/seen-here", "10.244.6.1")?;
    fleet.add_client("default/seen-there", "10.244.6.2")?;
    plane.api.apply(&objects::service("default/shown", &["10.96.6.6"], &["http:80"]))?;
    fleet.ask(0, "10.244.6.1", "A").and_then(|()| fleet.ask(1, "10.244.6.2", "A"))?;
    let page = Page::of(fleet.command("ui"))?;
    let shows = |path, texts: &[&str]| {
        wait::until(&format!("{path} to show {texts:?}"), || {
            let body = http::get(page.address, path)?.text()?;
            ensure!(texts.iter().all(|text| body.contains(text)), "{body}");
            Ok(())
        })
    };
    shows("/?name=www.example", &["default/seen-here", "default/seen-there", "on 2 servers"])?;
    fleet.ask(0, "127.0.0.9", "A")?;
    shows("/?workload=/Address/127.0.0.9", &["www.example", "It looked up"])?;
    shows("/?namespace=default", &["2 workloads looked up"])?;
    shows(
        "/explain?name=shown&namespace=default",
        &["NOERROR", "10.96.6.6", "of the context", "are assumed"],
    )?;
    let mut tail = http::connect(page.address)?;
    write!(tail, "GET /tail/stream?namespace=default HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
    let mut lines = BufReader::new(tail).lines();
    wait::until("the tail to name a pod", || {
        fleet.ask(1, "10.244.6.2", "A")?;
        // It sends a few lines four times a second, even with nothing to tell.
        let text: String = lines.by_ref().take(16).collect::<Result<_, _>>()?;
        ensure!(text.contains("default/seen-there"), "{text}");
        Ok(())
    })?;
    fleet.replicas[1].process.kill()?;
    shows("/", &["seen-here", "1 server could not be read", "kube-system/shown-2"])?;
    shows("/servers", &["1 server answered", "kube-system/shown-2"])
}

fn other_user() -> Result<()> {
    let status_for = |user, address: SocketAddr| {
        // On Linux each thread has its own user.
        let get = move || {
            rustix::thread::set_thread_uid(Uid::from_raw(user)).context("this test needs root")?;
            anyhow::Ok(http::get(address, "/top")?.status)
        };
        std::thread::spawn(get).join().ok().context("it panicked")?
    };
    for (host, access, expected) in [
        ("127.0.0.1", None, [200, 403, 403]),
        ("[::1]", None, [200, 403, 403]),
        ("127.0.0.1", Some("--top-access=all"), [200, 200, 200]),
    ] {
        let address: SocketAddr = format!("{host}:{}", sandbox::port()).parse()?;
        let launch = Launch::portolan().corefile(". {\nany\n}").arg(format!("--top={address}"));
        let server = launch.args(access).start()?;
        server.process.wait_for_log("`portolan top` at")?;
        for (user, expected) in [0, 1234, 65534].into_iter().zip(expected) {
            let status = status_for(user, address)?;
            ensure!(status == expected, "user {user} got {status} at {address}, with {access:?}");
        }
    }
    Ok(())
}

//! `dnstap`, to the reference receiver.

use anyhow::{Context, Result, ensure};
use portolan_wire::Type;
use serde_json::{Value, json};
use testbed::lookups::Client;
use testbed::process::Process;
use testbed::server::{Launch, Server, metric};
use testbed::upstream::Upstream;
use testbed::{sandbox, tools, wait};

use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("dnstap", &[tools::DIG, tools::DNSTAP], run);

fn run(tests: &mut Tests) -> Result<()> {
    let _world = Upstream::start_at(sandbox::NAMESERVER, "www.example. 300 IN A 192.0.2.1")?;
    tests.test("a forwarded query gives four messages over a Unix socket", four_messages);
    tests.test("each lookup of a query gives the messages that went upstream", each_lookup);
    tests.test("a receiver on TCP may start late and restart", late_receiver);
    tests.test("a frozen receiver costs messages and no query", frozen_receiver);
    Ok(())
}

fn four_messages() -> Result<()> {
    let socket = sandbox::scratch("dnstap")?.join("socket").display().to_string();
    let receiver = receiver("-u", &socket)?;
    let options = "{\n identity one\n version two\n extra \"{type} {/forward/upstream}\"\n}";
    let portolan = start(&format!("metadata\ndnstap {socket} full {options}"))?;
    portolan.expect("www.example A +tcp", "A 192.0.2.1")?;
    let all = messages(&receiver, 4)?;
    let field = |name: &str| Value::from_iter(all.iter().map(|one| one["message"][name].clone()));
    let kinds = ["CLIENT_QUERY", "FORWARDER_QUERY", "FORWARDER_RESPONSE", "CLIENT_RESPONSE"];
    let upstream = sandbox::NAMESERVER;
    let is_right = field("type") == json!(kinds)
        && field("query_address") == Value::from(vec!["127.0.0.1"; 4])
        && field("response_address") == json!([null, upstream.ip(), upstream.ip(), null])
        && field("socket_protocol")[0] == "TCP"
        && field("query_message")[0].to_string().contains("www.example.")
        && field("query_message")[1].to_string().contains("www.example.")
        && field("response_message")[2].to_string().contains("192.0.2.1")
        && field("response_message")[3].to_string().contains("192.0.2.1")
        && all.iter().all(|one| one["identity"] == "one" && one["version"] == "two");
    ensure!(is_right, "{all:#?}");
    Ok(())
}

fn each_lookup() -> Result<()> {
    let socket = sandbox::scratch("dnstap-each")?.join("socket").display().to_string();
    let receiver = receiver("-u", &socket)?;
    let rules = "rewrite continue edns0 subnet set 8 56\nrewrite name exact old.test www.example";
    let portolan = start(&format!("dnstap {socket} full\ndns64 {{\n allow_ipv4\n}}\n{rules}"))?;
    portolan.expect("old.test AAAA", "AAAA 64:ff9b::c000:201")?;
    let all = messages(&receiver, 6)?;
    let has = |place: usize, field: &str, texts: &[&str]| {
        let message = all[place]["message"][field].as_str().unwrap_or_default();
        texts.iter().all(|text| message.contains(text))
    };
    let is_right = has(0, "query_message", &["old.test."])
        && has(1, "query_message", &["www.example.\tIN\t AAAA\n", "127.0.0.0/8"])
        && has(2, "response_message", &["ANSWER: 0"])
        && has(3, "query_message", &["www.example.\tIN\t A\n"])
        && has(4, "response_message", &["192.0.2.1"]);
    ensure!(is_right, "{all:#?}");
    Ok(())
}

fn late_receiver() -> Result<()> {
    let address = sandbox::address();
    let portolan = start(&format!("local\ndnstap tcp://{address}"))?;
    for round in 1..=2 {
        wait::until("the warning", || {
            ensure!(portolan.process.log().matches("will retry").count() == round);
            Ok(())
        })?;
        portolan.expect("localhost A", "A 127.0.0.1")?;
        let all = messages(&receiver("-l", &address.to_string())?, 2)?;
        ensure!(all[0]["message"]["query_message"].is_null(), "not `full`: {all:#?}");
    }
    Ok(())
}

fn frozen_receiver() -> Result<()> {
    let (address, metrics) = (sandbox::address(), sandbox::address());
    let receiver = receiver("-l", &address.to_string())?;
    let padding = "x".repeat(20_000);
    let portolan = start(&format!(
        "local\nprometheus {metrics}\ndnstap tcp://{address} {{\n extra {padding}\n}}"
    ))?;
    portolan.expect("localhost A", "A 127.0.0.1")?;
    messages(&receiver, 2)?;
    receiver.freeze()?;
    // These make 40 MB of messages, which is more than the queue and the kernel hold.
    let mut client = Client::udp(portolan.address)?;
    (0..1000).try_for_each(|_| client.ask("localhost", Type::A).map(drop))?;
    ensure!(metric(metrics, "portolan_dnstap_dropped_total", &[])? > 0.0, "nothing was dropped");
    receiver.thaw()
}

fn start(directives: &str) -> Result<Server> {
    Launch::portolan()
        .corefile(&format!(". {{\n{directives}\nforward . /etc/resolv.conf\n}}"))
        .start()
}

fn receiver(flag: &str, socket: &str) -> Result<Process> {
    let mut command = tools::DNSTAP.command();
    command.args(["-j", flag, socket]);
    Process::spawn("dnstap", command)
}

/// Waits until the receiver has printed `count` messages.
fn messages(receiver: &Process, count: usize) -> Result<Vec<Value>> {
    wait::until("the messages", || {
        let all = Vec::from_iter(
            receiver.log().lines().filter_map(|line| serde_json::from_str(line).ok()),
        );
        (all.len() == count).then_some(all).with_context(|| receiver.log())
    })
}

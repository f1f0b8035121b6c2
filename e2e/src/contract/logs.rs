//! The lines that log collectors parse.

use anyhow::{Context, Result, ensure};
use testbed::cluster::ControlPlane;
use testbed::sandbox;
use testbed::server::{Launch, Server};

use super::{Pod, WEB};
use crate::Tests;

/// Throws away standard error, so that a log holds standard output alone.
const ONLY_STDOUT: &[&str] = &["sh", "-c", "exec \"$@\" 2>/dev/null", "sh"];

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("a query's line on standard output is CoreDNS's, field by field", || {
        let corefile = ". {\n log\n kubernetes cluster.local\n}";
        for launch in [Launch::coredns(), Launch::portolan()] {
            let server = launch.corefile(corefile).in_pod(plane)?.under(ONLY_STDOUT).start()?;
            // Lines are found by their ids, so none is left to chance.
            server.eventually(&format!("{WEB} AAAA +qid=100"), "NODATA")?;
            let (found, missing) = (format!("{WEB} A"), "no.cluster.local SRV");
            expect_line(
                &server,
                101,
                &format!("{found} +noedns"),
                &format!("\"A IN {WEB}. udp 47 false 512\" NOERROR"),
            )?;
            let over_tcp = format!("{missing} +tcp +dnssec");
            expect_line(
                &server,
                102,
                &over_tcp,
                "\"SRV IN no.cluster.local. tcp 45 true 65535\" NXDOMAIN",
            )?;
        }
        Ok(())
    });
    tests.test("a failed query is logged as an error, with its upstream", || {
        let pod = Pod::new(plane)?;
        let server = pod.start_as(pod.launch("log . {\n class error\n}")?.under(ONLY_STDOUT))?;
        server.expect("www.example A", "A 192.0.2.1")?;
        pod.upstream.set_silent(true);
        server.expect("lost.example A", "SERVFAIL")?;
        let line = server.process.wait_for_log("[ERROR] plugin/errors: 2 lost.example. A: ")?;
        ensure!(line.contains(&pod.upstream.address.to_string()), "{line}");
        server.process.wait_for_log("\"A IN lost.example. udp")?;
        ensure!(!server.process.log().contains("www.example"));
        Ok(())
    });
    tests.test("a name cannot forge a line or reach the terminal", || {
        let pod = Pod::new(plane)?;
        let server = pod.start("log")?;
        server.expect(r#"a\010[INFO]\032forged\027[2J\".cluster.local A"#, "NXDOMAIN")?;
        let line = server.process.wait_for_log("forged")?;
        ensure!(
            line.starts_with("[INFO] 127.0.0.1:") && !line.contains(char::is_control),
            "{line:?}"
        );
        Ok(())
    });
}

fn expect_line(server: &Server, id: u16, question: &str, middle: &str) -> Result<()> {
    let port = sandbox::port();
    let reply = server.dig(&format!("{question} +qid={id} +nocookie -b 127.0.0.1#{port}"))?;
    let line = server.process.wait_for_log(&format!(" - {id} \""))?;
    let expected = format!("[INFO] 127.0.0.1:{port} - {id} {middle} {} ", reply.flags.join(","));
    let rest = line
        .strip_prefix(&expected)
        .with_context(|| format!("{line}\nshould start with\n{expected}"))?;
    let (size, seconds) =
        rest.strip_suffix('s').and_then(|rest| rest.split_once(' ')).context(line.clone())?;
    // CoreDNS counts the reply before it adds the OPT record.
    ensure!(
        (reply.size - 11..=reply.size).contains(&size.parse()?),
        "{} bytes, but: {line}",
        reply.size
    );
    ensure!((0.0..15.0).contains(&seconds.parse::<f64>()?), "{line}");
    Ok(())
}

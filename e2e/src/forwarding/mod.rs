//! `dig`, through Portolan, to a real Unbound.

mod faults;

use anyhow::{Result, ensure};
use testbed::cluster::Certificates;
use testbed::dig::Response;
use testbed::server::{Launch, Server};
use testbed::unbound::{TLS_NAME, Unbound};
use testbed::volume::Volume;
use testbed::{dig, sandbox, tools, wait};

use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("forwarding", &[tools::DIG, tools::UNBOUND], run);

const WWW: &str = "www.example. 300 IN A 192.0.2.1";

/// Records whose data must arrive as it was sent.
const OPAQUE: [&str; 4] = [
    r"odd.example. 300 IN TYPE65280 \# 4 c00c00ff",
    "odd.example. 300 IN RRSIG A 13 2 300 20400101000000 20200101000000 7 Example. AAECAwQF",
    "odd.example. 300 IN NSEC Next.example. A RRSIG NSEC",
    "odd.example. 300 IN SRV 1 2 443 www.example.",
];

fn run(tests: &mut Tests) -> Result<()> {
    let big: Vec<_> = (0..200).map(|n| format!("big.example. 300 IN A 198.51.100.{n}")).collect();
    let records = big.iter().map(String::as_str).chain(OPAQUE).chain([WWW]);
    let unbound = Unbound::start(&records.collect::<Vec<_>>())?;
    let over_tls = |name: &str| {
        let (address, authority) = (unbound.tls_address, unbound.authority.display());
        format!("forward . tls://{address} {{\n tls {authority}\n tls_servername {name}\n}}")
    };
    let over_https = |method: &str| {
        let plain = over_tls(TLS_NAME).replace('}', &format!(" doh_method {method}\n}}"));
        plain.replace(
            &format!("tls://{}", unbound.tls_address),
            &format!("https://{}", unbound.https_address),
        )
    };

    for (transport, forward) in [
        ("UDP", format!("forward . {}", unbound.address)),
        ("TCP", format!("forward . {} {{\n force_tcp\n}}", unbound.address)),
        ("TLS", over_tls(TLS_NAME)),
        ("HTTPS with POST", over_https("POST")),
        ("HTTPS with GET", over_https("GET")),
    ] {
        tests.test(&format!("answers pass unchanged over {transport}"), || {
            passes_unchanged(&block(&forward).start()?, &unbound)
        });
    }
    tests.test("dig is answered on a tls:// key, and follows a renewed Secret", serves_tls);
    tests.test("a certificate for another name is refused, and the log says so", || {
        let portolan = block(&format!("errors\n{}", over_tls("other.example"))).start()?;
        expect_extended_error(&portolan.expect("www.example A", "SERVFAIL")?, 23)?;
        portolan.process.wait_for_log("certificate").map(drop)
    });
    tests.test("--upstream caches answers and denials, and ages them", || {
        let unbound = Unbound::start(&[WWW])?;
        let upstream = format!("--upstream={}", unbound.address);
        let portolan = Launch::portolan().with_example_cluster().arg(upstream).start()?;
        let ask = || {
            let denial = portolan.expect("absent.example A", "NXDOMAIN")?;
            let answer = portolan.expect("WwW.example A", "A 192.0.2.1")?;
            ensure!(answer.answer[0].name == "WwW.example.", "the client's letter case is lost");
            Ok((answer.answer[0].ttl, denial.authority[0].ttl))
        };
        let asked = || (unbound.asked("www.example. A"), unbound.asked("absent.example. A"));
        let (first, before) = (ask()?, asked());
        wait::until("the TTLs to fall", || {
            let (answer, denial) = ask()?;
            ensure!(answer < first.0 && denial < first.1);
            Ok(())
        })?;
        ensure!(before.0 > 0 && asked() == before, "Unbound was asked {:?} times", asked());
        Ok(())
    });
    faults::run(tests);
    Ok(())
}

fn passes_unchanged(portolan: &Server, unbound: &Unbound) -> Result<()> {
    for question in [
        "www.example A",
        "www.example A +tcp",
        "www.example A +noedns",
        "www.example AAAA",
        "absent.example A",
        "odd.example TYPE65280",
        "odd.example RRSIG +dnssec",
        "odd.example NSEC +dnssec",
        "odd.example SRV",
        "big.example A +tcp",
    ] {
        let (ours, theirs) = (portolan.dig(question)?, dig::dig(unbound.address, question)?);
        ours.expect(&theirs.summary())?;
        ensure!(ours.authority == theirs.authority, "{question}:\n{}", ours.text);
    }
    let small = portolan.dig("big.example A +noedns +ignore")?;
    ensure!(small.has_flag("tc") && small.size <= 512, "{}", small.text);
    let whole = portolan.dig("big.example A +noedns")?;
    ensure!(whole.answer.len() == 200, "{}", whole.text);
    Ok(())
}

fn serves_tls() -> Result<()> {
    let (secret, address) = (Volume::new()?, sandbox::address());
    let renew = || {
        let Certificates { authority, server, server_key } = Certificates::for_names(&[TLS_NAME])?;
        secret.publish(&[("ca.crt", &authority), ("tls.crt", &server), ("tls.key", &server_key)])
    };
    renew()?;
    let [ca, cert, key] =
        ["ca.crt", "tls.crt", "tls.key"].map(|file| secret.path(file).display().to_string());
    let corefile = format!("tls://.:{} {{\n tls {cert} {key}\n local\n}}", address.port());
    let portolan = Launch::portolan().corefile(&corefile).at(address).spawn()?;
    let question = format!("localhost A +tls-ca={ca} +tls-hostname={TLS_NAME}");
    portolan.eventually(&question, "A 127.0.0.1")?;
    renew()?;
    portolan.eventually(&question, "A 127.0.0.1").map(drop)
}

/// Portolan with one server block, for every name.
fn block(directives: &str) -> Launch {
    Launch::portolan().corefile(&format!(". {{\n{directives}\n}}\n"))
}

fn expect_extended_error(response: &Response, code: u16) -> Result<()> {
    ensure!(response.text.contains(&format!("; EDE: {code} ")), "{}", response.text);
    Ok(())
}

//! Each kind of key that CoreDNS takes, on both sides of a connection with it and with OpenSSL.

use std::process::Command;

use anyhow::{Result, ensure};
use testbed::openssl::{OPENSSL, P521, Pki};
use testbed::server::{self, Launch, Server};
use testbed::{http, process, sandbox, tools};

use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("keys", &[tools::DIG, tools::COREDNS, OPENSSL], run);

const P256: &str = "ecparam -genkey -name prime256v1";

/// A name, what makes the keys, what rewrites them, and the hash of the signatures.
const KINDS: [(&str, &str, Option<&str>, &str); 9] = [
    ("P-521", P521, None, "-sha512"),
    ("P-521 in PKCS #8, with SHA-256", P521, Some("pkey"), "-sha256"),
    ("P-384 with SHA-512", "ecparam -genkey -name secp384r1", None, "-sha512"),
    ("P-256 with no public half, and SHA-512", P256, Some("ec -no_public"), "-sha512"),
    ("Ed25519", "genpkey -algorithm ed25519", None, ""),
    ("RSA in PKCS #1", "genrsa -traditional 2048", None, "-sha512"),
    ("RSA of 1,024 bits", "genrsa 1024", None, "-sha256"),
    ("RSA with the exponent 3", "genrsa -3 2048", None, "-sha384"),
    ("RSA of 4,608 bits and four primes", "genrsa -primes 4 4608", None, "-sha256"),
];

const HOSTS: &str = "hosts /dev/null {\n192.0.2.1 www.example\n}";

fn run(tests: &mut Tests) -> Result<()> {
    for (name, generate, convert, hash) in KINDS {
        tests.test(name, || {
            let pki = Pki::new(generate, convert, hash, "client")?;
            let (ours, theirs) =
                (serve(Launch::portolan(), &pki)?, serve(Launch::coredns(), &pki)?);
            let check = ["check".into(), ours.volume.path("Corefile")];
            process::output(Command::new(server::portolan_binary()).args(check))?;
            let files = pki.files("client");
            forward(Launch::portolan(), &theirs, &files)?
                .eventually("www.example A", "A 192.0.2.1")?;
            forward(Launch::coredns(), &ours, &files)?
                .eventually("www.example A", "A 192.0.2.1")?;
            let client = "s_client -tls1_2 -cipher DEFAULT:@SECLEVEL=0 -verify_return_error \
                          -CAfile ca.crt -cert client.crt -key client.key -connect";
            pki.run(client, &[&ours.address.to_string()]).map(drop)
        });
    }
    tests.test("keys are exchanged on P-521", || {
        let pki = Pki::new(P256, None, "", "client")?;
        let ours = serve(Launch::portolan(), &pki)?;
        let client = "s_client -groups P-521 -cert client.crt -key client.key -connect";
        let said = pki.run(client, &[&ours.address.to_string()])?;
        ensure!(said.contains("521 bits"), "openssl said {said}");
        Ok(())
    });
    for (name, generate) in [("P-521", P521), ("short RSA", "genrsa 1024")] {
        tests.test(&format!("a {name} authority with the same name vouches for no one"), || {
            let new = || Pki::new(generate, None, "-sha512", "client");
            let (pki, other) = (new()?, new()?);
            let ours = serve(Launch::portolan(), &pki)?;
            for (holder, authority) in [(&pki, &other), (&other, &pki)] {
                let files = holder.files("client");
                let files = files.replace(&holder.path("ca.crt"), &authority.path("ca.crt"));
                let client = forward(Launch::portolan(), &ours, &files)?;
                client.expect("www.example A +timeout=10", "SERVFAIL")?;
                client.process.wait_for_log("ertificate")?;
            }
            Ok(())
        });
    }
    Ok(())
}

fn serve(launch: Launch, pki: &Pki) -> Result<Server> {
    let (address, files) = (sandbox::address(), pki.files("server"));
    let tls = format!("tls {files} {{\nclient_auth require_and_verify\n}}");
    let corefile = format!("tls://.:{} {{\n{tls}\n{HOSTS}\n}}", address.port());
    let mut server = launch.corefile(&corefile).at(address).spawn()?;
    server.process.wait_ready(|| http::connect(address))?;
    Ok(server)
}

fn forward(launch: Launch, to: &Server, files: &str) -> Result<Server> {
    let options = format!("tls {files}\ntls_servername localhost");
    let corefile = format!(". {{\nerrors\nforward . tls://{} {{\n{options}\n}}\n}}", to.address);
    launch.corefile(&corefile).start()
}

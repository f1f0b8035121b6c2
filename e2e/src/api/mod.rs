//! The API server as a source, through its outages, its refusals and restarts without it.
//!
//! Deadlines here are generous, as machines are loaded. How long each recovery took is printed.

mod access;
mod commands;
mod cost;
mod fleet;
mod handover;
mod kubeconfigs;
mod options;
mod outages;
mod own_node;
mod port_forward;
mod snapshots;
mod stage;
mod uses;

use anyhow::Result;
use testbed::cluster::{Certificates, ControlPlane, Options};
use testbed::openssl::{OPENSSL, P521, Pki};
use testbed::{sandbox, tools};

use super::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("api", &[tools::ETCD, tools::KUBE_APISERVER, tools::DIG, OPENSSL], run);

fn run(tests: &mut Tests) -> Result<()> {
    let client = Certificates::generate()?;
    let dir = sandbox::scratch("certificates")?;
    let client_ca = dir.join("ca.crt");
    let p521 = Pki::new(P521, None, "-sha512", "rcgen self signed cert")?;
    let authorities = client.authority.clone() + &std::fs::read_to_string(p521.path("ca.crt"))?;
    sandbox::write(&client_ca, authorities)?;
    let mut apiserver_flags = kubeconfigs::self_signed_flags(&dir)?;
    apiserver_flags.push(format!("--client-ca-file={}", client_ca.display()));
    let [certificate, key] = ["server.crt", "server.key"].map(|name| p521.path(name));
    apiserver_flags.push(format!("--tls-sni-cert-key={certificate},{key}:p521.test"));
    let mut plane = ControlPlane::start_with(Options { apiserver_flags, ..Options::default() })?;

    options::run(tests, &plane, &client);
    port_forward::prepare(&plane)?;
    kubeconfigs::run(tests, &plane, &client, &dir);
    kubeconfigs::with_p521(tests, &plane, &p521);
    commands::run(tests, &plane);
    uses::run(tests, &plane);
    snapshots::run(tests, &plane);
    own_node::run(tests, &plane);
    handover::run(tests, &plane);
    cost::run(tests, &mut plane);
    outages::run(tests, &mut plane);
    access::run(tests, &mut plane);
    Ok(())
}

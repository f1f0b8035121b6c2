//! The API server as a source, through its outages, its refusals and restarts without it.
//!
//! Deadlines here are generous, as machines are loaded. How long each recovery took is printed.

mod access;
mod options;
mod outages;
mod snapshots;
mod stage;

use anyhow::Result;

use super::{Suite, Tests};
use crate::cluster::{Certificates, ControlPlane, Options};
use crate::{sandbox, tools};

pub const SUITE: Suite = Suite::new("api", &[tools::ETCD, tools::KUBE_APISERVER, tools::DIG], run);

fn run(tests: &mut Tests) -> Result<()> {
    let client = Certificates::generate()?;
    let client_ca = sandbox::scratch("clients")?.join("ca.crt");
    sandbox::write(&client_ca, &client.authority)?;
    let apiserver_flags = vec![format!("--client-ca-file={}", client_ca.display())];
    let mut plane = ControlPlane::start_with(Options { apiserver_flags, ..Options::default() })?;

    options::run(tests, &plane, &client);
    snapshots::run(tests, &plane);
    outages::run(tests, &mut plane);
    access::run(tests, &mut plane);
    Ok(())
}

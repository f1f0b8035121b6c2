//! The image under the commands and security contexts that distributions give their DNS pods.

use anyhow::{Result, ensure};

use super::Cluster;
use super::cluster::TIMEOUT;
use crate::Tests;

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare()?;
    cluster.apply_fixture("contexts.yaml")?;

    for (pod, name) in [
        ("restricted", "as /coredns it binds port 53 with no capability but NET_BIND_SERVICE"),
        ("any-user", "coredns on PATH starts under any user id"),
        ("root", "the entry point starts as root and finds ./Corefile"),
    ] {
        cluster.test(tests, name, || {
            let address = cluster.ready_pod("e2e", pod)?;
            cluster.expect(&format!("@{address} started.example A => A 192.0.2.1"))
        });
    }

    cluster.test(tests, "without NET_BIND_SERVICE the kernel refuses to start it", || {
        cluster.kubectl(&format!(
            "-n e2e wait pod/no-capability --for jsonpath={{.status.phase}}=Failed --timeout {TIMEOUT:?}"
        ))?;
        let log = cluster.kubectl("-n e2e logs no-capability")?;
        ensure!(log.contains("operation not permitted"), "it said: {log}");
        Ok(())
    });
    Ok(())
}

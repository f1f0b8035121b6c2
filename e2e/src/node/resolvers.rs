//! The C libraries' own resolvers, in a pod.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Cluster;
use crate::Tests;

/// What 512 bytes hold after the header and the question for `large.e2e.svc.cluster.local`.
const FITS_IN_UDP: usize = (512 - 12 - 33) / 16;

/// More than fit, and no more than the 48 that musl's `getaddrinfo` returns.
const LARGE: usize = 45;

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare()?;
    let large: BTreeSet<_> = (1..=LARGE).map(|host| format!("198.51.100.{host}")).collect();
    cluster.kubectl("-n e2e create service clusterip short --tcp 80")?;
    cluster.kubectl("-n e2e create service clusterip large --clusterip None")?;
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": "large", "namespace": "e2e", "labels": {"kubernetes.io/service-name": "large"}},
        "addressType": "IPv4",
        "endpoints": large.iter().map(|address| json!({"addresses": [address]})).collect::<Vec<_>>(),
    });
    cluster.apply(&slice.to_string())?;
    cluster.install_portolan()?;
    let short = cluster.cluster_ip("e2e", "short")?;

    for library in ["glibc", "musl"] {
        let resolve = |name: &str| cluster.in_client(&format!("resolve-{library} {name}"));
        for (what, name, expected) in [
            ("finds a short name", "short", short.as_str()),
            ("finds an outside name past the search path", "www.outside.example", "192.0.2.80"),
            ("is told that a name is missing", "missing.e2e", "not found"),
        ] {
            cluster.test(tests, &format!("{library} {what}"), || {
                let found = resolve(name)?;
                ensure!(found.trim() == expected, "expected {expected}, but got {found}");
                Ok(())
            });
        }
        cluster.test(
            tests,
            &format!("{library} resolves a headless Service too large for UDP"),
            || {
                let found: BTreeSet<_> = resolve("large")?.lines().map(str::to_owned).collect();
                // Before 1.2.4 musl has no TCP, and uses what the truncated reply holds.
                let truncated =
                    library == "musl" && found.len() == FITS_IN_UDP && found.is_subset(&large);
                ensure!(found == large || truncated, "it found {found:?}");
                Ok(())
            },
        );
    }
    Ok(())
}

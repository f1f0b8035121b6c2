//! `k8s_gateway` and `multicluster` on a real API server, with definitions that come and go.

mod custom;
mod gateway;
mod multicluster;
mod routes;

use anyhow::Result;
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::namespace;
use testbed::tools;

use super::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("hostnames", &[tools::ETCD, tools::KUBE_APISERVER, tools::DIG, tools::COREDNS], run);

fn run(tests: &mut Tests) -> Result<()> {
    let plane = ControlPlane::start()?;
    plane.api.create_all(["red", "blue"].map(namespace))?;
    gateway::run(tests, &plane);
    routes::run(tests, &plane);
    multicluster::run(tests, &plane);
    Ok(())
}

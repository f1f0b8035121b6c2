//! What manifests, probes and log collectors expect of the process that replaces CoreDNS.

mod flags;
mod lifecycle;
mod logs;
mod reload;

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::service;
use testbed::server::{Launch, Server};
use testbed::tools::{COREDNS, DIG, ETCD, KUBE_APISERVER};
use testbed::upstream::Upstream;
use testbed::{http, sandbox, wait};

use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("process", &[ETCD, KUBE_APISERVER, DIG, COREDNS], run);

const WEB: &str = "web.default.svc.cluster.local";
const WEB_ADDRESS: &str = "10.96.1.1";
const OUTSIDE: &str = "www.example. 300 IN A 192.0.2.1";

fn run(tests: &mut Tests) -> Result<()> {
    flags::run(tests);
    let plane = ControlPlane::start()?;
    plane.api.create(&service("default/web", &[WEB_ADDRESS], &["80"]))?;
    lifecycle::run(tests, &plane);
    reload::run(tests, &plane);
    logs::run(tests, &plane);
    Ok(())
}

/// The surroundings of one DNS pod: its ports and its upstream.
struct Pod<'a> {
    plane: &'a ControlPlane,
    upstream: Upstream,
    health: SocketAddr,
    ready: SocketAddr,
    metrics: SocketAddr,
    lameduck: &'a str,
}

impl<'a> Pod<'a> {
    fn new(plane: &'a ControlPlane) -> Result<Self> {
        let [health, ready, metrics] = [(); 3].map(|()| sandbox::address());
        Ok(Self {
            plane,
            upstream: Upstream::start(OUTSIDE)?,
            health,
            ready,
            metrics,
            lameduck: "0s",
        })
    }

    /// A usual Corefile, with `extra` among its directives.
    fn corefile(&self, extra: &str) -> String {
        let Self { upstream, health, ready, metrics, lameduck, .. } = self;
        let upstream = upstream.address;
        format!(
            ". {{
                {extra}
                errors
                health {health} {{
                    lameduck {lameduck}
                }}
                ready {ready}
                prometheus {metrics}
                kubernetes cluster.local
                forward . {upstream}
                cache 300
            }}"
        )
    }

    fn launch(&self, extra: &str) -> Result<Launch> {
        Launch::portolan().corefile(&self.corefile(extra)).in_pod(self.plane)
    }

    fn start(&self, extra: &str) -> Result<Server> {
        self.start_as(self.launch(extra)?)
    }

    fn start_as(&self, launch: Launch) -> Result<Server> {
        let server = launch.start()?;
        wait::until("readiness", || self.expect_ready(200))?;
        Ok(server)
    }

    fn expect_ready(&self, status: u16) -> Result<()> {
        expect_status(self.ready, "/ready", status)
    }

    fn expect_healthy(&self) -> Result<()> {
        expect_status(self.health, "/health", 200)
    }

    /// Runs `action` while the API server answers nothing.
    fn without_api<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        self.plane.apiserver.freeze()?;
        let result = action();
        self.plane.apiserver.thaw()?;
        result
    }
}

fn expect_status(address: SocketAddr, path: &str, status: u16) -> Result<()> {
    let response = http::get(address, path)?;
    ensure!(response.status == status, "{path} should give {status}, but gave {response:?}");
    Ok(())
}

fn expect_web(server: &Server) -> Result<()> {
    server.expect(&format!("{WEB} A"), &format!("A {WEB_ADDRESS}")).map(drop)
}

/// A `hosts` directive that gives `marker.example` the address 192.0.2.`number`.
fn marker(number: u8) -> String {
    format!("hosts none {{\n 192.0.2.{number} marker.example\n fallthrough\n}}\n")
}

fn await_marker(server: &Server, number: u8) -> Result<()> {
    server.eventually("marker.example A", &format!("A 192.0.2.{number}")).map(drop)
}

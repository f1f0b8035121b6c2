//! Portolan as in a pod, and Services to ask it about.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::relay::Relay;
use testbed::cluster::{ControlPlane, DNS_ACCOUNT, objects};
use testbed::server::{self, Launch, Server};
use testbed::{http, process, sandbox, wait};

pub struct Pod {
    pub server: Server,
    pub relay: Relay,
    health: SocketAddr,
    ready: SocketAddr,
    metrics: SocketAddr,
    top: SocketAddr,
}

impl Pod {
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        Self::start_with(plane, "", |launch| launch)
    }

    /// `options` are those of the `kubernetes` directive.
    pub fn start_with(
        plane: &ControlPlane,
        options: &str,
        edit: impl FnOnce(Launch) -> Launch,
    ) -> Result<Self> {
        let pod =
            Self::launch(plane, Relay::start(sandbox::address(), plane.address)?, options, edit)?;
        pod.wait_ready()?;
        Ok(pod)
    }

    /// Does not wait for it to be ready.
    pub fn launch(
        plane: &ControlPlane,
        relay: Relay,
        options: &str,
        edit: impl FnOnce(Launch) -> Launch,
    ) -> Result<Self> {
        let [health, ready, metrics, top] = [(); 4].map(|()| sandbox::address());
        let corefile = format!(
            ". {{\n health {health}\n ready {ready}\n prometheus {metrics}\n k8s_external outside.example\n kubernetes cluster.local {{\n{options}\n }}\n}}\n"
        );
        let launch = (Launch::portolan().corefile(&corefile).in_pod(plane)?).through(&relay);
        let launch = launch.env("PORTOLAN_TOP", top.to_string());
        Ok(Self { server: edit(launch).start()?, relay, health, ready, metrics, top })
    }

    pub fn is_ready(&self) -> Result<bool> {
        http::get(self.health, "/health")?.text()?;
        Ok(http::get(self.ready, "/ready")?.status == 200)
    }

    pub fn ensure_ready(&self) -> Result<()> {
        ensure!(self.is_ready()?, "it is not ready");
        Ok(())
    }

    pub fn wait_ready(&self) -> Result<()> {
        wait::until("readiness", || self.ensure_ready())
    }

    pub fn wait_for_metric(
        &self,
        name: &str,
        label: &str,
        holds: impl Fn(f64) -> bool,
    ) -> Result<()> {
        wait::until(name, || {
            let value = server::metric(self.metrics, name, &[label])?;
            ensure!(holds(value), "it is {value}");
            Ok(())
        })
    }

    pub fn wait_for_age(&self, holds: impl Fn(f64) -> bool) -> Result<()> {
        self.wait_for_metric("portolan_watch_age_seconds", r#"resource="services""#, holds)
    }

    pub fn top(&self) -> Result<String> {
        process::output(
            Command::new(server::portolan_binary()).arg("top").arg(self.top.to_string()),
        )
    }

    /// Waits until what `top` prints ahead of its title has `text`, or with `None` is empty.
    pub fn wait_for_trouble(&self, text: Option<&str>) -> Result<()> {
        wait::until("the head of `top`", || {
            let said = self.top()?;
            let head = said.split_once("Portolan ").context("no title")?.0;
            ensure!(text.map_or(head.is_empty(), |text| head.contains(text)), "it said {said}");
            Ok(())
        })
    }

    pub fn has(&self, service: &Service) -> Result<()> {
        self.server.expect(&service.question, &service.answer).map(drop)
    }

    pub fn gains(&self, service: &Service) -> Result<()> {
        self.server.eventually(&service.question, &service.answer).map(drop)
    }

    pub fn loses(&self, service: &Service) -> Result<()> {
        self.server.eventually(&service.question, "NXDOMAIN").map(drop)
    }

    pub fn times_logged(&self, text: &str) -> usize {
        self.server.process.log().matches(text).count()
    }
}

/// A Service with a cluster IP that exists in the API server.
pub struct Service {
    pub object: Value,
    pub question: String,
    pub answer: String,
}

impl Service {
    pub fn create(plane: &ControlPlane, name: &str) -> Result<Self> {
        let object = plane.api.create(&objects::service(name, &[], &["80"]))?;
        let text = |pointer| {
            object.pointer(pointer).and_then(Value::as_str).context("an incomplete Service")
        };
        let question = format!(
            "{}.{}.svc.cluster.local A",
            text("/metadata/name")?,
            text("/metadata/namespace")?
        );
        let answer = format!("A {}", text("/spec/clusterIP")?);
        Ok(Self { object, question, answer })
    }
}

/// Gives the DNS role to the subject of every generated certificate.
pub fn allow_client_certificates(plane: &ControlPlane) -> Result<()> {
    let rbac = "rbac.authorization.k8s.io";
    plane.api.apply(&json!({
        "apiVersion": format!("{rbac}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "by-certificate"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": DNS_ACCOUNT},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": "rcgen self signed cert"}],
    }))?;
    Ok(())
}

pub fn timed(what: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    work()?;
    println!("    {what} after {:.1} s", start.elapsed().as_secs_f64());
    Ok(())
}

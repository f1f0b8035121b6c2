//! Replicas on loopback, which real pod objects stand for.

use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{self, with};
use testbed::server::{self, Launch, Server};
use testbed::upstream::Upstream;
use testbed::{process, sandbox, wait};

/// Replicas that share a label and an upstream.
pub struct Fleet<'a> {
    plane: &'a ControlPlane,
    label: &'static str,
    /// Further lines of the Corefile.
    directives: String,
    pub upstream: Upstream,
    pub replicas: Vec<Server>,
    /// Each replica's private port.
    pub ports: Vec<SocketAddr>,
}

impl<'a> Fleet<'a> {
    pub fn start(plane: &'a ControlPlane, label: &'static str, directives: &str) -> Result<Self> {
        let upstream = Upstream::start("www.example. 300 IN A 192.0.2.1")?;
        let (directives, replicas, ports) = (directives.to_owned(), Vec::new(), Vec::new());
        let mut fleet = Self { plane, label, directives, upstream, replicas, ports };
        fleet.add_replica().and_then(|()| fleet.add_replica())?;
        Ok(fleet)
    }

    pub fn add_replica(&mut self) -> Result<()> {
        let (port, upstream) = (sandbox::address(), self.upstream.address);
        let corefile = format!(". {{\ncache\nforward . {upstream}\n{}\n}}", self.directives);
        let launch = Launch::portolan().corefile(&corefile).arg(format!("--top={port}"));
        self.replicas.push(launch.start()?);
        self.ports.push(port);
        self.replicas.last().context("no replica")?.process.wait_for_log("`portolan top` at")?;
        self.plane.api.create_with_status(&self.pod(self.replicas.len(), port))?;
        wait::until("the replica to be listed", || {
            let servers = self.top("")?["servers"].as_array().map(Vec::len);
            ensure!(servers == Some(self.replicas.len()), "there are {servers:?}");
            Ok(())
        })
    }

    /// A pod of the fleet, whose private port leads to `port`.
    pub fn pod(&self, number: usize, port: SocketAddr) -> Value {
        let name = format!("kube-system/{}-{number}", self.label);
        let containers =
            json!([{"name": "main", "image": "none", "args": [format!("--top={port}")]}]);
        let spec = json!({"nodeName": "node", "containers": containers});
        let extra = json!({"metadata": {"labels": {"fleet": self.label}}, "spec": spec});
        with(objects::pod(&name, &["10.244.9.2"]), extra)
    }

    pub fn add_client(&self, name: &str, address: &str) -> Result<()> {
        sandbox::own_address(address.parse()?)?;
        self.plane.api.create_with_status(&objects::pod(name, &[address])).map(drop)
    }

    pub fn ask(&self, replica: usize, from: &str, qtype: &str) -> Result<()> {
        self.replicas[replica].dig(&format!("-b {from} www.example {qtype}")).map(drop)
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(server::portolan_binary());
        command.args(words.split_whitespace()).args(["--cluster", "-l"]);
        command.arg(format!("fleet={}", self.label));
        command.arg("--kubeconfig").arg(self.plane.admin_kubeconfig());
        command
    }

    pub fn top(&self, flags: &str) -> Result<Value> {
        let text = process::output(
            &mut self.command(&format!("top -o json --server-namespace kube-system {flags}")),
        )?;
        Ok(serde_json::from_str(&text)?)
    }
}

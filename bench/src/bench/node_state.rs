//! The rows about what a node's server holds: how fresh it is, and how large.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_load::udp::lookup;
use portolan_wire::Rcode;
use testbed::cluster::objects;
use testbed::sandbox;
use testbed::wait::PATIENCE;

use super::lifecycle::milliseconds;
use super::node_servers::KUBE_DNS;
use super::nodes::{Node, Nodes, outside_names};
use super::results::median;
use super::targets::{NEW_SERVICE, NODE_MEMORY};
use super::{Bench, run_on};
use crate::rig::usage::{anonymous_mib, peak_resident_mib};

/// A cache takes seconds over each, so it gets only the first.
const SERVICES_PER_ROUND: usize = 25;

const ASK_EVERY: Duration = Duration::from_micros(500);

const SERVICES_ASKED: usize = 1000;

const MB_PER_MIB: f64 = 1.048_576;

impl Bench {
    pub fn new_service(&self, nodes: &Nodes) -> Result<()> {
        for _ in 0..self.options.rounds {
            let mut times = vec![Vec::new(); nodes.all.len()];
            for number in 0..SERVICES_PER_ROUND {
                let asking = nodes.all.iter().zip(&mut times);
                let asking = asking.filter(|(node, _)| number == 0 || !node.setup.caches_cluster());
                self.time_new_service(asking.collect())?;
            }
            for (node, times) in nodes.all.iter().zip(times) {
                self.record(NEW_SERVICE, &node.who, median(times.into_iter()).expect("it asked"));
            }
        }
        Ok(())
    }

    /// Each node's pod is denied the name, and then asks until the Service has it.
    fn time_new_service(&self, nodes: Vec<(&Node, &mut Vec<f64>)>) -> Result<()> {
        let label = format!("new-{}", sandbox::unique("service"));
        let name = &format!("{label}.default.svc.cluster.local");
        for (node, _) in &nodes {
            let (rcode, _) = node.pod.inside(|| Ok(lookup(KUBE_DNS, name, PATIENCE)?))?;
            ensure!(rcode == Rcode::NXDOMAIN, "{} gave {rcode} for {name}", node.who.label);
        }
        let (start, core) = (Instant::now() + Duration::from_millis(5), self.cores.server);
        let ask = move || {
            run_on(core)?;
            // Each has its own phase, so that none is always the first to ask.
            sleep((start + ASK_EVERY.mul_f64(rand::random())) - Instant::now());
            while lookup(KUBE_DNS, name, PATIENCE)?.1.is_empty() {
                ensure!(start.elapsed() < PATIENCE, "{name} never got its address");
                sleep(ASK_EVERY.max(start.elapsed() / 100));
            }
            Ok(milliseconds(start.elapsed()))
        };
        thread::scope(|scope| {
            let askers = nodes.into_iter();
            let askers = Vec::from_iter(
                askers.map(|(node, times)| (scope.spawn(move || node.pod.inside(ask)), times)),
            );
            sleep(start - Instant::now());
            self.rig.plane.api.create(&objects::service(&label, &[], &["80"]))?;
            for (asker, times) in askers {
                times.push(asker.join().expect("the asker does not panic")?);
            }
            Ok(())
        })
    }

    pub fn node_memory(&self, nodes: &Nodes) -> Result<()> {
        let services = self.rig.cluster.ordinary().map(|service| service.domain());
        let names = Vec::from_iter(services.take(SERVICES_ASKED).chain(outside_names()));
        for node in &nodes.all {
            let [server, standby @ ..] = &node.local[..] else { continue };
            node.pod.inside(|| {
                names.iter().try_for_each(|name| {
                    let (rcode, _) = lookup(KUBE_DNS, name, PATIENCE)?;
                    ensure!(rcode == Rcode::NOERROR, "{} gave {rcode} for {name}", node.who.label);
                    Ok(())
                })
            })?;
            let mut memory = peak_resident_mib(server.process.id())?;
            // It shares the binary's pages with the server.
            for standby in standby {
                memory += anonymous_mib(standby.process.id())?;
            }
            self.record(NODE_MEMORY, &node.who, memory * MB_PER_MIB);
        }
        Ok(())
    }
}

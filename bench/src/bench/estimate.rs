//! Scales the measured restart of a fleet to a replica on each of 5,000 nodes.

use anyhow::{Context, Result};
use portolan_load::cluster::Cluster;

use super::Bench;
use super::api_cost::{CATCH_UP, CPU, MEGABYTES, REQUESTS};
use super::results::{Results, number};
use super::servers::Contender;
use crate::rig::markdown;

const NODES: f64 = 5000.0;

impl Bench {
    /// With no replica, the control plane takes `restart_ms` of CPU to restart, and then
    /// `idle_ms` each second.
    pub fn estimate(&self, fleet: &Results, restart_ms: f64, idle_ms: f64) -> Result<String> {
        let replicas = NODES / f64::from(self.options.replicas);
        let size = f64::from(Cluster::LARGE.endpoints) / f64::from(self.rig.cluster.endpoints);
        let row = |who: &Contender| {
            let chores = restart_ms + idle_ms * fleet.median(CATCH_UP, who)?;
            Some(vec![
                who.label.clone(),
                number(fleet.median(REQUESTS, who)? * replicas),
                number(fleet.median(MEGABYTES, who)? * replicas * size / 1e3),
                number((fleet.median(CPU, who)? - chores).max(0.0) * replicas * size / 1e3),
            ])
        };
        let rows: Option<Vec<_>> = self.api_clients().iter().map(row).collect();
        let header =
            ["One restart, estimated", "Requests", "Traffic, GB", "Control plane's CPU, s"];
        Ok(markdown::table(header, rows.context("a figure is missing")?))
    }
}

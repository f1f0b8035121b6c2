//! The rows that time glibc's `getaddrinfo` from a pod's network.

use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use portolan_load::{PATIENCE, Tally};
use testbed::network::PodNetwork;
use testbed::process::{Process, output};
use testbed::{sandbox, tools, workspace};

use super::Bench;
use super::node_servers::KUBE_DNS;
use super::nodes::{Node, Nodes, OUTSIDE_ADDRESS, OUTSIDE_NAME};
use super::targets::{LookupMeasures, OTHER_SERVICE, OUTSIDE};
use super::turns::{TURNS_PER_ROUND, paused, turns};
use crate::rig::usage::CpuMeter;

/// Few enough that source ports hardly repeat, which would hide conntrack entries.
const COUNTED_LOOKUPS: u32 = 100;

/// In one turn. Their times fit the client's buffer.
const MOST_LOOKUPS: u32 = 400_000;

/// Processes that always want the busy node's core.
const HOGS: usize = 2;

/// On the busy node. A client that never slept would use up its own share of the core, and then
/// time its own wait for the next.
const PAUSE: Duration = Duration::from_millis(1);

/// Lookups of one name, as a pod makes them.
struct Client {
    measures: &'static LookupMeasures,
    name: String,
    address: IpAddr,
    dir: PathBuf,
    core: usize,
}

impl Client {
    /// Stops after `count` lookups, or after `time`. One wrong answer ends the benchmark.
    fn run(&self, node: &Node, count: u32, time: Duration, pause: Duration) -> Result<Tally> {
        let mut command = pod_command(&self.dir);
        command.args(["taskset", "--cpu-list"]);
        command.args([&self.core.to_string(), "./repeat", &self.name, &self.address.to_string()]);
        command.args([count.into(), time.as_millis(), pause.as_micros()].map(|n| n.to_string()));
        let printed = node.pod.inside(|| output(&mut command))?;
        let times = printed.lines().map(|line| line.parse().map(Duration::from_nanos));
        Ok(Tally { latencies: times.collect::<Result<_, _>>()?, ..Tally::default() })
    }
}

impl Bench {
    pub fn idle_node(&self, nodes: &Nodes) -> Result<()> {
        for client in self.clients()? {
            nodes.all.iter().try_for_each(|node| self.count_packets(node, &client))?;
            self.time_lookups(nodes, &client, false)?;
        }
        Ok(())
    }

    pub fn busy_node(&self, nodes: &Nodes) -> Result<()> {
        let hog = |_| {
            let mut command = Command::new("taskset");
            command.args(["--cpu-list", &self.cores.server.to_string()]);
            command.args(["sh", "-c", "while :; do :; done"]);
            Process::spawn("hog", command)
        };
        let clients = self.clients()?;
        let _hogs: Vec<_> = (0..HOGS).map(hog).collect::<Result<_>>()?;
        clients.iter().try_for_each(|client| self.time_lookups(nodes, client, true))
    }

    fn clients(&self) -> Result<[Client; 2]> {
        let (dir, home) = (sandbox::scratch("client")?, self.client_namespace());
        compile_client(&dir.join("repeat"))?;
        let search = format!("{home}.svc.cluster.local svc.cluster.local cluster.local");
        let resolv_conf =
            format!("search {search}\nnameserver {}\noptions ndots:5\n", KUBE_DNS.ip());
        sandbox::write(dir.join("resolv.conf"), resolv_conf)?;
        sandbox::write(dir.join("nsswitch.conf"), "hosts: files dns\n")?;

        let mut elsewhere = self.rig.cluster.services().filter(|it| it.namespace != home);
        let found = elsewhere.find_map(|service| Some((service.cluster_ip()?, service)));
        let (cluster_ip, service) = found.context("no other namespace has a Service")?;
        let names = [
            (&OUTSIDE, OUTSIDE_NAME.to_owned(), OUTSIDE_ADDRESS.into()),
            (&OTHER_SERVICE, format!("{}.{}", service.name, service.namespace), cluster_ip.into()),
        ];
        let core = self.cores.server;
        Ok(names.map(|(measures, name, address)| Client {
            measures,
            name,
            address,
            dir: dir.clone(),
            core,
        }))
    }

    fn count_packets(&self, node: &Node, client: &Client) -> Result<()> {
        client.run(node, 1, PATIENCE, Duration::ZERO)?;
        flush_conntrack(node)?;
        let read =
            || anyhow::Ok([packets(&node.pod)?, packets(&node.host)?, conntrack_entries(node)?]);
        let before = read()?;
        let lookups = client.run(node, COUNTED_LOOKUPS, PATIENCE, Duration::ZERO)?.latencies.len();
        let LookupMeasures { packets, packets_off_node, conntrack, .. } = *client.measures;
        let counts = read()?.into_iter().zip(before);
        for (measure, (after, before)) in
            [packets, packets_off_node, conntrack].into_iter().zip(counts)
        {
            // One decimal leaves out the odd packet of ARP or of the watch.
            let each = after.saturating_sub(before) as f64 / lookups as f64;
            self.record(measure, &node.who, (each * 10.0).round() / 10.0);
        }
        Ok(())
    }

    fn time_lookups(&self, nodes: &Nodes, client: &Client, is_busy: bool) -> Result<()> {
        let LookupMeasures { idle, busy, .. } = *client.measures;
        let [cpu, p50, p99] = if is_busy { busy } else { idle };
        // With pauses, it takes longer to gather enough lookups for a 99th percentile.
        let (time, pause) = if is_busy {
            (3 * self.turn_time(), PAUSE)
        } else {
            (self.turn_time(), Duration::ZERO)
        };
        let plane = [self.rig.plane.apiserver.id(), self.rig.plane.etcd.id()];
        // A server that has just synced still has garbage to collect.
        for node in &nodes.all {
            client.run(node, MOST_LOOKUPS, self.round_time(), pause)?;
        }
        for _ in 0..self.options.rounds {
            let mut rounds =
                Vec::from_iter(nodes.all.iter().map(|_| <(Tally, Duration)>::default()));
            for at in turns(TURNS_PER_ROUND, nodes.all.len()) {
                let (node, (tally, used)) = (&nodes.all[at], &mut rounds[at]);
                flush_conntrack(node)?;
                paused(&plane, || {
                    let meter = CpuMeter::start(&node.pids);
                    tally.add(client.run(node, MOST_LOOKUPS, time, pause)?);
                    *used += meter.used();
                    Ok(())
                })?;
            }
            for (node, (mut tally, used)) in nodes.all.iter().zip(rounds) {
                let each = used.div_f64(tally.latencies.len() as f64);
                for (measure, time) in
                    [(cpu, each), (p50, tally.latency(0.5)), (p99, tally.latency(0.99))]
                {
                    self.record(measure, &node.who, time.as_secs_f64() * 1e6);
                }
            }
        }
        nodes.ensure_no_errors()
    }
}

/// Makes `program` from the C file of its name in `testbed/clients`.
pub fn compile_client(program: &Path) -> Result<()> {
    let name = program.file_name().context("a program needs a name")?;
    let source = workspace::root().join("testbed/clients").join(name).with_extension("c");
    output(Command::new("cc").args(["-O2", "-o"]).arg(program).arg(source)).map(drop)
}

/// Runs its further arguments in `dir`, with that folder's `resolv.conf` and `nsswitch.conf`.
pub fn pod_command(dir: &Path) -> Command {
    let script = "mount --bind resolv.conf /etc/resolv.conf &&
        mount --bind nsswitch.conf /etc/nsswitch.conf && exec \"$@\"";
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", script, "sh"]).current_dir(dir);
    command.env_remove("LOCALDOMAIN").env_remove("RES_OPTIONS");
    command
}

fn flush_conntrack(node: &Node) -> Result<()> {
    let mut delete = tools::CONNTRACK.command();
    // It fails if there was nothing to delete.
    node.host.inside(|| Ok(delete.args(["--delete", "--proto", "udp"]).output().map(drop)?))
}

fn conntrack_entries(node: &Node) -> Result<u64> {
    let read = || Ok(fs::read_to_string("/proc/sys/net/netfilter/nf_conntrack_count")?);
    Ok(node.host.inside(read)?.trim().parse()?)
}

/// In both directions, on the link that leads out of `network`.
fn packets(network: &PodNetwork) -> Result<u64> {
    let table = network.inside(|| Ok(fs::read_to_string("/proc/thread-self/net/dev")?))?;
    let row =
        table.lines().find_map(|line| line.trim().strip_prefix("eth0:")).context("no eth0")?;
    // Each direction has eight columns, of which the second counts packets.
    Ok(row.split_whitespace().skip(1).step_by(8).map(str::parse::<u64>).sum::<Result<_, _>>()?)
}

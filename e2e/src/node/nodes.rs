//! The nodes of `test-cluster` as machines: their firewalls and their containers' processes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, kill_process};
use testbed::process::{Signal, output};
use testbed::wait;

#[derive(Clone, Copy)]
pub struct Node {
    pub name: &'static str,
}

/// It has the control plane, and every pod that names no node.
pub const FIRST: Node = Node { name: "node-1" };
pub const SECOND: Node = Node { name: "node-2" };

/// Where `test-cluster` keeps its files.
pub fn folder() -> Result<PathBuf> {
    env::var_os("TEST_CLUSTER_DIR").map(PathBuf::from).context("this is not test-cluster")
}

impl Node {
    pub fn all() -> Result<Vec<Self>> {
        let folder = folder()?;
        Ok([FIRST, SECOND].into_iter().filter(|node| folder.join(node.name).is_dir()).collect())
    }

    /// Runs `program` with the node's network and files.
    pub fn command(self, program: &str) -> Result<Command> {
        let pid = fs::read_to_string(folder()?.join(self.name).join("pid"))?;
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--target", pid.trim(), "--net", "--mount", program]);
        Ok(nsenter)
    }

    pub fn import(self, archive: &Path) -> Result<()> {
        output(self.command("ctr")?.args(["-n", "k8s.io", "images", "import"]).arg(archive))
            .map(drop)
    }

    /// Filters packets at a netfilter hook, after kube-proxy has translated a Service's address.
    pub fn filter(self, hook: &str, rules: &str) -> Result<Filter> {
        let table = format!("ip test-{}", testbed::sandbox::unique(hook));
        let chain = format!("chain rules {{ type filter hook {hook} priority filter; {rules}; }}");
        output(self.command("nft")?.arg(format!("table {table} {{ {chain}; }}")))?;
        Ok(Filter { node: self, table })
    }

    /// The process of the container whose id a pod's status gives.
    pub fn container(self, id: &str) -> Result<Container> {
        let id = id.trim_start_matches("containerd://");
        let tasks = output(self.command("ctr")?.args(["-n", "k8s.io", "tasks", "list"]))?;
        let pid = tasks.lines().find_map(|line| {
            let mut words = line.split_whitespace();
            words.next().filter(|task| *task == id).and(words.next())
        });
        Ok(Container { pid: pid.with_context(|| format!("no task is {id}:\n{tasks}"))?.parse()? })
    }
}

/// Firewall rules, removed when dropped.
#[must_use]
pub struct Filter {
    node: Node,
    table: String,
}

impl Drop for Filter {
    fn drop(&mut self) {
        let deletion = format!("delete table {}", self.table);
        _ = self.node.command("nft").and_then(|mut nft| output(nft.arg(deletion)));
    }
}

pub struct Container {
    pid: i32,
}

impl Container {
    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_raw(self.pid).context("the container has ended")?, signal)?)
    }

    /// Returns a time by which the process had gone.
    pub fn kill(&self) -> Result<SystemTime> {
        self.signal(Signal::KILL)?;
        self.await_end()
    }

    /// Fills the container's memory from another process, and has the kernel choose this one to
    /// kill. Returns a time by which it had gone.
    pub fn run_out_of_memory(&self) -> Result<SystemTime> {
        let cgroups = fs::read_to_string(format!("/proc/{}/cgroup", self.pid))?;
        let path = cgroups.lines().find_map(|line| line.split_once(":memory:"));
        let cgroup = format!("/sys/fs/cgroup/memory{}", path.context("it has no memory cgroup")?.1);
        let limit: u64 =
            fs::read_to_string(format!("{cgroup}/memory.limit_in_bytes"))?.trim().parse()?;
        ensure!(limit < 1 << 30, "the container has no memory limit");
        fs::write(format!("/proc/{}/oom_score_adj", self.pid), "1000")?;
        let fill = format!(
            "echo 0 >{cgroup}/cgroup.procs && exec dd if=/dev/zero of=/dev/null bs={limit} count=1"
        );
        let mut filler = Command::new("sh").args(["-c", &fill]).spawn()?;
        let ended = self.await_end();
        filler.wait()?;
        ended
    }

    /// Polls without a pause, since any delay here would excuse lost lookups.
    fn await_end(&self) -> Result<SystemTime> {
        let start = SystemTime::now();
        while Path::new(&format!("/proc/{}", self.pid)).exists() {
            ensure!(start.elapsed()? < wait::PATIENCE, "process {} runs on", self.pid);
            std::thread::yield_now();
        }
        Ok(SystemTime::now())
    }
}

//! What a process has used, as the kernel counts it.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// Counts the CPU time, user and system, of some processes and their descendants.
pub struct CpuMeter {
    pids: Vec<u32>,
    at_start: HashMap<String, u64>,
}

impl CpuMeter {
    pub fn start(pids: &[u32]) -> Self {
        Self { pids: pids.into(), at_start: thread_times(pids) }
    }

    /// A thread that has ended since the start is not counted.
    pub fn used(&self) -> Duration {
        let since_start = |(thread, now): (String, u64)| {
            now.saturating_sub(self.at_start.get(&thread).copied().unwrap_or(0))
        };
        Duration::from_nanos(thread_times(&self.pids).into_iter().map(since_start).sum())
    }
}

/// All that the living threads of a process have used.
pub fn cpu_since_launch(pid: u32) -> Duration {
    Duration::from_nanos(thread_times(&[pid]).into_values().sum())
}

/// `schedstat` is in nanoseconds, where `stat` has ticks of 10 ms.
fn thread_times(pids: &[u32]) -> HashMap<String, u64> {
    let mut times = HashMap::new();
    let threads = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task"))).flatten();
    for thread in threads.flatten() {
        let read = |file| fs::read_to_string(thread.path().join(file)).unwrap_or_default();
        let time = read("schedstat").split(' ').next().and_then(|field| field.parse().ok());
        times.insert(thread.file_name().to_string_lossy().into(), time.unwrap_or(0));
        let children: Vec<_> = read("children").split(' ').flat_map(str::parse).collect();
        times.extend(thread_times(&children));
    }
    times
}

/// Heap and stacks: what is resident, less the binary's own pages.
pub fn anonymous_mib(pid: u32) -> Result<f64> {
    status_mib(pid, "RssAnon:")
}

pub fn peak_resident_mib(pid: u32) -> Result<f64> {
    status_mib(pid, "VmHWM:")
}

fn status_mib(pid: u32, key: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(key));
    let kib = line.with_context(|| format!("process {pid} has ended"))?;
    Ok(kib.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

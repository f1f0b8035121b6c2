//! The standard `process_*` metrics.

use std::fs;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Resource, getrlimit};

use super::text::Exposition;

pub fn export(out: &mut Exposition) -> Option<()> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The command may hold spaces, so fields are counted from its end. The next one is field 3 in
    // proc_pid_stat(5).
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<f64>().ok();
    let ticks = clock_ticks_per_second() as f64;
    let system = fs::read_to_string("/proc/stat").ok()?;
    let boot: f64 = system.lines().find_map(|line| line.strip_prefix("btime "))?.parse().ok()?;

    let cpu = (field(14)? + field(15)?) / ticks;
    out.counter(("process_cpu_seconds_total", "User and system CPU time."), &[], cpu);
    let limit = |resource| getrlimit(resource).current.unwrap_or(u64::MAX) as f64;
    for (name, help, value) in [
        ("process_start_time_seconds", "Start, as Unix time.", boot + field(22)? / ticks),
        ("process_resident_memory_bytes", "Resident memory.", field(24)? * page_size() as f64),
        ("process_virtual_memory_bytes", "Virtual memory.", field(23)?),
        ("process_virtual_memory_max_bytes", "Limit on virtual memory.", limit(Resource::As)),
        ("process_threads", "Threads.", field(20)?),
        ("process_max_fds", "Limit on file descriptors.", limit(Resource::Nofile)),
    ] {
        out.gauge((name, help), &[], value);
    }
    let open = fs::read_dir("/proc/self/fd").ok()?.count();
    out.gauge(("process_open_fds", "Open file descriptors."), &[], open as f64);
    Some(())
}

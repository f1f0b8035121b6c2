//! A real memory limit: a control group beside our own, under either version of cgroups.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const CURE: &str = "cannot set a memory limit: run as root, in a container with `--privileged \
                    --cgroupns=host`, or under `systemd-run --user --scope`";

/// Removed when dropped, if no process is left in it.
pub struct MemoryLimit {
    dir: PathBuf,
    version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Version {
    One,
    Two,
}

impl MemoryLimit {
    /// With no swap, as in a pod.
    pub fn new(mib: u64) -> Result<Self> {
        let (mut dir, version) = own_group()?;
        if version == Version::Two {
            dir = limiting_ancestor(&dir).context(CURE)?.to_owned();
        }
        dir.push(format!("portolan-chaos-{:08x}", rand::random::<u32>()));
        fs::create_dir(&dir).context(CURE)?;
        let this = Self { dir, version };
        let (limit, swap, swap_limit) = match version {
            Version::One => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", mib << 20),
            Version::Two => ("memory.max", "memory.swap.max", 0),
        };
        fs::write(this.dir.join(limit), (mib << 20).to_string()).context(CURE)?;
        if this.dir.join(swap).exists() {
            fs::write(this.dir.join(swap), swap_limit.to_string()).context(CURE)?;
        }
        Ok(this)
    }

    /// A command that joins the group and then executes its further arguments.
    pub fn wrapper(&self) -> [&str; 4] {
        let script = r#"echo 0 >"$0/cgroup.procs" && exec "$@""#;
        ["sh", "-c", script, self.dir.to_str().expect("the path was read as text")]
    }

    /// How many processes the kernel has killed for exceeding the limit.
    pub fn kills(&self) -> u64 {
        let file = match self.version {
            Version::One => "memory.oom_control",
            Version::Two => "memory.events",
        };
        let counters = fs::read_to_string(self.dir.join(file)).unwrap_or_default();
        counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.dir);
    }
}

fn own_group() -> Result<(PathBuf, Version)> {
    memory_group(&fs::read_to_string("/proc/self/cgroup")?).context(CURE)
}

/// Under v2, only a group with no processes can limit its children, and ours has at least Cargo.
fn limiting_ancestor(group: &Path) -> Option<&Path> {
    group.ancestors().find(|group| {
        let controllers = fs::read_to_string(group.join("cgroup.subtree_control"));
        controllers.is_ok_and(|names| names.split_whitespace().any(|name| name == "memory"))
    })
}

/// Where both versions are mounted, the first has the memory controller if it names it.
fn memory_group(memberships: &str) -> Option<(PathBuf, Version)> {
    let find = |controller, version| {
        let path = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == controller).then_some(path)
        })?;
        Some((Path::new("/sys/fs/cgroup").join(controller).join(path), version))
    };
    find("memory", Version::One).or_else(|| find("", Version::Two))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_group_with_the_memory_controller_is_found() {
        let hybrid = memory_group("5:cpu,cpuacct:/\n4:memory:/jobs/7\n0::/\n");
        assert_eq!(hybrid, Some(("/sys/fs/cgroup/memory/jobs/7".into(), Version::One)));
        let unified = memory_group("0::/user.slice/run.scope\n");
        assert_eq!(unified, Some(("/sys/fs/cgroup/user.slice/run.scope".into(), Version::Two)));
    }

    #[test]
    fn the_closest_group_that_limits_its_children_is_chosen() {
        let root = tempfile::tempdir().unwrap();
        let own = root.path().join("system.slice/docker/job.scope");
        fs::create_dir_all(&own).unwrap();
        assert_eq!(limiting_ancestor(&own), None);
        for (group, controllers) in own.ancestors().zip(["", "cpu", "cpu memory pids\n", "memory"])
        {
            fs::write(group.join("cgroup.subtree_control"), controllers).unwrap();
        }
        assert_eq!(limiting_ancestor(&own), Some(&*root.path().join("system.slice")));
    }
}

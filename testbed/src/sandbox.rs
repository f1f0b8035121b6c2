//! Private network, mount and process namespaces, in which every server runs.
//!
//! A sandbox has loopback and nothing else, so no forwarded query or probe can leave it, and its
//! ports are its own. The task is process 1 there: when it ends, the kernel ends all the rest.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::command::output;
use crate::{tools, workspace};

/// What the sandbox's `/etc/resolv.conf` names. Nothing listens there until a test does.
pub const NAMESERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 153)), 53);

/// Set inside a sandbox, to the folder for its logs.
const LOGS_VARIABLE: &str = "XTASK_SANDBOX_LOGS";

/// Runs this task again in a sandbox and exits with its status; returns only in there.
///
/// What comes before the call runs twice, so guard builds and downloads with [`is_inside`].
pub fn enter(name: &str) -> Result<()> {
    if is_inside() {
        return furnish();
    }
    let mut command = this_program(launcher()?, name)?;
    let status = command.args(env::args_os().skip(1)).status().context("cannot run setpriv")?;
    std::process::exit(status.code().unwrap_or(1))
}

pub fn is_inside() -> bool {
    env::var_os(LOGS_VARIABLE).is_some()
}

/// A command that runs its further arguments in new namespaces, and dies with this process.
pub fn launcher() -> Result<Command> {
    tools::require(&[tools::IP])?;
    let mut arguments = vec!["--pdeathsig", "KILL", "unshare"];
    if !rustix::process::geteuid().is_root() {
        arguments.push("--map-root-user");
    }
    arguments.extend(["--net", "--mount", "--pid", "--mount-proc", "--kill-child"]);
    output(Command::new("setpriv").args(&arguments).arg("true"))
        .context("cannot make a private network: run as root on Linux, or allow user namespaces")?;
    let mut command = Command::new("setpriv");
    command.args(arguments);
    Ok(command)
}

/// Has `launcher` run this program, with an empty log folder called `name`.
pub fn this_program(mut launcher: Command, name: &str) -> Result<Command> {
    let logs = logs_of(name);
    if logs.exists() {
        fs::remove_dir_all(&logs)?;
    }
    fs::create_dir_all(&logs)?;
    launcher.arg(env::current_exe()?).env(LOGS_VARIABLE, logs).env("PATH", tools::search_path());
    // No server may find the contributor's own cluster, settings or proxy.
    launcher.env("KUBECONFIG", "/run/no-kubeconfig");
    for variable in
        ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "PORTOLAN_STATE_DIR", "PORTOLAN_TOP"]
    {
        launcher.env_remove(variable);
    }
    for proxy in ["http_proxy", "https_proxy", "all_proxy"] {
        launcher.env_remove(proxy).env_remove(proxy.to_uppercase());
    }
    Ok(launcher)
}

/// Gives new namespaces their loopback, an empty `/run` and their own `resolv.conf`.
pub fn furnish() -> Result<()> {
    ensure!(std::process::id() == 1, "{LOGS_VARIABLE} is set outside a sandbox: unset it");
    let resolv_conf =
        fs::canonicalize("/etc/resolv.conf").context("cannot find /etc/resolv.conf")?;
    output(tools::IP.command().args(["link", "set", "lo", "up"]))?;
    output(Command::new("mount").args(["-t", "tmpfs", "tmpfs", "/run"]))?;

    let text = format!("nameserver {}\n", NAMESERVER.ip());
    if resolv_conf.starts_with("/run") {
        return write(&resolv_conf, text);
    }
    write("/run/resolv.conf", text)?;
    output(Command::new("mount").args(["--bind", "/run/resolv.conf"]).arg(resolv_conf))?;
    Ok(())
}

/// The folder for this sandbox's logs, which is kept afterwards. Fails outside a sandbox.
pub fn logs() -> Result<PathBuf> {
    env::var_os(LOGS_VARIABLE).map(PathBuf::from).context("servers may run only in a sandbox")
}

pub fn logs_of(name: &str) -> PathBuf {
    workspace::target().join("logs").join(name)
}

/// A new empty folder, in memory, that vanishes with the sandbox.
pub fn scratch(name: &str) -> Result<PathBuf> {
    logs()?;
    let dir = Path::new("/run/xtask").join(unique(name));
    fs::create_dir_all(&dir)?;
    Ok(dir)
}

/// `name`, prefixed with a number that rises with each call.
pub fn unique(name: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{:03}-{name}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A port that nothing in the sandbox has used, below the kernel's range for clients.
pub fn port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A new [`port`] on 127.0.0.1.
pub fn address() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port()).into()
}

/// Makes `address` one of the sandbox's own, to listen on or to send from.
pub fn own_address(address: IpAddr) -> Result<()> {
    logs()?;
    let mut ip = tools::IP.command();
    ip.args(["address", "replace", &address.to_string(), "dev", "lo"]);
    output(ip.args(address.is_ipv6().then_some("nodad"))).map(drop)
}

/// Replaces a file in one step, making its folder if need be.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = path.as_ref();
    let staged = path.with_added_extension("new");
    fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
    fs::write(&staged, contents)?;
    fs::rename(staged, path).with_context(|| format!("cannot write {}", path.display()))
}

//! Runs a recipe's commands where their prompts say.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::server::{Server, portolan_binary};
use testbed::{process, sandbox, wait};

/// Each asks the server at its own address, which makes that the source of its queries too.
pub const PLACES: [(&str, &str); 3] =
    [("shop", "10.244.0.1"), ("team-a", "10.244.0.2"), ("office", "192.168.0.1")];

const LOGS: &str = "kubectl -n kube-system logs -l app.kubernetes.io/name=portolan --tail 1000";

pub fn check(server: &Server, place: &str, line: &str, expected: &str) -> Result<()> {
    let attempt = || {
        let printed = if place.is_empty() { as_operator(server, line) } else { at(place, line) }?;
        ensure!(fits(printed.trim(), expected.trim()), "`{line}` printed:\n{printed}");
        Ok(())
    };
    // A log line follows its reply, and a busy machine may hold a flood below the limit.
    if line.starts_with(LOGS) || line.starts_with("yes ") {
        return wait::until("the promised output", attempt);
    }
    attempt()?;

    // What `dig` shows must be what an application gets, through its search path.
    if let Some(name) = line.strip_prefix("dig +short ").filter(|name| !name.contains(' ')) {
        let got = at(place, &format!("getent ahosts {name}"))?;
        ensure!(addresses(&got) == addresses(expected), "getaddrinfo gives {name}:\n{got}");
    }
    Ok(())
}

fn at(place: &str, line: &str) -> Result<String> {
    let (_, address) = PLACES.iter().find(|known| known.0 == place).context("unknown prompt")?;
    let folder = sandbox::scratch("client")?;
    let search = format!("{place}.svc.cluster.local svc.cluster.local cluster.local node.example");
    let resolv_conf = format!("nameserver {address}\nsearch {search}\noptions ndots:5\n");
    sandbox::write(folder.join("resolv.conf"), resolv_conf)?;
    let script = format!("mount --bind resolv.conf /etc/resolv.conf && {line}");
    process::output(
        Command::new("unshare").args(["--mount", "sh", "-c", &script]).current_dir(folder),
    )
}

/// There is no cluster, so the one server and its log stand for all replicas.
fn as_operator(server: &Server, line: &str) -> Result<String> {
    let folder = sandbox::scratch("operator")?;
    sandbox::write(folder.join("log"), server.process.log())?;
    let line = line.replace(LOGS, "cat log").replace(" --cluster", "");
    let script = format!("portolan() {{ \"$PORTOLAN\" \"$@\"; }}; {line}");
    let mut shell = Command::new("sh");
    process::output(
        shell.args(["-c", &script]).env("PORTOLAN", portolan_binary()).current_dir(folder),
    )
}

fn fits(printed: &str, expected: &str) -> bool {
    let Some((first, rest)) = expected.split_once("...") else { return printed == expected };
    let Some(after) = printed.strip_prefix(first) else { return false };
    (0..=after.len()).filter_map(|skipped| after.get(skipped..)).any(|tail| fits(tail, rest))
}

fn addresses(text: &str) -> BTreeSet<Ipv4Addr> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

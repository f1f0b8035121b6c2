//! Builds a small program on each resolver library, and runs them as a pod would.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use testbed::process::output;
use testbed::tools::{GO, MUSL};
use testbed::{sandbox, workspace};

use super::grades::Cell;
use super::names::{KINDS, LIBRARIES};
use super::one_at_a_time;
use super::rig::Rig;

/// A lookup that has taken this long has failed, though c-ares would try on for over a minute.
const DEADLINE: &str = "25s";

/// No library gives up on a query sooner: musl asks again after 2.5 s.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(2);

/// The folder with a program for each of [`LIBRARIES`].
pub struct Clients(PathBuf);

impl Clients {
    pub fn build() -> Result<Self> {
        let dir = sandbox::scratch("clients")?;
        let (libc, warnings) = (source("node/resolve.c"), ["-Wall", "-Wextra", "-Werror"]);
        let build = |command: &mut Command, name| output(command.arg("-o").arg(dir.join(name)));
        build(Command::new("cc").args(warnings).arg(&libc), "glibc")?;
        build(MUSL.command().arg("-static").arg(&libc), "musl")?;
        let cares = source("clients/cares.c");
        build(Command::new("cc").args(warnings).arg(cares).arg("-lcares"), "cares")?;
        let mut go = GO.command();
        go.env("CGO_ENABLED", "0");
        output(go.args(["build", "-o"]).arg(dir.join("go")).arg(source("clients/resolve.go")))?;

        // A desktop's own settings would send `.local` names to multicast DNS.
        let (ours, theirs) = (dir.join("nsswitch.conf"), Path::new("/etc/nsswitch.conf"));
        if theirs.exists() {
            sandbox::write(&ours, "passwd: files\ngroup: files\nhosts: files dns\n")?;
            output(Command::new("mount").arg("--bind").arg(ours).arg(theirs))?;
        }
        Ok(Self(dir))
    }

    /// Looks up every kind of name through every library, all at once.
    pub fn look_up(&self, rig: &Rig, round: usize) -> Result<Vec<Cell>> {
        let dir = sandbox::scratch("lookups")?;
        sandbox::write(dir.join("resolv.conf"), rig.pod.resolv_conf(rig.server.address.ip()))?;
        let mut command = Command::new("timeout");
        command.args([DEADLINE, "unshare", "--mount"]);
        command.arg(source("clients/look-up")).arg("resolv.conf").stdout(Stdio::piped());
        command.current_dir(&dir).env_remove("LOCALDOMAIN").env_remove("RES_OPTIONS");
        let pairs = || KINDS.iter().flat_map(|kind| LIBRARIES.map(|library| (kind, library)));
        for (number, (kind, library)) in pairs().enumerate() {
            command.arg(self.0.join(library)).arg(kind.name(library)).arg(number.to_string());
        }
        let (mut lookups, began) = one_at_a_time(|| {
            let began = SystemTime::now();
            let mut lookups = command.spawn()?;
            let mut said = lookups.stdout.take().context("it has no output")?;
            said.read_exact(&mut [0]).context("the lookups did not start")?;
            anyhow::Ok((lookups, began))
        })?;
        lookups.wait()?;
        let cells = pairs().enumerate().map(|(number, (kind, library))| {
            let path = dir.join(number.to_string());
            let printed = fs::read_to_string(&path)?;
            let timed_out =
                printed.is_empty() || path.metadata()?.modified()? >= began + SHORTEST_TIMEOUT;
            let right = kind.addresses(rig.generation);
            Ok(Cell::new(round, kind.title, library, printed, &right, timed_out))
        });
        cells.collect()
    }
}

fn source(path: &str) -> PathBuf {
    workspace::root().join("testbed").join(path)
}

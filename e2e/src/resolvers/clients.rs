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
        let pairs = || KINDS.iter().flat_map(|kind| LIBRARIES.map(|library| (kind, library)));
        let lookups = Vec::from_iter(pairs().map(|(kind, library)| (library, kind.name(library))));
        let results = self.run(&rig.pod.resolv_conf(rig.server.address.ip()), &lookups)?;
        let cells = pairs().zip(results).map(|((kind, library), (printed, timed_out))| {
            let right = kind.addresses(rig.generation);
            Cell::new(round, kind.title, library, printed, &right, timed_out)
        });
        Ok(cells.collect())
    }

    /// Has each library look its name up. Gives what it printed, and whether it met a timeout.
    pub fn run(
        &self,
        resolv_conf: &str,
        lookups: &[(&str, String)],
    ) -> Result<Vec<(String, bool)>> {
        let dir = sandbox::scratch("lookups")?;
        sandbox::write(dir.join("resolv.conf"), resolv_conf)?;
        let mut command = Command::new("timeout");
        command.args([DEADLINE, "unshare", "--mount"]);
        command.arg(source("clients/look-up")).arg("resolv.conf").stdout(Stdio::piped());
        command.current_dir(&dir).env_remove("LOCALDOMAIN").env_remove("RES_OPTIONS");
        for (number, (library, name)) in lookups.iter().enumerate() {
            command.arg(self.0.join(library)).arg(name).arg(number.to_string());
        }
        let (mut running, began) = one_at_a_time(|| {
            let began = SystemTime::now();
            let mut running = command.spawn()?;
            let mut said = running.stdout.take().context("it has no output")?;
            said.read_exact(&mut [0]).context("the lookups did not start")?;
            anyhow::Ok((running, began))
        })?;
        running.wait()?;
        let results = (0..lookups.len()).map(|number| {
            let path = dir.join(number.to_string());
            let printed = fs::read_to_string(&path)?;
            let timed_out =
                printed.is_empty() || path.metadata()?.modified()? >= began + SHORTEST_TIMEOUT;
            Ok((printed, timed_out))
        });
        results.collect()
    }
}

fn source(path: &str) -> PathBuf {
    workspace::root().join("testbed").join(path)
}

//! The server under test with its surroundings, and the ways to break those.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use indicatif::HumanCount;
use portolan_load::questions::{Mix, Unique, Unresolvable};
use portolan_load::udp::{self, Pace, lookup};
use portolan_load::{PATIENCE, tcp};
use portolan_wire::Rcode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use testbed::process::Signal;
use testbed::{http, wait};

use super::observers::{Observers, Seen};
use super::subject::Subject;
use crate::rig::Rig;
use crate::rig::dns::{gives, probe};

/// After an outage: the longest pause between attempts, and time to connect and list.
const CATCH_UP_SECONDS: u32 = 40;
/// More than the default cache holds.
const CACHE_FILLERS: u64 = 12_000;
const IDLE_CONNECTIONS: u64 = 5_000;
const RELOADS: u8 = 100;
const RELOADS_LIMIT: Duration = Duration::from_secs(120);
const SNAPSHOT_LIMIT: Duration = Duration::from_secs(300);

pub struct Stage {
    pub subject: Subject,
    pub rig: Rig,
}

impl Stage {
    /// Fills the cache and uses TCP, so that memory is at the level that ordinary use gives it.
    pub fn warm_up(&mut self, mix: &Mix) -> Result<String> {
        let filling = |time| self.rig.upstream.queries() < CACHE_FILLERS && time < wait::PATIENCE;
        let address = self.subject.server.address;
        let tally = udp::run(address, &mut Unique::default(), Pace::Window(64), &filling)?;
        ensure!(tally.right > 0 && tally.wrong == 0, "outside names got {tally:?}");
        self.serve_new_tcp_client(mix)?;
        sleep(self.subject.form.outage);
        self.current_within(10)
    }

    pub fn kill_api_server(&mut self) -> Result<String> {
        self.rig.plane.apiserver.kill()?;
        sleep(self.subject.form.outage);
        self.bring_back_api_server()
    }

    pub fn bring_back_api_server(&mut self) -> Result<String> {
        self.rig.plane.restart_apiserver()?;
        self.current_within(CATCH_UP_SECONDS)
    }

    pub fn freeze_api_server(&mut self) -> Result<String> {
        self.rig.plane.apiserver.freeze()?;
        sleep(self.subject.form.outage);
        self.rig.plane.apiserver.thaw()?;
        self.current_within(CATCH_UP_SECONDS)
    }

    pub fn hang_watches(&mut self) -> Result<String> {
        self.subject.relay.silence();
        self.current_within(30)
    }

    pub fn current_within(&mut self, seconds: u32) -> Result<String> {
        let time = self.subject.catch_up(&self.rig)?;
        self.subject.within(seconds, "current", time)
    }

    pub fn flood(&mut self) -> Result<String> {
        let (address, form) = (self.subject.server.address, self.subject.form);
        self.rig.upstream.set_silent(true);
        let pace = Pace::Background(form.flood_per_second);
        let flood = udp::run(address, &mut Unresolvable::default(), pace, &|t| t < form.outage);
        self.rig.upstream.set_silent(false);
        let (flood, start) = (flood?, Instant::now());
        ensure!(flood.wrong == 0, "the flood got {}", flood.first_wrong.unwrap_or_default());

        let mut names = (0..).map(|number| format!("after-{number}.example"));
        let process = &mut self.subject.server.process;
        process.wait_until(wait::PATIENCE, "outside names to resolve", || {
            let (rcode, _) = lookup(address, &names.next().unwrap_or_default(), PATIENCE)?;
            ensure!(rcode == Rcode::NOERROR, "they get {rcode}");
            Ok(())
        })?;
        let back = self.subject.within(10, "resolving again", start.elapsed())?;
        let (told, left) = (HumanCount(flood.right), HumanCount(flood.lost));
        Ok(format!("{told} got an error and {left} nothing; {back}"))
    }

    pub fn hold_connections(&mut self, mix: &Mix) -> Result<String> {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
        let connect = |_| http::connect(self.subject.server.address);
        let start = Instant::now();
        // Servers close a connection that says nothing for a few seconds, so they come in waves.
        while start.elapsed() < self.subject.form.outage {
            let _idle = (0..IDLE_CONNECTIONS).map(connect).collect::<Result<Vec<TcpStream>>>()?;
            self.serve_new_tcp_client(mix)?;
            sleep(Duration::from_secs(3));
        }
        Ok("a new TCP client was served".into())
    }

    pub fn serve_new_tcp_client(&self, mix: &Mix) -> Result<()> {
        let tally = tcp::run(self.subject.server.address, &mut mix.clone(), 100, Duration::ZERO)?;
        ensure!(tally.right >= 100 && tally.wrong == 0, "a new TCP client got {tally:?}");
        Ok(())
    }

    pub fn reload(&mut self) -> Result<String> {
        let start = Instant::now();
        for done in 0..RELOADS {
            ensure!(
                start.elapsed() < RELOADS_LIMIT,
                "only {done} took effect in {RELOADS_LIMIT:?}"
            );
            self.reload_with(done)?;
        }
        Ok(format!("all took effect, in {:.1} s", start.elapsed().as_secs_f64()))
    }

    /// Adds a name with this number to the Corefile, and waits until it resolves.
    pub fn reload_with(&mut self, number: u8) -> Result<()> {
        let (name, address) = (format!("reload-{number}.test"), Ipv4Addr::new(192, 0, 2, number));
        let (server, mut corefile) = (&mut self.subject.server, self.subject.corefile.clone());
        corefile.more = format!("hosts {{\n {address} {name}\n fallthrough\n}}");
        server.volume.publish(&[("Corefile", &corefile.text())])?;
        server.process.signal(Signal::USR1)?;
        server.process.wait_until(wait::PATIENCE, "a reload to take effect", || {
            ensure!(gives(server.address, &name, address), "{name} does not resolve");
            Ok(())
        })
    }

    pub fn kill_server(&mut self, observers: &Observers, seen: &mut Seen) -> Result<String> {
        if let Some(dir) = self.subject.state_dir.clone() {
            observers.churn.during(&observers.api, || self.kill_during_snapshot(&dir))?;
        }
        self.rig.plane.apiserver.kill()?;
        let start = Instant::now();
        self.subject.server.process.restart()?;
        let ready = wait::until("the server to be ready", || {
            ensure!(probe(self.subject.corefile.ready, "/ready"), "it is not");
            Ok(start.elapsed())
        });
        let Ok(ready) = ready else {
            self.bring_back_api_server()?;
            bail!("not ready until the API server came back");
        };
        let ready = self.subject.within(6, "ready", ready);

        // The snapshot lacks the last changes, so the names that they touch are not followed.
        let current = observers.watch_mix(seen, || {
            let unknown = "unknown.team-000.svc.cluster.local";
            let reply = lookup(observers.server, unknown, PATIENCE);
            sleep(self.subject.form.outage / 3);
            let current = self.bring_back_api_server()?;
            let (rcode, _) = reply?;
            ensure!(rcode == Rcode::NXDOMAIN, "a name that the snapshot lacks got {rcode}");
            Ok(current)
        })?;
        Ok(format!("{}; {current}", ready?))
    }

    /// A half-written file that outlives the process proves that the kill came in time.
    pub fn kill_during_snapshot(&mut self, dir: &Path) -> Result<()> {
        let has = |extension: &str| {
            let mut files = fs::read_dir(dir).into_iter().flatten().flatten();
            files.any(|file| file.path().extension().is_some_and(|found| found == extension))
        };
        let start = Instant::now();
        while start.elapsed() < SNAPSHOT_LIMIT {
            if has("partial") && has("snapshot") {
                self.subject.server.process.kill()?;
                if has("partial") {
                    return Ok(());
                }
                self.subject.server.process.restart()?;
            }
            sleep(Duration::from_micros(500));
        }
        bail!("no snapshot was seen being written in {SNAPSHOT_LIMIT:?}")
    }
}

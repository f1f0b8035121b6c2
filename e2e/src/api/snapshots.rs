//! Starting without the API server.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use testbed::cluster::relay::Relay;
use testbed::cluster::{Certificates, ControlPlane, SERVICE_ACCOUNT_DIR, objects};
use testbed::process::Signal;
use testbed::server::{Launch, Server};
use testbed::upstream::Upstream;
use testbed::{process, sandbox, wait};

use super::Tests;
use super::stage::{Pod, Service, timed};

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("a snapshot serves while the API server is away", || away(plane));
    tests.test("a snapshot serves while the API server is frozen", || {
        let (mut pod, service, _) = stopped(plane, "frozen")?;
        plane.apiserver.freeze()?;
        let outcome = timed("ready", || pod.server.restart().and_then(|()| pod.wait_ready()));
        plane.apiserver.thaw().and(outcome)?;
        pod.has(&service)
    });
    tests.test("a snapshot is not preferred to the API server", || {
        let (mut pod, service, _) = stopped(plane, "outdated")?;
        plane.api.delete(&service.object)?;
        pod.server.restart()?;
        pod.wait_ready()?;
        pod.loses(&service)?;
        ensure!(pod.times_logged("serving the snapshot") == 0);
        Ok(())
    });
    tests.test("a damaged snapshot is set aside", || {
        set_aside(plane, "damaged", "damaged", |path| {
            edit(path, |bytes| bytes.truncate(bytes.len() / 2))
        })
    });
    tests.test("an old snapshot is set aside", || {
        set_aside(plane, "old", "over a day", |path| edit(path, backdate))
    });
    tests.test("another cluster's snapshot is set aside", || {
        set_aside(plane, "foreign", "another cluster", |_| {
            sandbox::write(
                Path::new(SERVICE_ACCOUNT_DIR).join("ca.crt"),
                Certificates::generate()?.authority,
            )
        })
    });
    tests.test("reverse names that fall through before the sync", || reverse_names(plane));
    tests.test("a snapshot of earlier settings brings back no address", || earlier_settings(plane));
    tests.test("a read-only disk", || read_only(plane));
    tests.test("a full disk", || full(plane));
}

/// A killed server that has left a snapshot, on a small disk of its own, with a Service in it.
fn stopped(plane: &ControlPlane, name: &str) -> Result<(Pod, Service, PathBuf)> {
    let dir = sandbox::scratch("state")?;
    process::output(
        Command::new("mount").args(["-t", "tmpfs", "-o", "size=256k", "tmpfs"]).arg(&dir),
    )?;
    let service = Service::create(plane, &format!("snapshot-{name}"))?;
    let mut pod = Pod::start_with(plane, "startup_timeout 1s", |launch| {
        launch.env("PORTOLAN_STATE_DIR", &dir)
    })?;
    let path = wait_saved(&dir, &format!("snapshot-{name}"))?;
    pod.server.process.kill()?;
    Ok((pod, service, path))
}

fn wait_saved(dir: &Path, name: &str) -> Result<PathBuf> {
    wait::until("the snapshot", || {
        let mut paths = fs::read_dir(dir)?.flatten().map(|entry| entry.path());
        let path = paths
            .find(|path| path.extension().is_some_and(|found| found == "snapshot"))
            .context("there is none")?;
        ensure!(String::from_utf8_lossy(&fs::read(&path)?).contains(name), "it lacks {name}");
        Ok(path)
    })
}

fn away(plane: &ControlPlane) -> Result<()> {
    let (mut pod, deleted, path) = stopped(plane, "away")?;
    pod.server.restart()?;
    pod.wait_ready()?;
    plane.api.create(&objects::headless("saved", &["sql:5432"]))?;
    plane.api.create(&objects::slice(
        "saved-1",
        "saved",
        &["sql:5432"],
        &[objects::host("db-0", "10.244.9.1")],
    ))?;
    wait_saved(path.parent().context("no folder")?, "db-0")?;
    pod.server.process.kill()?;
    pod.relay.close();
    plane.api.delete(&deleted.object)?;
    let added = Service::create(plane, "unsaved")?;

    timed("ready", || pod.server.restart().and_then(|()| pod.wait_ready()))?;
    pod.has(&deleted)?;
    pod.server.expect("db-0.saved.default.svc.cluster.local A", "A 10.244.9.1")?;
    expect_uncacheable(&pod.server, &added.question, "NXDOMAIN")?;
    expect_uncacheable(&pod.server, "unsaved.outside.example A", "NXDOMAIN")?;
    pod.wait_for_trouble(Some("A snapshot is being served"))?;
    pod.relay.open();
    pod.gains(&added).and(pod.loses(&deleted))?;
    let denial = pod.server.eventually("absent.default.svc.cluster.local A", "NXDOMAIN")?;
    ensure!(denial.authority.iter().any(|soa| soa.ttl == 5), "after the sync: {}", denial.text);
    Ok(())
}

fn expect_uncacheable(server: &Server, question: &str, expected: &str) -> Result<()> {
    let reply = server.expect(question, expected)?;
    let longest = reply.answer.iter().chain(&reply.authority).map(|record| record.ttl).max();
    ensure!(longest == Some(0), "the TTL is not 0:\n{}", reply.text);
    Ok(())
}

/// The settings go from A to B, a Service gets a new address, and the settings return to A.
fn earlier_settings(plane: &ControlPlane) -> Result<()> {
    let (mut pod, old, first) = stopped(plane, "moved")?;
    pod.server.restart()?;
    pod.wait_ready()?;
    let a = fs::read_to_string(pod.server.volume.path("Corefile"))?;
    let b = a.replace("startup_timeout", "endpoint_pod_names\n ttl 7\n startup_timeout");
    let reload = |corefile: &str| {
        pod.server.volume.publish(&[("Corefile", corefile)])?;
        pod.server.process.signal(Signal::USR1)
    };
    let has_ttl = |service: &Service, ttl| {
        let reply = pod.server.expect(&service.question, &service.answer)?;
        ensure!(reply.answer[0].ttl == ttl, "the other settings are in force");
        Ok(())
    };
    let outdated = fs::read(&first)?;
    reload(&b)?;
    wait::until("the reload", || has_ttl(&old, 7))?;
    plane.api.delete(&old.object)?;
    plane.api.create(&objects::service("snapshot-moved", &["10.96.0.77"], &["80"]))?;
    let new = Service { answer: "A 10.96.0.77".to_owned(), ..old };
    pod.gains(&new)?;
    wait::until("A's snapshot to go, which a restart would serve", || {
        ensure!(!first.exists());
        Ok(())
    })?;

    // A reload must not use it even if it is there, as when another process holds it.
    let mut held = fs::File::create(first.with_extension("held"))?;
    held.lock_shared()?;
    held.write_all(&outdated)?;
    fs::rename(first.with_extension("held"), &first)?;
    pod.relay.close();
    reload(&a)?;
    wait::throughout(Duration::from_secs(5), "the new address", || has_ttl(&new, 7))?;
    pod.relay.open();
    wait::until("the reload", || has_ttl(&new, 5))?;
    ensure!(pod.times_logged("serving the snapshot") == 0);
    Ok(())
}

/// A cloud's resolver has names of its own for private addresses, the cluster's among them.
fn reverse_names(plane: &ControlPlane) -> Result<()> {
    plane.api.create(&objects::service("reversed", &["10.96.7.7"], &["80"]))?;
    let upstream = Upstream::start(
        "7.7.96.10.in-addr.arpa. 60 IN PTR cloud.example.
         1.0.0.10.in-addr.arpa. 60 IN PTR node.example.",
    )?;
    let corefile = format!(
        ". {{
            kubernetes cluster.local in-addr.arpa {{
                fallthrough in-addr.arpa
                startup_timeout 1s
            }}
            forward . {}
        }}",
        upstream.address
    );
    let (dir, relay) =
        (sandbox::scratch("state")?, Relay::start(sandbox::address(), plane.address)?);
    relay.close();
    let mut server = (Launch::portolan().corefile(&corefile).in_pod(plane)?)
        .through(&relay)
        .env("PORTOLAN_STATE_DIR", &dir)
        .start()?;
    let (service, name) = ("-x 10.96.7.7", "PTR reversed.default.svc.cluster.local.");
    server.expect(service, "SERVFAIL")?;

    relay.open();
    server.eventually(service, name)?;
    server.expect("1.0.0.10.in-addr.arpa TXT", "NODATA")?;

    wait_saved(&dir, "reversed")?;
    server.process.kill()?;
    relay.close();
    server.restart()?;
    server.eventually(service, name)?;
    expect_uncacheable(&server, "-x 10.0.0.1", "PTR node.example.")?;
    expect_uncacheable(&server, "1.0.0.10.in-addr.arpa TXT", "NODATA")?;
    expect_uncacheable(&server, "-x 10.0.0.2", "NXDOMAIN")
}

fn set_aside(
    plane: &ControlPlane,
    name: &str,
    reason: &str,
    spoil: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let (mut pod, service, path) = stopped(plane, name)?;
    spoil(&path)?;
    pod.relay.close();
    pod.server.restart()?;
    let line = pod.server.process.wait_for_log("set aside the snapshot")?;
    ensure!(line.contains(reason), "{line}");
    ensure!(!pod.is_ready()?, "it is ready with nothing to serve");
    pod.server.expect(&service.question, "SERVFAIL")?;
    plane.mount_service_account()?;
    pod.relay.open();
    pod.gains(&service)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    let mut bytes = fs::read(path)?;
    change(&mut bytes);
    Ok(fs::write(path, bytes)?)
}

/// Follows docs/development/formats.md. The header ends in its date, whose last byte counts units
/// of 8 years.
fn backdate(bytes: &mut Vec<u8>) {
    let header_end = 16 + u32::from_be_bytes([bytes[12], bytes[13], bytes[14], bytes[15]]) as usize;
    bytes[header_end - 1] -= 1;
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32fast::hash(bytes).to_be_bytes());
}

fn read_only(plane: &ControlPlane) -> Result<()> {
    let (mut pod, service, path) = stopped(plane, "read-only")?;
    process::output(Command::new("mount").args(["-o", "remount,ro,bind"]).args(path.parent()))?;
    pod.relay.close();
    pod.server.restart()?;
    pod.gains(&service)?;
    pod.relay.open();
    pod.server.process.wait_for_log("Read-only file system")?;
    pod.gains(&Service::create(plane, "on-read-only-disk")?)?;
    pod.ensure_ready()
}

fn full(plane: &ControlPlane) -> Result<()> {
    let (mut pod, _, path) = stopped(plane, "full")?;
    let (before, filler) = (fs::read(&path)?, path.with_file_name("filler"));
    ensure!(fs::write(&filler, vec![1; 1 << 20]).is_err(), "the disk did not fill");
    pod.server.restart()?;
    pod.server.process.wait_for_log("No space left on device")?;
    pod.gains(&Service::create(plane, "on-full-disk")?)?;
    pod.ensure_ready()?;
    ensure!(fs::read(&path)? == before, "the last good snapshot was touched");

    fs::remove_file(filler)?;
    wait_saved(path.parent().context("no folder")?, "on-full-disk")?;
    ensure!(pod.times_logged("cannot write a snapshot") == 1);
    Ok(())
}

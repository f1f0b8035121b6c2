//! Probes and signals, from the start of a pod to its end.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::service;
use testbed::process::Signal;
use testbed::{dig, wait};

use super::{Pod, WEB, expect_web};
use crate::Tests;

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("until the first sync it is healthy but not ready", || {
        before_the_sync(&Pod::new(plane)?)
    });
    tests.test("it stays healthy and ready without the API server or upstream", || {
        let pod = Pod::new(plane)?;
        let server = pod.start("")?;
        pod.upstream.set_silent(true);
        pod.without_api(|| {
            server.expect("www.example A", "SERVFAIL")?;
            expect_web(&server)?;
            pod.expect_healthy().and(pod.expect_ready(200))
        })
    });
    tests.test("HUP is ignored, and INT ends it", || {
        let pod = Pod::new(plane)?;
        let mut server = pod.start("")?;
        server.process.signal(Signal::HUP)?;
        wait::throughout(Duration::from_secs(1), "serving", || {
            expect_web(&server).and(pod.expect_ready(200))
        })?;
        server.process.signal(Signal::INT)?;
        ensure!(server.process.wait()?.success());
        Ok(())
    });
    tests.test("through the lameduck period it is unready, and follows the cluster", || {
        let pod = Pod { lameduck: "10m", ..Pod::new(plane)? };
        let server = pod.start("")?;
        server.process.signal(Signal::TERM)?;
        wait::until("it to stop being ready", || pod.expect_ready(503))?;
        plane.api.create(&service("default/late", &["10.96.1.2"], &["80"]))?;
        server.eventually("late.default.svc.cluster.local A +tcp", "A 10.96.1.2")?;
        server.expect("www.example A", "A 192.0.2.1")?;
        pod.expect_healthy()
    });
    tests.test("after the lameduck period it exits with 0", || {
        let pod = Pod { lameduck: "2s", ..Pod::new(plane)? };
        let mut server = pod.start("")?;
        let start = Instant::now();
        ensure!(server.process.terminate()?.success());
        ensure!(start.elapsed() >= Duration::from_secs(2), "it left after {:?}", start.elapsed());
        Ok(())
    });
    tests.test("TERM lets queries in flight finish", || finishes_in_flight(&Pod::new(plane)?));
    tests.test("a new process can overlap the old one on every port", || {
        let pod = Pod::new(plane)?;
        let mut old = pod.start("")?;
        let port = format!("-dns.port={}", old.address.port());
        let mut new = pod.launch("log")?.arg(port).at(old.address).spawn()?;
        wait::until("the new process to get a query", || {
            old.dig("www.example A")?;
            ensure!(new.process.log().contains("A IN www.example."));
            Ok(())
        })?;
        ensure!(old.process.terminate()?.success());
        new.process.ensure_running()?;
        wait::until("readiness", || pod.expect_ready(200))?;
        expect_web(&new).and(pod.expect_healthy())
    });
}

fn before_the_sync(pod: &Pod<'_>) -> Result<()> {
    let launch = pod.launch("")?;
    let server = pod.without_api(|| {
        let server = launch.spawn()?;
        wait::until("health", || pod.expect_healthy())?;
        wait::until("the readiness port", || pod.expect_ready(503))?;
        server.eventually("www.example A", "A 192.0.2.1")?;
        server.expect(&format!("{WEB} A"), "SERVFAIL")?;
        server.expect("missing.default.svc.cluster.local A", "SERVFAIL")?;
        pod.expect_ready(503)?;
        Ok(server)
    })?;
    wait::until("readiness", || pod.expect_ready(200))?;
    expect_web(&server)
}

fn finishes_in_flight(pod: &Pod<'_>) -> Result<()> {
    for transport in ["+notcp", "+tcp"] {
        let mut server = pod.start("")?;
        let (address, name) = (server.address, format!("{}.example.", &transport[1..]));
        let question = format!("{name} A");
        pod.upstream.set_zone(&format!("{name} 60 IN A 192.0.2.5"))?;
        pod.upstream.set_delay(Duration::from_millis(700));
        let line = format!("{question} {transport}");
        let client = thread::spawn(move || dig::expect(address, &line, "A 192.0.2.5"));
        wait::until("the query to go upstream", || {
            ensure!(pod.upstream.asked().contains(&question));
            Ok(())
        })?;
        ensure!(server.process.terminate()?.success());
        client.join().expect("the client does not panic")?;
    }
    Ok(())
}

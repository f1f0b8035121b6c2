//! A new Corefile, arriving as a ConfigMap's does.

use anyhow::{Result, ensure};
use testbed::cluster::ControlPlane;
use testbed::lookups::while_asking;
use testbed::process::Signal;
use testbed::server::{Server, metric};
use testbed::{dig, sandbox, wait};

use super::{Pod, WEB, WEB_ADDRESS, await_marker, expect_web, marker};
use crate::Tests;

/// The shortest interval and jitter that `reload` takes.
const RELOAD: &str = "reload 2s 1s\n";

const STEADY: [(&str, &str); 2] = [(WEB, WEB_ADDRESS), ("www.example", "192.0.2.1")];

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("a ConfigMap's change is picked up, and no query is lost", || {
        let pod = Pod::new(plane)?;
        let server = pod.start(RELOAD)?;
        while_asking(server.address, &STEADY, || {
            (1..=2).try_for_each(|number| {
                server
                    .volume
                    .publish(&[("Corefile", &pod.corefile(&(marker(number) + RELOAD)))])?;
                await_marker(&server, number)
            })
        })
    });
    tests.test("a change to an imported file alone is picked up", || {
        let pod = Pod::new(plane)?;
        let extra = format!("{RELOAD}import *.override");
        let (server, corefile) = (pod.start(&extra)?, pod.corefile(&extra));
        (1..=2).try_for_each(|number| {
            server
                .volume
                .publish(&[("Corefile", &corefile), ("mine.override", &marker(number))])?;
            await_marker(&server, number)
        })
    });
    tests.test("USR1 reloads, and no query is lost in 20 of them", || {
        let pod = Pod::new(plane)?;
        let server = pod.start("")?;
        while_asking(server.address, &STEADY, || {
            (1..=20).try_for_each(|number| reload(&server, &pod.corefile(&marker(number)), number))
        })
    });
    tests.test("a reload keeps the cache and the cluster state", || {
        let pod = Pod::new(plane)?;
        let server = pod.start("")?;
        server.expect("www.example A", "A 192.0.2.1")?;
        pod.upstream.set_silent(true);
        pod.without_api(|| {
            reload(&server, &pod.corefile(&marker(1)), 1)?;
            server.expect("www.example A", "A 192.0.2.1")?;
            expect_web(&server).and(pod.expect_ready(200))
        })
    });
    tests.test("a reload that changes what is watched loses no query", || {
        let pod = Pod::new(plane)?;
        let server = pod.start("")?;
        let verified = "kubernetes cluster.local {\n pods verified\n}";
        let corefile = pod.corefile(&marker(1)).replace("kubernetes cluster.local", verified);
        while_asking(server.address, &STEADY, || reload(&server, &corefile, 1))
    });
    tests.test("a reload opens and closes ports", || {
        let pod = Pod::new(plane)?;
        let (server, other) = (pod.start("")?, sandbox::address());
        let block = format!("\n.:{} {{\n{}}}", other.port(), marker(9));
        reload(&server, &(pod.corefile(&marker(1)) + &block), 1)?;
        dig::eventually(other, "marker.example A", "A 192.0.2.9")?;
        reload(&server, &pod.corefile(&marker(2)), 2)?;
        wait::until("the port to be free", || {
            Ok((std::net::UdpSocket::bind(other)?, std::net::TcpListener::bind(other)?))
        })
        .map(drop)
    });
    tests.test("a bad Corefile is reported, and the old one serves on", || {
        survives_bad_files(&Pod::new(plane)?)
    });
}

fn reload(server: &Server, corefile: &str, marker: u8) -> Result<()> {
    server.volume.publish(&[("Corefile", corefile)])?;
    server.process.signal(Signal::USR1)?;
    await_marker(server, marker)
}

fn survives_bad_files(pod: &Pod<'_>) -> Result<()> {
    let server = pod.start(&(marker(1) + RELOAD))?;
    let failures = || metric(pod.metrics, "coredns_reload_failed_total", &[]);
    ensure!(failures()? == 0.0);

    let taken = std::net::UdpSocket::bind(sandbox::address())?;
    let port = taken.local_addr()?.port();
    let bad_files = [
        (pod.corefile("proxy . 127.0.0.9"), "Corefile:2".to_owned()),
        (pod.corefile(&marker(2)) + &format!("\n.:{port} {{\n{}}}", marker(2)), format!(":{port}")),
    ];
    while_asking(server.address, &STEADY, || {
        for (corefile, cause) in &bad_files {
            let before = failures()?;
            server.volume.publish(&[("Corefile", corefile)])?;
            server.process.wait_for_log(cause)?;
            wait::until("the failure to be counted", || {
                ensure!(failures()? > before);
                Ok(())
            })?;
            server.expect("marker.example A", "A 192.0.2.1")?;
            pod.expect_healthy().and(pod.expect_ready(200))?;
        }
        server.volume.publish(&[("Corefile", &pod.corefile(&(marker(3) + RELOAD)))])?;
        await_marker(&server, 3)
    })
}

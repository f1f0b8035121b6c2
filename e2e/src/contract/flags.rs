//! CoreDNS's command line.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::process::{self, Process};
use testbed::server::{Launch, Server, portolan_binary};
use testbed::{dig, sandbox};

use super::{await_marker, marker};
use crate::Tests;

pub fn run(tests: &mut Tests) {
    tests.test("flags take one dash or two, and a space or an equals sign", || {
        for flags in [
            "-conf file -dns.port PORT",
            "--conf=file --dns.port=PORT",
            "-conf=file -p PORT",
            "--conf file --p=PORT",
        ] {
            await_marker(&start(flags)?, 1)?;
        }
        Ok(())
    });
    tests.test("-version and -plugins print and exit", || {
        for (flag, text) in [("version", env!("CARGO_PKG_VERSION")), ("plugins", "kubernetes")] {
            for dashes in ["-", "--"] {
                let printed = process::output(
                    Command::new(portolan_binary()).arg(format!("{dashes}{flag}")),
                )?;
                ensure!(printed.contains(text), "{dashes}{flag} printed {printed:?}");
            }
        }
        Ok(())
    });
    tests.test("-pidfile holds the process id while it runs", || {
        let mut server = start("-conf file -p PORT -pidfile pid")?;
        await_marker(&server, 1)?;
        let pidfile = server.volume.path("pid");
        ensure!(fs::read_to_string(&pidfile)?.trim() == server.process.id().to_string());
        ensure!(server.process.terminate()?.success() && !pidfile.exists());
        Ok(())
    });
    tests.test("-quiet leaves out the lines about starting", || {
        for (flags, is_quiet) in
            [("-conf file -p PORT", false), ("-conf file -p PORT -quiet", true)]
        {
            let mut server = start(flags)?;
            await_marker(&server, 1)?;
            server.process.terminate()?;
            let log = server.process.log();
            ensure!(
                log.contains(&format!(":{}", server.address.port())) != is_quiet,
                "{flags}: {log}"
            );
        }
        Ok(())
    });
    tests.test("with no flags it serves ./Corefile on port 53", || {
        let dir = sandbox::scratch("default")?;
        sandbox::write(dir.join("Corefile"), corefile())?;
        let mut command = Command::new(portolan_binary());
        command.current_dir(dir);
        let _process = Process::spawn("portolan", command)?;
        dig::eventually((Ipv4Addr::LOCALHOST, 53).into(), "marker.example A", "A 192.0.2.1")
            .map(drop)
    });
    tests.test("a Corefile that cannot be used ends it, with the cause", || {
        let misspelt = Launch::portolan().corefile(". {\n errors\n forwrad . 127.0.0.9\n}");
        refuses(misspelt, &["Corefile:3", "forward"])?;
        refuses(Launch::portolan().args(["-conf", "absent"]).at(sandbox::address()), &["absent"])
    });
    tests.test("a port that is taken ends it, with the cause", || {
        let address = sandbox::address();
        let _taken = std::net::UdpSocket::bind(address)?;
        refuses(launch("-conf file -p PORT", address), &[&address.port().to_string(), "in use"])
    });
}

fn corefile() -> String {
    format!(". {{\n{}}}\n", marker(1))
}

fn launch(flags: &str, address: SocketAddr) -> Launch {
    let flags = flags.replace("PORT", &address.port().to_string());
    Launch::portolan().file("file", &corefile()).args(flags.split(' ')).at(address)
}

fn start(flags: &str) -> Result<Server> {
    launch(flags, sandbox::address()).start()
}

fn refuses(launch: Launch, mentions: &[&str]) -> Result<()> {
    let mut process = launch.spawn()?.process;
    ensure!(process.wait()?.code() == Some(1));
    let log = process.log();
    ensure!(mentions.iter().all(|text| log.contains(text)), "{mentions:?} should be in: {log}");
    Ok(())
}

//! A new Corefile, while the server runs.

use std::fs::{self, File};
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use portolan_wire::Type;
use rustix::process::Signal;
use socket2::SockRef;

use crate::support::*;

#[test]
fn a_reload_loses_no_query_and_keeps_the_cache_and_the_connections() {
    let upstream = Upstream::start();
    let server = Server::with_directives(&format!("cache\n{}", upstream.forward()));
    let mut connection = server.connect();
    let outside = query(1, "www.example.org", Type::A, None);
    assert_eq!(connection.send(&outside).receive().summary(), "NOERROR 192.0.2.1");

    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in (0..200_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                assert_eq!(server.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
                assert_eq!(connection.send(&outside).receive().summary(), "NOERROR 192.0.2.1");
            }
        });
        for size in 600..620 {
            server.reload(&format!("cache\nbufsize {size}\n{}", upstream.forward()));
        }
        done.store(true, Ordering::Relaxed);
    });
    assert_eq!(server.ask("big", Type::A).data().len(), (619 - 58) / 16);
    assert_eq!(upstream.times_asked("www.example.org."), 1);
    assert_eq!(server.log().matches("Listening on").count(), 1);
}

#[test]
fn a_bad_reload_leaves_the_old_configuration_serving() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::with_directives("prometheus 127.0.0.1:0\ncache 2");
    server.reload("cahce 4");
    server.reload(&format!("cache 4\nhealth {}", taken.local_addr().unwrap()));
    server.reload("hosts /dev/null");
    assert!(server.log().contains("can never answer"), "{}", server.log());
    assert_eq!(server.ask("web", Type::A).ttl(), 2);
    assert_eq!(server.metric("coredns_reload_failed_total", &[]), 3.0);
}

#[test]
fn probes_are_answered_while_a_reload_is_at_work() {
    let server = Server::with_directives("health 127.0.0.1:0");
    // The server cannot finish reading a named pipe until the test closes it. One pipe holds up
    // the parsing, and the other the building of the blocks.
    let searching = block("health 127.0.0.1:0\nautopath resolv.conf");
    let cases =
        [("Corefile", block("health 127.0.0.1:0")), ("resolv.conf", "search a.test\n".into())];
    for (done, (file, text)) in cases.into_iter().enumerate() {
        server.save(&searching);
        assert!(Command::new("mkfifo").arg(server.path("pipe")).status().unwrap().success());
        fs::rename(server.path("pipe"), server.path(file)).unwrap();
        server.signal(Signal::USR1);
        let mut options = File::options();
        options.write(true).custom_flags(libc::O_NONBLOCK);
        let mut pipe = until("the server to open it", || options.open(server.path(file)).ok());
        assert_eq!(server.get("/health"), (200, "OK".to_owned()));
        pipe.write_all(text.as_bytes()).unwrap();
        drop(pipe);
        server.await_log("Reloading complete", done + 1);
    }
}

#[test]
fn a_newer_corefile_supersedes_one_that_waits_for_its_cluster() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let corefile =
        |directives: &str| format!(". {{\nbind 127.0.0.1\nready 127.0.0.1:0\n{directives}\n}}\n");
    let waiting = format!(
        "kubernetes cluster.local {{\nendpoint http://{}\nstartup_timeout 1h\n}}",
        silent.local_addr().unwrap()
    );
    let marked = |n: u8| corefile(&format!("hosts {{\n192.0.2.{n} marker.test\n}}"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.args(["-conf", "Corefile", "-dns.port=0"]);
    let mut server = Server::spawn(&mut command, &corefile(&format!("{waiting}\nreload 2s 1s")));

    // At the start, by the timer.
    assert_eq!(server.get("/ready").0, 503);
    server.save(&marked(1));
    server.await_listener();
    assert_eq!(server.ask("marker.test", Type::A).data(), ["192.0.2.1"]);
    assert_eq!(server.get("/ready").0, 200);

    // Later, by the signal. Going back to the text that is being served counts too.
    for (superseded, marker) in [(2, 2), (3, 2)] {
        let began = server.log().matches("Reloading\n").count();
        server.save(&corefile(&waiting));
        server.signal(Signal::USR1);
        server.await_log("Reloading\n", began + 1);
        server.reload_whole(&marked(marker));
        server.await_log("supersedes", superseded);
        assert_eq!(server.ask("marker.test", Type::A).data(), [format!("192.0.2.{marker}")]);
    }
    assert!(!server.log().contains("Reload failed"));
}

#[test]
fn a_change_of_bind_or_multisocket_loses_no_tcp_query() {
    let server = Server::with_directives("");
    let port = server.address.port();
    let reload = |directives: &str, ttl: u32| {
        let rest =
            format!("kubernetes cluster.local\ntimeouts {{\nread 1m\nidle 1m\n}}\ncache {ttl}");
        server.reload_whole(&format!(".:{port} {{\n{directives}\n{rest}\n}}\n"));
    };
    let web = query(1, "web", Type::A, None);
    reload("", 1);
    // Each round has a new address, which at first only the wildcard's socket serves.
    for round in 2..8 {
        let address = SocketAddr::from(([127, 0, 0, round], port));
        let (mut lasting, done) = (Tcp::to(address), AtomicBool::new(false));
        let ask_in_bursts = || {
            for _ in (0..200).take_while(|_| !done.load(Ordering::Relaxed)) {
                let mut burst = [(); 4].map(|()| Tcp::to(address));
                burst.iter_mut().for_each(|connection| _ = connection.send(&web));
                for mut connection in burst {
                    assert_eq!(connection.receive().summary(), "NOERROR 10.96.0.7");
                    // A reset leaves no port in TIME_WAIT.
                    SockRef::from(&connection.0).set_linger(Some(Duration::ZERO)).unwrap();
                }
            }
        };
        let mut change = |directives: &str, ttl| {
            reload(directives, ttl);
            until("the open connection to get the new configuration", || {
                (lasting.send(&web).receive().ttl() == ttl).then_some(())
            });
        };
        std::thread::scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(ask_in_bursts));
            // Holding 127.0.0.1 too keeps a parallel test from taking the port meanwhile.
            let bind = format!("bind 127.0.0.1 {}", address.ip());
            change(&bind, 2);
            change(&format!("{bind}\nmultisocket 5"), 3);
            until("the wildcard to close", || TcpStream::connect(("127.0.0.99", port)).err());
            change("", 4);
            change("multisocket 5", 1);
            done.store(true, Ordering::Relaxed);
        });
    }
    assert!(!server.log().contains("Reload failed"));
}

#[test]
fn the_version_is_that_of_the_corefile_that_serves() {
    let server = Server::with_directives("prometheus 127.0.0.1:0");
    let label = || {
        let sum = Command::new("sha512sum").arg(server.path("Corefile")).output().unwrap().stdout;
        format!(r#"{{hash="sha512",value="{}"}}"#, String::from_utf8_lossy(&sum[..128]))
    };
    let versions = |labels: &[&str]| server.metric("coredns_reload_version_info", labels);
    assert_eq!(versions(&[&label()]), 1.0);
    server.reload("prometheus 127.0.0.1:0\ncache");
    let second = label();
    server.reload("cahce");
    assert_eq!([versions(&[&second]), versions(&[])], [1.0, 1.0]);
}

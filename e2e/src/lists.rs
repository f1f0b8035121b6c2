//! Lists through the whole server: from a file, and from an HTTPS server that only it can resolve.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Result, ensure};
use rustix::process::Signal;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;
use testbed::process::output;
use testbed::server::{self, Launch, Server};
use testbed::upstream::Upstream;
use testbed::{http, sandbox, tools, wait};

use crate::suite::{Suite, Tests};

pub const SUITE: Suite = Suite::new("lists", &[tools::DIG], run);

const HOST: &str = "lists.infra.svc.cluster.local";
const POD: &str = "127.29.0.2";
const ZONE: &str = "
api.bank.example. 300 IN CNAME edge.cdn.example.
edge.cdn.example. 300 IN A 192.0.2.1
other.example. 300 IN A 192.0.2.2
kept.example. 300 IN A 192.0.2.4";

fn from_pod(name: &str) -> String {
    format!("-b {POD} {name} A")
}

fn run(tests: &mut Tests) -> Result<()> {
    tests.test("a file's changes, in answers, metrics, top, check and explain", file);
    tests.test(
        "an address in the cluster holds readiness, and its copy outlives a restart",
        address,
    );
    tests.test("a reload waits for its new list", reload);
    Ok(())
}

/// Serves one text over HTTPS, or 503 while it has none.
struct Publisher {
    url: String,
    certificate: String,
    text: Arc<Mutex<Option<&'static str>>>,
}

impl Publisher {
    fn start() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed([HOST.into()])?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        #[allow(deprecated, reason = "ring needs no C library")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into());
        let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
        let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key)?);
        let (listener, text) = (TcpListener::bind(sandbox::address())?, Arc::new(Mutex::new(None)));
        let url = format!("https://{HOST}:{}/secret-key/list", listener.local_addr()?.port());
        let served = Arc::clone(&text);
        thread::spawn(move || -> Result<()> {
            for stream in listener.incoming() {
                let mut stream = StreamOwned::new(ServerConnection::new(config.clone())?, stream?);
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                lines.take_while(|line| !line.is_empty()).for_each(drop);
                let (code, body) = served.lock().unwrap().map_or((503, ""), |text| (200, text));
                _ = write!(
                    stream,
                    "HTTP/1.1 {code} \r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
            Ok(())
        });
        Ok(Self { url, certificate: made.cert.pem(), text })
    }

    fn publish(&self, text: Option<&'static str>) {
        *self.text.lock().unwrap() = text;
    }
}

/// A server whose one policy denies the list `bad` to every pod.
struct Stage {
    upstream: Upstream,
    ready: SocketAddr,
    metrics: SocketAddr,
    top: SocketAddr,
}

impl Stage {
    fn new() -> Result<Self> {
        let [ready, metrics, top] = std::array::from_fn(|_| sandbox::address());
        Ok(Self { upstream: Upstream::start(ZONE)?, ready, metrics, top })
    }

    fn corefile(&self, source: &str) -> String {
        let Self { upstream, ready, metrics, .. } = self;
        format!(
            ". {{\nkubernetes cluster.local\ndns_policy {{\nlist bad {source}\n}}\nforward . {}\n\
             cache\nready {ready}\nprometheus {metrics}\n}}",
            upstream.address
        )
    }

    fn launch(&self, source: &str) -> Result<Launch> {
        let (manifests, rules) =
            (sandbox::scratch("cluster")?, json!([{"action": "Deny", "lists": ["bad"]}]));
        let spec = json!({"priority": 1, "subject": {"namespaces": {}}, "rules": rules});
        let cluster = json!({"kind": "List", "items": [
            {"kind": "ClusterDNSPolicy", "metadata": {"name": "everyone"}, "spec": spec},
            {"kind": "Pod", "metadata": {"namespace": "shop", "name": "app"}, "status": {"podIP": POD}},
            {"kind": "Service", "metadata": {"namespace": "infra", "name": "lists"}, "spec": {"clusterIP": "127.0.0.1"}},
        ]});
        sandbox::write(manifests.join("cluster.json"), cluster.to_string())?;
        let launch = Launch::portolan().corefile(&self.corefile(source));
        let launch = launch.file("cluster.json", &cluster.to_string());
        let launch = launch.arg("--manifests").arg(manifests).env("SSL_CERT_FILE", "ca.pem");
        Ok(launch.env("PORTOLAN_TOP", self.top.to_string()))
    }

    fn await_metric(&self, name: &str, expected: f64) -> Result<()> {
        wait::until(name, || {
            let value = server::metric(self.metrics, name, &["list=\"bad\""])?;
            ensure!(value == expected, "it is {value}");
            Ok(())
        })
    }

    fn ensure_trouble(&self, text: &str) -> Result<()> {
        let mut top = Command::new(server::portolan_binary());
        let shown = output(top.arg("top").env("PORTOLAN_TOP", self.top.to_string()))?;
        ensure!(shown.contains(text), "{shown}");
        Ok(())
    }

    fn is_ready(&self) -> Result<bool> {
        Ok(http::get(self.ready, "/ready")?.status == 200)
    }
}

/// Runs a command beside the server's Corefile. Returns whether it succeeded, and all that it said.
fn command(server: &Server, words: &str) -> Result<(bool, String)> {
    let mut command = Command::new(server::portolan_binary());
    let done = command.args(words.split(' ')).current_dir(server.volume.path("")).output()?;
    Ok((done.status.success(), String::from_utf8([done.stdout, done.stderr].concat())?))
}

fn file() -> Result<()> {
    let (stage, path) = (Stage::new()?, sandbox::scratch("list")?.join("bad.txt"));
    sandbox::write(&path, "||other.example^\n||x.example/ads\n")?;
    let server = stage.launch(&path.display().to_string())?.start()?;
    server.expect(&from_pod("other.example"), "NXDOMAIN")?;
    server.expect(&from_pod("api.bank.example"), "CNAME edge.cdn.example., A 192.0.2.1")?;
    stage.await_metric("portolan_list_names", 1.0)?;
    stage.await_metric("portolan_list_skipped_lines", 1.0)?;
    let explain = "explain other.example. --pod shop/app -conf Corefile --manifests cluster.json";
    let (_, said) = command(&server, explain)?;
    ensure!(said.contains("ClusterDNSPolicy everyone denies"), "{said}");

    // The alias is in the cache by now.
    sandbox::write(&path, "0.0.0.0 edge.cdn.example\n")?;
    server.eventually(&from_pod("other.example"), "A 192.0.2.2")?;
    let is_denied = || anyhow::Ok(server.dig(&from_pod("api.bank.example"))?.status == "NXDOMAIN");
    ensure!(is_denied()? && command(&server, "check Corefile")?.0);

    sandbox::write(&path, "<html>\n")?;
    stage.await_metric("portolan_list_failing", 1.0)?;
    stage.ensure_trouble("The list bad serves an old copy: it is a web page")?;
    let (passed, said) = command(&server, "check Corefile")?;
    ensure!(!passed && said.contains("it is a web page"), "{said}");
    ensure!(is_denied()? && stage.is_ready()?);
    Ok(())
}

fn address() -> Result<()> {
    let (stage, publisher) = (Stage::new()?, Publisher::start()?);
    let launch = stage.launch(&publisher.url)?.file("ca.pem", &publisher.certificate);
    let mut server = launch.arg("--state-dir").arg(sandbox::scratch("state")?).start()?;
    stage.await_metric("portolan_list_failing", 1.0)?;
    stage.ensure_trouble("The list bad has never loaded")?;
    server.expect(&from_pod("other.example"), "SERVFAIL")?;
    ensure!(!stage.is_ready()?, "it is ready without its list");

    publisher.publish(Some("other.example CNAME ."));
    server.eventually(&from_pod("other.example"), "NXDOMAIN")?;
    ensure!(stage.is_ready()?);

    publisher.publish(None);
    server.restart()?;
    server.expect(&from_pod("other.example"), "NXDOMAIN")?;
    stage.await_metric("portolan_list_failing", 1.0)?;
    ensure!(stage.is_ready()? && !server.process.log().contains("secret-key"));
    ensure!(stage.upstream.asked().is_empty(), "it asked {:?}", stage.upstream.asked());
    Ok(())
}

fn reload() -> Result<()> {
    let (stage, publisher) = (Stage::new()?, Publisher::start()?);
    let launch = stage.launch("old.txt")?.file("ca.pem", &publisher.certificate);
    let server = launch.file("old.txt", "other.example").start()?;
    let corefile = stage.corefile(&publisher.url);
    let files = [
        ("Corefile", &*corefile),
        ("ca.pem", &publisher.certificate),
        ("old.txt", "other.example"),
    ];
    server.volume.publish(&files)?;
    server.process.signal(Signal::USR1)?;
    server.process.wait_for_log("answered 503")?;
    server.expect(&from_pod("other.example"), "NXDOMAIN")?;
    ensure!(stage.is_ready()?);

    publisher.publish(Some("kept.example"));
    server.process.wait_for_log("Reloading complete")?;
    server.expect(&from_pod("other.example"), "A 192.0.2.2")?;
    server.expect(&from_pod("kept.example"), "NXDOMAIN").map(drop)
}

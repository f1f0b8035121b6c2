//! Lists at HTTPS addresses, from a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{IpAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portolan_lists::{Followed, ListSettings, Lists, Source, Spec};
use portolan_tls::{Trust, client_trusting, provider};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tokio::runtime::Runtime;

use crate::{fails_with, gzip, has, wait_until};

/// From a request's head, in lower case, to the whole response.
type Script = Box<dyn Fn(&str) -> Vec<u8> + Send>;

struct Site {
    port: u16,
    script: Arc<Mutex<Script>>,
    settings: ListSettings,
    runtime: Runtime,
    _state: tempfile::TempDir,
}

impl Site {
    fn new(script: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let made = rcgen::generate_simple_self_signed(["lists.test".into()]).unwrap();
        let trust = client_trusting(Trust::new(&[made.cert.der()]).unwrap());
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(provider());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, state) = (listener.local_addr().unwrap().port(), tempfile::tempdir().unwrap());
        let script = Arc::new(Mutex::new(Box::new(script) as Script));
        let shared = script.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut stream =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                _ = stream.write_all(&shared.lock().unwrap()(&head.to_lowercase()));
            }
        });
        let settings = ListSettings {
            state_dir: Some(state.path().into()),
            resolver: Some(Arc::new(|_| {
                Box::pin(async { Ok(vec![IpAddr::from([127, 0, 0, 1])]) })
            })),
            tls: Some(trust.into()),
        };
        Self { port, script, settings, runtime: Runtime::new().unwrap(), _state: state }
    }

    fn answer_all_with(&self, response: Vec<u8>) {
        *self.script.lock().unwrap() = Box::new(move |_| response.clone());
    }

    /// Opens the list as a new process would.
    fn open(&self, host: &str, path: &str) -> Arc<Followed> {
        let source = Source::Https(format!("https://{host}:{}{path}", self.port));
        let spec = Spec { name: "bad".into(), source, refresh: Some(Duration::from_millis(50)) };
        Lists::new(self.settings.clone()).open(&spec, self.runtime.handle())
    }
}

fn response(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

#[test]
fn redirects_are_followed_and_an_unchanged_list_is_not_sent_again() {
    let site = Site::new(|head| match head.split(' ').nth(1).unwrap_or_default() {
        "/?key=1" => response("301 Moved\r\nLocation: /dir/old", ""),
        "/dir/old" => response("302 Found\r\nLocation: new?at=https://x", ""),
        "/dir/new?at=https://x" if head.contains("if-none-match: \"1\"") => {
            response("304 Same", "")
        }
        "/dir/new?at=https://x" if head.contains("accept-encoding: gzip") => {
            response("200 OK\r\nETag: \"1\"\r\nContent-Encoding: gzip", gzip("||a.example^"))
        }
        _ => response("404 Not Found", ""),
    });
    let list = site.open("lists.test", "?key=1");
    wait_until(&list, |list| has(list, "x.a.example") == Some(true));
    assert_eq!(list.spec.source.to_string(), "https://lists.test");

    *site.script.lock().unwrap() = Box::new(|head| match head.contains("if-none-match: \"1\"") {
        true => response("304 Same", ""),
        false => response("200 OK", "unconditional.example"),
    });
    for _ in 0..3 {
        let before = list.list.status().current_at;
        wait_until(&list, |list| list.list.status().current_at > before);
    }
    assert_eq!(has(&list, "x.a.example"), Some(true));
}

#[test]
fn the_last_good_copy_serves_through_each_failure_and_a_restart() {
    let site = Site::new(|_| response("200 OK", "a.example"));
    let list = site.open("lists.test", "/list");
    wait_until(&list, |list| has(list, "a.example") == Some(true));
    let whole = response("200 OK", "b.example\nc.example");
    let failures = [
        (response("503 Busy", "b.example"), "lists.test answered 503"),
        (whole[..whole.len() - 3].to_vec(), "cut short"),
        (response("200 OK", "<html>"), "web page"),
        // A connection that ends without TLS's own close may have been cut.
        (b"HTTP/1.1 200 OK\r\n\r\nb.example".to_vec(), "cut short"),
        (response("200 OK", "# Title"), "it has no names"),
        (response("200 OK", ""), "it is empty"),
        (response("302 Found\r\nLocation: http://lists.test/", ""), "no HTTPS address"),
        (response("302 Found\r\nLocation: /list", ""), "more than 5 times"),
    ];
    for (response, cause) in failures {
        site.answer_all_with(response);
        wait_until(&list, |list| fails_with(list, cause));
        for list in [&list, &site.open("lists.test", "/list")] {
            assert_eq!(
                ["a.example", "b.example"].map(|name| has(list, name)),
                [Some(true), Some(false)]
            );
        }
    }
    site.answer_all_with(whole);
    wait_until(&list, |list| list.list.status().failure.is_none());
    assert_eq!(has(&list, "c.example"), Some(true));
}

#[test]
fn a_certificate_for_another_host_is_refused() {
    let site = Site::new(|_| response("200 OK", "a.example"));
    let list = site.open("other.test", "/list");
    wait_until(&list, |list| fails_with(list, "TLS with other.test failed"));
    assert_eq!(has(&list, "a.example"), None);
}

#[test]
fn a_new_server_takes_no_download_without_names() {
    let site = Site::new(|_| response("200 OK", "# Title"));
    let list = site.open("lists.test", "/list");
    wait_until(&list, |list| fails_with(list, "it has no names"));
    assert_eq!(has(&list, "a.example"), None);
}

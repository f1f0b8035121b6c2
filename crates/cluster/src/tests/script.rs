//! An HTTP server whose replies the test writes, one request at a time.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::{PATIENCE, encode};
use crate::{ClusterSettings, Connection, Origin};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

pub struct Script {
    pub address: SocketAddr,
    requests: Receiver<Request>,
}

pub struct Request {
    /// The request line and headers.
    pub head: String,
    stream: TcpStream,
}

impl Script {
    /// Requests for Services go to the test. Any other resource is empty, and never changes.
    pub fn start() -> Self {
        Self::start_for("services", Vec::new())
    }

    /// The test gets the requests for `scripted`, or all if it is empty. Otherwise `services` are listed.
    pub fn start_for(scripted: &'static str, services: Vec<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            let mut watches = Vec::new();
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let request = Request { head, stream };
                if request.head.contains(&format!("{scripted}?")) {
                    let _ = sender.send(request);
                } else if request.parameter("watch").is_some() {
                    watches.push(request.accept());
                } else {
                    let items =
                        if request.head.contains("/services?") { &services[..] } else { &[] };
                    request.list("1", items);
                }
            }
        });
        Self { address, requests }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn settings(&self) -> ClusterSettings {
        ClusterSettings::new(Origin::Api(Connection::Endpoint { url: self.url(), tls: None }))
    }

    #[track_caller]
    pub fn next(&self) -> Request {
        self.requests.recv_timeout(PATIENCE).expect("another request")
    }

    /// The next request, which must be for a list of this version: `None` is a consistent read.
    #[track_caller]
    pub fn list(&self, version: Option<&str>) -> Request {
        let request = self.next();
        assert_eq!(
            (request.parameter("watch"), request.parameter("resourceVersion")),
            (None, version)
        );
        request
    }

    /// The next request, which must be a consistent read of the one object with this name.
    #[track_caller]
    pub fn probe(&self, name: &str) -> Request {
        let request = self.list(None);
        assert_eq!(request.parameter("fieldSelector"), Some(&*format!("metadata.name%3D{name}")));
        request
    }

    pub fn next_within(&self, time: Duration) -> Option<Request> {
        self.requests.recv_timeout(time).ok()
    }

    /// Fails if a request comes in this time.
    #[track_caller]
    pub fn expect_none_for(&self, time: Duration) {
        assert_eq!(self.next_within(time).map(|request| request.head), None);
    }

    #[track_caller]
    pub fn watch(&self, version: &str) -> Request {
        let request = self.next();
        assert_eq!(
            (request.parameter("watch"), request.parameter("resourceVersion")),
            (Some("true"), Some(version))
        );
        request
    }
}

impl Request {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let query = self.head.split(' ').nth(1)?.split_once('?')?.1;
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// Begins a reply. Dropping it before [`Self::end`] breaks the connection.
    pub fn begin(mut self, status: u16, headers: &str) -> Self {
        let head = format!(
            "HTTP/1.1 {status} \r\nconnection: close\r\ntransfer-encoding: chunked\r\n{headers}\r\n"
        );
        let _ = self.stream.write_all(head.as_bytes());
        self
    }

    pub fn accept(self) -> Self {
        self.begin(200, &format!("content-type: {PROTOBUF}\r\n"))
    }

    pub fn send(mut self, bytes: &[u8]) -> Self {
        let _ = self
            .stream
            .write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat());
        self
    }

    pub fn end(self) {
        self.send(&[]);
    }

    pub fn wait_for_close(mut self) {
        self.stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let outcome = self.stream.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(outcome, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{outcome:?}");
    }

    pub fn list(self, version: &str, items: &[Vec<u8>]) {
        self.accept().send(&encode::page(version, "", items)).end();
    }

    pub fn refuse(self, code: u16, message: &str) {
        self.begin(code, &format!("content-type: {PROTOBUF}\r\n"))
            .send(&encode::wrapped(&encode::status(code, message)))
            .end();
    }
}

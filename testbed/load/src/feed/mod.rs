//! Stands in for an API server, for a cluster too large to fill a real one with.
//!
//! It serves protobuf lists and watches over plain HTTP. Lists always show the cluster as it began,
//! and a watch replays the changes since.

mod protobuf;

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::cluster::{Cluster, Move, Service};
use protobuf::Kind;

const NAMESPACE: Kind = Kind { api_version: "v1", name: "Namespace" };
const SERVICE: Kind = Kind { api_version: "v1", name: "Service" };
const SLICE: Kind = Kind { api_version: "discovery.k8s.io/v1", name: "EndpointSlice" };

const LIST_VERSION: usize = 1;
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Type: application/vnd.kubernetes.protobuf";

/// Stops listening when dropped.
pub struct Feed {
    pub address: SocketAddr,
    listener: TcpListener,
    shared: Arc<Shared>,
}

struct Shared {
    /// The lists, by the last part of their path.
    lists: [(&'static str, Vec<u8>); 3],
    slice_events: Mutex<Vec<Vec<u8>>>,
    changed: Condvar,
}

impl Feed {
    pub fn start(cluster: &Cluster) -> io::Result<Self> {
        let version = LIST_VERSION;
        let namespaces = (0..cluster.namespaces).map(|number| cluster.namespace(number));
        let namespaces = namespaces.map(|name| protobuf::namespace(&name, version));
        let mut services: Vec<_> = cluster.services().collect();
        // Sorted as an API server lists them.
        services.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        let slices = services.iter().flat_map(Service::slices);
        let slices = slices.map(|slice| protobuf::slice(&slice, version));
        let services = services.iter().map(|service| protobuf::service(service, version));
        let lists = [
            ("namespaces", NAMESPACE.list(version, namespaces)),
            ("services", SERVICE.list(version, services)),
            ("endpointslices", SLICE.list(version, slices)),
        ];
        let (slice_events, changed) = Default::default();
        let shared = Arc::new(Shared { lists, slice_events, changed });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let this = Self { address, listener: listener.try_clone()?, shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&stream));
            }
        });
        Ok(this)
    }

    pub fn apply(&self, service: &Service, change: Move) {
        let mut events = self.shared.events();
        let slice = protobuf::slice(&service.slice_after(change), LIST_VERSION + events.len() + 1);
        events.push(SLICE.event("MODIFIED", slice));
        self.shared.changed.notify_all();
    }

    /// Takes back every change, for the next server to start. None may be watching.
    pub fn rewind(&self) {
        self.shared.events().clear();
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        _ = socket2::SockRef::from(&self.listener).shutdown(std::net::Shutdown::Both);
    }
}

impl Shared {
    fn events(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.slice_events.lock().expect("no holder panics")
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        while let Some(request) = lines.next() {
            lines.by_ref().take_while(|header| !header.is_empty()).for_each(drop);
            let target = request.split(' ').nth(1).unwrap_or_default();
            let (path, query) = target.split_once('?').unwrap_or((target, ""));
            let parameter = |key| query.split('&').find_map(|pair| pair.strip_prefix(key));
            let number = |key| parameter(key).and_then(|value| value.parse().ok());
            let Some((resource, list)) = self.lists.iter().find(|(r, _)| path.ends_with(r)) else {
                return stream.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n");
            };
            if parameter("watch=").is_none() {
                write!(stream, "{OK}\r\nContent-Length: {}\r\n\r\n", list.len())?;
                stream.write_all(list)?;
                continue;
            }
            write!(stream, "{OK};stream=watch\r\nTransfer-Encoding: chunked\r\n\r\n")?;
            let time = Duration::from_secs(number("timeoutSeconds=").unwrap_or(60) as u64);
            if *resource == "endpointslices" {
                let version = number("resourceVersion=").unwrap_or(LIST_VERSION);
                self.replay(stream, version.saturating_sub(LIST_VERSION), Instant::now() + time)?;
            } else {
                thread::sleep(time);
            }
            stream.write_all(b"0\r\n\r\n")?;
        }
        Ok(())
    }

    fn replay(&self, mut stream: &TcpStream, mut seen: usize, end: Instant) -> io::Result<()> {
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            let waited = self.changed.wait_timeout_while(self.events(), left, |e| e.len() <= seen);
            let Some(event) = waited.expect("no holder panics").0.get(seen).cloned() else { break };
            let size = format!("{:x}\r\n", event.len());
            stream.write_all(&[size.as_bytes(), &event, b"\r\n"].concat())?;
            seen += 1;
        }
        Ok(())
    }
}

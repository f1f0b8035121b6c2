use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portolan_wire::{Answer, Edns, NameBuf, Query, Rcode, Reply, Section, Type};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};
use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_secs(30);

/// `web` has a cluster IP. `big`, `trio` and `pair` are headless, with 5,000, 3 and 2 pods.
fn manifests() -> String {
    let service = |name: &str, spec: &str| {
        format!(
            "---\napiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
        )
    };
    let alias =
        |name: &str, to: &str| service(name, &format!("type: ExternalName, externalName: {to}"));
    let slice = |name: &str, part: usize, count: usize| {
        let endpoints: Vec<_> =
            (0..count).map(|n| format!("{{addresses: [10.1.{part}.{n}]}}")).collect();
        format!(
            "---\napiVersion: discovery.k8s.io/v1\nkind: EndpointSlice\naddressType: IPv4\n\
             metadata: {{name: {name}-{part}, labels: {{kubernetes.io/service-name: {name}}}}}\n\
             endpoints: [{}]\n",
            endpoints.join(", ")
        )
    };
    let fixed = [
        service("web", "clusterIP: 10.96.0.7, ports: [{name: http, port: 80}]"),
        service("big", "clusterIP: None"),
        service("trio", "clusterIP: None"),
        slice("trio", 99, 3),
        service("pair", "clusterIP: None"),
        slice("pair", 98, 2),
        alias("to-pair", "pair.default.svc.cluster.local"),
        alias("to-trio", "trio.default.svc.cluster.local."),
        alias("to-nothing", "nothing.default.svc.cluster.local"),
        alias("to-itself", "to-itself.default.svc.cluster.local"),
        alias("to-outside", "www.example.org"),
        alias("to-missing", "missing.example.org"),
        alias("to-broken", "broken.example.org"),
        alias("to-v4", "v4.example.org"),
        alias("to-balancer", "balancer.example.org"),
        alias("to-v6", "v6.example.org"),
        alias("to-referral", "referral.example.org"),
        service("dns", "clusterIP: 127.0.0.1"),
        alias("to-dns", "dns.default.svc.cluster.local"),
    ];
    fixed.into_iter().chain((0..20).map(|part| slice("big", part, 250))).collect()
}

pub struct Server {
    pub address: SocketAddr,
    pub child: Child,
    log: Arc<Mutex<String>>,
    /// Held to stop anyone reading the server's output.
    pub reading: Arc<Mutex<()>>,
    folder: TempDir,
}

impl Server {
    pub fn with_flags(flags: &[&str]) -> Self {
        let listen =
            if flags.contains(&"--listen") { &[][..] } else { &["--listen", "127.0.0.1:0"] };
        Self::start(Command::new(env!("CARGO_BIN_EXE_portolan")).args(flags).args(listen), "")
    }

    /// One block for the root on a free loopback port, with `kubernetes` and these directives.
    pub fn with_directives(directives: &str) -> Self {
        Self::with_corefile(&block(directives))
    }

    pub fn with_corefile(corefile: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
        Self::start(command.args(["-conf", "Corefile", "-dns.port=0"]), corefile)
    }

    pub fn start(command: &mut Command, corefile: &str) -> Self {
        let mut server = Self::spawn(command.args(["--manifests", "cluster.yaml"]), corefile);
        server.await_listener();
        server
    }

    /// Does not wait for it to listen, and names no cluster.
    pub fn spawn(command: &mut Command, corefile: &str) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("Corefile"), corefile).unwrap();
        std::fs::write(folder.path().join("cluster.yaml"), manifests()).unwrap();
        command
            .current_dir(&folder)
            .env("PORTOLAN_TOP", "127.0.0.1:0")
            .env_remove("PORTOLAN_STATE_DIR");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (log, reading) = (Arc::new(Mutex::new(String::new())), Arc::new(Mutex::new(())));
        let (sink, gate) = (log.clone(), reading.clone());
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                drop(gate.lock());
                *sink.lock().unwrap() += &format!("{line}\n");
            }
        });
        Self { address: ([0; 4], 0).into(), child, log, reading, folder }
    }

    pub fn await_listener(&mut self) {
        self.address = self.word_after("Listening on ").parse().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn word_after(&self, text: &str) -> String {
        until(text, || Some(self.log().split_once(text)?.1.split_whitespace().next()?.to_owned()))
    }

    pub fn await_log(&self, text: &str, times: usize) {
        until(text, || (self.log().matches(text).count() >= times).then_some(()));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Replaces the Corefile in one step.
    pub fn save(&self, corefile: &str) {
        std::fs::write(self.path("Corefile.new"), corefile).unwrap();
        std::fs::rename(self.path("Corefile.new"), self.path("Corefile")).unwrap();
    }

    /// Returns once the new Corefile has been taken or refused.
    pub fn reload(&self, directives: &str) {
        self.reload_whole(&block(directives));
    }

    pub fn reload_whole(&self, corefile: &str) {
        let outcomes =
            || ["Reloading complete", "Reload failed"].map(|t| self.log().matches(t).count());
        let before = outcomes();
        self.save(corefile);
        self.signal(Signal::USR1);
        until("the reload", || (outcomes() != before).then_some(()));
    }

    /// Returns the limit that it had.
    pub fn limit_open_files(&self, current: Option<u64>) -> Option<u64> {
        let limit = Rlimit { current, ..getrlimit(Resource::Nofile) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Nofile, limit).unwrap().current
    }

    pub fn exit(&mut self) -> ExitStatus {
        until("the exit", || self.child.try_wait().unwrap())
    }

    pub fn ask(&self, name: &str, qtype: Type) -> Response {
        udp(self.address, &query(1, name, qtype, Some(1232)))
    }

    pub fn connect(&self) -> Tcp {
        Tcp::to(self.address)
    }

    pub fn top_address(&self) -> String {
        self.word_after("`portolan top` at ")
    }

    pub fn http_address(&self) -> SocketAddr {
        self.word_after(" on http://").parse().unwrap()
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let text = http_get(self.http_address(), path, "Host: x\r\n");
        (text[9..12].parse().unwrap(), text.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// The sum of the samples of `name` that have all of `labels`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let page = self.get("/metrics").1;
        let samples = page.lines().filter_map(|line| line.rsplit_once(' '));
        samples
            .filter(|(series, _)| series.split('{').next() == Some(name))
            .filter(|(series, _)| labels.iter().all(|label| series.contains(label)))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.log().lines().take(50).collect::<Vec<_>>().join("\n"));
        }
    }
}

/// Runs a subcommand, and gives its exit code, standard output and standard error.
pub fn portolan(arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_portolan")).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// The whole response. Each of `headers` ends in CRLF.
pub fn http_get(address: impl ToSocketAddrs, path: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
    std::io::read_to_string(stream).unwrap()
}

pub fn block(directives: &str) -> String {
    format!(". {{\nbind 127.0.0.1\nkubernetes cluster.local in-addr.arpa\n{directives}\n}}\n")
}

pub fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what:?}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A name with no dot is a Service in `default`.
pub fn query(id: u16, name: &str, qtype: Type, udp_size: Option<u16>) -> Vec<u8> {
    let suffix = if name.contains('.') { "" } else { ".default.svc.cluster.local" };
    let name: NameBuf = format!("{name}{suffix}").parse().unwrap();
    let edns = udp_size.map(|udp_size| Edns { udp_size, version: 0, dnssec_ok: false });
    let mut bytes = Vec::new();
    Query { edns, ..Query::new(id, name.as_name(), qtype) }.write(&mut bytes);
    bytes
}

pub struct Response {
    pub bytes: Vec<u8>,
    pub id: u16,
    pub truncated: bool,
    pub answer: Answer,
}

impl Response {
    pub fn new(bytes: &[u8]) -> Self {
        // The reader is meant for upstreams' replies, and takes no other opcode than 0.
        let plain = [&bytes[..2], &[bytes[2] & 0x87], &bytes[3..]].concat();
        let reply = Reply::parse(&plain).unwrap();
        let answer = reply.read_answer().unwrap();
        Self { bytes: bytes.to_vec(), id: reply.id, truncated: reply.truncated, answer }
    }

    pub fn data(&self) -> Vec<String> {
        self.answer.section(Section::Answer).map(|record| record.data_text()).collect()
    }

    /// The code, and then the data of each answer.
    pub fn summary(&self) -> String {
        [vec![self.answer.rcode.to_string()], self.data()].concat().join(" ")
    }

    pub fn ttl(&self) -> u32 {
        self.answer.records().next().unwrap().ttl
    }
}

/// Connected, so that it hears only the address that it asks.
pub struct Udp(pub UdpSocket);

impl Udp {
    pub fn to(server: SocketAddr) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.connect(server).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self(socket)
    }

    pub fn send(&self, query: &[u8]) -> &Self {
        self.0.send(query).unwrap();
        self
    }

    pub fn receive(&self) -> Response {
        let mut buffer = vec![0; 65_535];
        let len = self.0.recv(&mut buffer).unwrap();
        Response::new(&buffer[..len])
    }
}

pub fn udp(server: SocketAddr, query: &[u8]) -> Response {
    Udp::to(server).send(query).receive()
}

pub struct Tcp<S = TcpStream>(pub S);

pub fn framed(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u16).to_be_bytes(), message].concat()
}

impl Tcp {
    pub fn to(server: SocketAddr) -> Self {
        let stream = TcpStream::connect(server).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self(stream)
    }
}

impl<S: Read + Write> Tcp<S> {
    pub fn send(&mut self, query: &[u8]) -> &mut Self {
        self.0.write_all(&framed(query)).unwrap();
        self
    }

    pub fn receive(&mut self) -> Response {
        let mut len = [0; 2];
        self.0.read_exact(&mut len).unwrap();
        let mut bytes = vec![0; u16::from_be_bytes(len).into()];
        self.0.read_exact(&mut bytes).unwrap();
        Response::new(&bytes)
    }

    /// Waits for the server to close, and says whether it did.
    pub fn is_closed(&mut self) -> bool {
        match std::io::copy(&mut self.0, &mut std::io::sink()) {
            Ok(_) => true,
            Err(error) => error.kind() == std::io::ErrorKind::ConnectionReset,
        }
    }
}

/// Gives a query's reply with its delay, or `None` for silence.
type Script = fn(&Query<'_>) -> Option<(Duration, Vec<u8>)>;

/// Answers by a name's first label: `missing`, `broken`, `slow`, `silent` and `referral` are what
/// they say. `v4` and `v6` have an address of that family, and fail the other. `balancer` denies
/// all but its IPv4 address.
pub struct Upstream {
    pub address: String,
    asked: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Upstream {
    pub fn start() -> Self {
        Self::replying(Self::reply)
    }

    pub fn replying(reply: Script) -> Self {
        let socket = Arc::new(UdpSocket::bind("127.0.0.1:0").unwrap());
        let this =
            Self { address: socket.local_addr().unwrap().to_string(), asked: Arc::default() };
        let asked = this.asked.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 512];
            while let Ok((len, peer)) = socket.recv_from(&mut buffer) {
                let query = Query::parse(&buffer[..len]).unwrap();
                asked.lock().unwrap().push(buffer[..len].to_vec());
                if let Some((delay, reply)) = reply(&query) {
                    let socket = socket.clone();
                    std::thread::spawn(move || {
                        (std::thread::sleep(delay), socket.send_to(&reply, peer))
                    });
                }
            }
        });
        this
    }

    pub fn reply(query: &Query<'_>) -> Option<(Duration, Vec<u8>)> {
        let (name, mut answer, mut reply) = (query.question.name, Answer::default(), Vec::new());
        let first = name.labels().next().unwrap_or_default().to_ascii_lowercase();
        answer.recursion_available = true;
        match &first[..] {
            b"silent" => return None,
            b"missing" => answer.rcode = Rcode::NXDOMAIN,
            b"v4" if query.question.qtype != Type::A => answer.rcode = Rcode::SERVFAIL,
            b"balancer" if query.question.qtype != Type::A => answer.rcode = Rcode::NXDOMAIN,
            b"v6" if query.question.qtype != Type::AAAA => answer.rcode = Rcode::SERVFAIL,
            b"v6" => _ = answer.push_address(Section::Answer, name, 300, [1; 16].into()),
            b"referral" => {
                answer.recursion_available = false;
                answer.push_data(Section::Authority, name, Type::NS, 300, &[b"\x02ns\0"]);
            }
            b"broken" => answer.rcode = Rcode::REFUSED,
            _ => _ = answer.push_address(Section::Answer, name, 300, [192, 0, 2, 1].into()),
        }
        query.write_reply(&answer, &mut reply);
        Some((Duration::from_millis(if first == b"slow" { 700 } else { 0 }), reply))
    }

    pub fn times_asked(&self, suffix: &str) -> usize {
        let name = |query: &Vec<u8>| Query::parse(query).unwrap().question.name.to_lowercase();
        self.asked().iter().filter(|query| name(query).to_string().ends_with(suffix)).count()
    }

    pub fn asked(&self) -> Vec<Vec<u8>> {
        self.asked.lock().unwrap().clone()
    }

    pub fn forward(&self) -> String {
        format!("forward . {} {{\nprefer_udp\n}}", self.address)
    }
}

//! Starts Portolan and CoreDNS.

use std::ffi::{OsStr, OsString};
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use crate::cluster::ControlPlane;
use crate::cluster::relay::Relay;
use crate::dig::{self, Response};
use crate::process::Process;
use crate::volume::Volume;
use crate::{http, sandbox, tools, workspace};

static PORTOLAN: OnceLock<PathBuf> = OnceLock::new();
static IS_GIVEN: OnceLock<bool> = OnceLock::new();

/// Settles the binary under test: the one that the task was given, or else the debug build.
pub fn choose_portolan(given: Option<&Path>) -> Result<()> {
    let binary = given.map_or_else(|| build_portolan("dev"), tools::find)?;
    PORTOLAN.get_or_init(|| binary);
    IS_GIVEN.get_or_init(|| given.is_some());
    Ok(())
}

/// The binary under test, if the task was given one.
pub fn given_portolan() -> Option<&'static Path> {
    (IS_GIVEN.get() == Some(&true)).then(portolan_binary)
}

pub fn portolan_binary() -> &'static Path {
    PORTOLAN.get().expect("the task has chosen a binary")
}

/// A server that is yet to start.
///
/// It gets a new port: by `-dns.port` with a Corefile, whose keys should then name none, and
/// otherwise by `--listen`, unless the caller says where it listens with [`Self::at`].
pub struct Launch {
    name: String,
    words: Vec<OsString>,
    variables: Vec<(String, OsString)>,
    files: Vec<(String, String)>,
    address: Option<SocketAddr>,
}

pub struct Server {
    pub process: Process,
    pub address: SocketAddr,
    /// Holds the `Corefile` and the files beside it, and is the working directory.
    pub volume: Volume,
}

impl Launch {
    pub fn portolan() -> Self {
        Self::binary("portolan", portolan_binary())
    }

    pub fn coredns() -> Self {
        Self::binary("coredns", tools::COREDNS.program)
    }

    pub fn binary(name: &str, program: impl AsRef<OsStr>) -> Self {
        let words = vec![program.as_ref().to_owned()];
        Self {
            name: name.to_owned(),
            words,
            variables: Vec::new(),
            files: Vec::new(),
            address: None,
        }
    }

    pub fn corefile(self, text: &str) -> Self {
        self.file("Corefile", text)
    }

    /// Puts a file beside the Corefile.
    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.to_owned(), text.to_owned()));
        self
    }

    /// Gives the server a pod's service account, which may only list and watch.
    pub fn in_pod(self, plane: &ControlPlane) -> Result<Self> {
        let variables = plane.mount_service_account()?;
        Ok(variables.into_iter().fold(self, |launch, (name, value)| launch.env(name, value)))
    }

    /// Has a server that is [`Self::in_pod`] reach the API server through `relay`.
    pub fn through(self, relay: &Relay) -> Self {
        self.env("KUBERNETES_SERVICE_HOST", relay.address.ip().to_string())
            .env("KUBERNETES_SERVICE_PORT", relay.address.port().to_string())
    }

    /// Has Portolan serve the manifests of [`workspace::example_cluster`].
    pub fn with_example_cluster(self) -> Self {
        self.arg("--manifests").arg(workspace::example_cluster())
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Runs the server through a command that ends by executing it, such as `taskset -c 0`.
    pub fn under(mut self, wrapper: &[&str]) -> Self {
        self.words.splice(..0, wrapper.iter().map(OsString::from));
        self
    }

    /// Says where the server's own flags or Corefile make it listen.
    pub fn at(mut self, address: SocketAddr) -> Self {
        self.address = Some(address);
        self
    }

    /// Starts the server, and waits until it listens on TCP and UDP.
    pub fn start(self) -> Result<Server> {
        let mut server = self.spawn()?;
        server.wait_listening()?;
        Ok(server)
    }

    /// Starts the server, and does not wait.
    pub fn spawn(self) -> Result<Server> {
        let volume = Volume::new()?;
        let files: Vec<_> = self.files.iter().map(|(name, text)| (&**name, &**text)).collect();
        volume.publish(&files)?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.variables).current_dir(volume.path(""));

        let corefile = volume.path("Corefile");
        if corefile.exists() {
            command.arg("-conf").arg(&corefile);
        }
        let address = self.address.unwrap_or_else(|| {
            let address = sandbox::address();
            match corefile.exists() {
                true => command.arg(format!("-dns.port={}", address.port())),
                false => command.arg(format!("--listen={address}")),
            };
            address
        });
        Ok(Server { process: Process::spawn(&self.name, command)?, address, volume })
    }
}

impl Server {
    fn wait_listening(&mut self) -> Result<()> {
        self.process.wait_ready(|| {
            http::connect(self.address)?;
            // UDP opens after TCP. No server counts an empty datagram, and a closed port on
            // loopback refuses it at once.
            let socket = UdpSocket::bind((self.address.ip(), 0))?;
            socket.connect(self.address)?;
            socket.send(&[])?;
            ensure!(socket.take_error()?.is_none(), "its UDP port is closed");
            Ok(())
        })
    }

    /// Kills the server if it runs, starts it again, and waits until it listens.
    pub fn restart(&mut self) -> Result<()> {
        self.process.restart()?;
        self.wait_listening()
    }

    /// See [`dig::dig`].
    pub fn dig(&self, question: &str) -> Result<Response> {
        dig::dig(self.address, question)
    }

    /// See [`dig::expect`].
    pub fn expect(&self, question: &str, expected: &str) -> Result<Response> {
        dig::expect(self.address, question, expected)
    }

    /// See [`dig::eventually`].
    pub fn eventually(&self, question: &str, expected: &str) -> Result<Response> {
        dig::eventually(self.address, question, expected)
    }
}

/// The sum of the series of metric `name` at `address` whose labels hold each of `labels`,
/// written as `type="A"`. It is an error if there is none.
pub fn metric(address: SocketAddr, name: &str, labels: &[&str]) -> Result<f64> {
    let page = http::get(address, "/metrics")?.text()?;
    page.lines()
        .filter_map(|line| line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' '])))
        .filter(|series| labels.iter().all(|label| series.contains(label)))
        .filter_map(|series| series.rsplit(' ').next()?.parse::<f64>().ok())
        .reduce(|sum, value| sum + value)
        .with_context(|| format!("no series of {name} has {labels:?}"))
}

/// Builds Portolan with a Cargo profile (`dev` or `release`), and returns the binary.
/// In a sandbox, it only names what the same call built before [`sandbox::enter`].
pub fn build_portolan(profile: &str) -> Result<PathBuf> {
    if sandbox::is_inside() {
        return Ok(workspace::target().join(profile.replace("dev", "debug")).join("portolan"));
    }
    workspace::build_portolan_with(profile, |_| ())
}

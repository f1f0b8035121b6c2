//! A running `portolan ui`.

use std::net::SocketAddr;
use std::process::Command;

use anyhow::Result;
use testbed::process::Process;
use testbed::{sandbox, server};

pub struct Page {
    pub process: Process,
    pub address: SocketAddr,
}

impl Page {
    pub fn start(flags: &str) -> Result<Self> {
        let mut command = Command::new(server::portolan_binary());
        command.arg("ui").args(flags.split_whitespace());
        Self::of(command)
    }

    /// Runs a `portolan ui` command on a new port, in an empty folder.
    pub fn of(mut command: Command) -> Result<Self> {
        let (address, folder) = (sandbox::address(), sandbox::scratch("ui")?);
        command
            .arg(format!("--port={}", address.port()))
            .current_dir(&folder)
            .env("TMPDIR", folder);
        let process = Process::spawn("ui", command)?;
        process.wait_for_log(&format!("Open http://{address}/"))?;
        Ok(Self { process, address })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }
}

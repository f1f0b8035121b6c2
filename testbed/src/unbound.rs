//! A real Unbound that knows only its local data, over UDP, TCP, TLS and HTTPS.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;

use crate::cluster::Certificates;
use crate::process::Process;
use crate::{dig, sandbox, tools};

pub const TLS_NAME: &str = "dns.example";

pub struct Unbound {
    pub process: Process,
    pub address: SocketAddr,
    pub tls_address: SocketAddr,
    pub https_address: SocketAddr,
    /// The file of the authority that signed its certificate.
    pub authority: PathBuf,
}

impl Unbound {
    /// Serves `records`, in zone-file form, and denies every other name.
    pub fn start(records: &[&str]) -> Result<Self> {
        let soa = ". 60 IN SOA ns.example. ops.example. 1 3600 600 86400 60";
        let data = records.iter().chain([&soa]).map(|record| format!("local-data: '{record}'\n"));
        Self::with(&format!("local-zone: . static\n{}", data.collect::<String>()))
    }

    /// Sends every name to `target`.
    pub fn forwarding_to(target: SocketAddr) -> Result<Self> {
        let (ip, port) = (target.ip(), target.port());
        Self::with(&format!(
            "do-not-query-localhost: no\nforward-zone:\nname: .\nforward-addr: {ip}@{port}\n"
        ))
    }

    fn with(settings: &str) -> Result<Self> {
        let (dir, certificates) =
            (sandbox::scratch("unbound")?, Certificates::for_names(&[TLS_NAME])?);
        let (address, tls_address) = (sandbox::address(), sandbox::address());
        let (port, tls_port, folder) = (address.port(), tls_address.port(), dir.display());
        let https_address = sandbox::address();
        let https_port = https_address.port();
        let config = format!(
            r#"server:
            interface: 127.0.0.1@{port}
            interface: 127.0.0.1@{tls_port}
            interface: 127.0.0.1@{https_port}
            https-port: {https_port}
            tls-port: {tls_port}
            tls-service-pem: "{folder}/cert.pem"
            tls-service-key: "{folder}/key.pem"
            directory: "{folder}"
            chroot: ""
            username: ""
            pidfile: ""
            use-syslog: no
            log-queries: yes
            module-config: iterator
            {settings}"#
        );
        sandbox::write(dir.join("unbound.conf"), config)?;
        sandbox::write(dir.join("cert.pem"), certificates.server)?;
        sandbox::write(dir.join("key.pem"), certificates.server_key)?;
        sandbox::write(dir.join("ca.pem"), certificates.authority)?;

        let mut command = tools::UNBOUND.command();
        command.args(["-d", "-c"]).arg(dir.join("unbound.conf"));
        let mut process = Process::spawn("unbound", command)?;
        process.wait_ready(|| dig::dig(address, "version.bind CH TXT +tcp"))?;
        Ok(Self { process, address, tls_address, https_address, authority: dir.join("ca.pem") })
    }

    /// How often it has been asked `question`, written as `www.example. A`.
    pub fn asked(&self, question: &str) -> usize {
        self.process.log().matches(&format!(" {question} IN")).count()
    }
}

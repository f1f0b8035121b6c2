//! Makes the Corefile from NodeLocal DNSCache's template and the kube-dns ConfigMap.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use portolan_host::read_text;
use portolan_wire::NameBuf;
use serde::de::DeserializeOwned;
use tracing::error;

use crate::setup_error::SetupError;

const CLUSTER_DNS: &str = "__PILLAR__CLUSTER__DNS__";
const UPSTREAMS: &str = "__PILLAR__UPSTREAM__SERVERS__";
const LOCAL_DNS: &str = "__PILLAR__LOCAL__DNS__";
const DNS_SERVER: &str = "__PILLAR__DNS__SERVER__";
const PROMETHEUS: &str = "__PROMETHEUS__ENDPOINT__";

/// The size limit of a ConfigMap.
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Template {
    /// The template. Without this file, `corefile` is served as it is.
    pub base: PathBuf,
    pub corefile: PathBuf,
    /// Where the kube-dns ConfigMap is mounted, if it is.
    pub kube_dns: PathBuf,
    /// The Service of the central replicas.
    pub upstream_service: String,
    /// The address for `prometheus`, as a Corefile writes it.
    pub prometheus: String,
    pub addresses: Vec<IpAddr>,
    pub port: u16,
}

/// The keys of the kube-dns ConfigMap that matter here.
#[derive(Default)]
struct KubeDns {
    stub_domains: BTreeMap<String, Vec<String>>,
    upstreams: Vec<String>,
}

impl Template {
    /// As [`Self::write`], but a faulty kube-dns ConfigMap is left out: pods that ask only this
    /// node would otherwise have no DNS at all.
    pub fn write_first(&self) -> Result<()> {
        let Err(cause) = self.write() else { return Ok(()) };
        self.write_with(&KubeDns::default())?;
        SetupError::ConfigMap.count();
        error!("Starting without the kube-dns ConfigMap: {cause:#}");
        Ok(())
    }

    /// Writes the Corefile unless it has that text already, and tells whether it did.
    pub fn write(&self) -> Result<bool> {
        self.write_with(&KubeDns::read(&self.kube_dns)?)
    }

    fn write_with(&self, kube_dns: &KubeDns) -> Result<bool> {
        let Some(base) = read_if_present(&self.base)? else { return Ok(false) };
        let text = self.render(&base, kube_dns, |name| env::var(name).ok())?;
        if fs::read(&self.corefile).is_ok_and(|present| present == text.as_bytes()) {
            return Ok(false);
        }
        // The new text replaces the Corefile only if it loads, and in one step, since `reload` may be
        // reading.
        let staged = self.corefile.with_added_extension("new");
        let unwritable =
            || format!("cannot write {}; give -conf a writable place", staged.display());
        fs::write(&staged, text).with_context(unwritable)?;
        portolan_corefile::load(&staged, self.port)?;
        fs::rename(&staged, &self.corefile).with_context(unwritable)?;
        Ok(true)
    }

    fn render(
        &self,
        base: &str,
        kube_dns: &KubeDns,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<String> {
        let local: Vec<_> = self.addresses.iter().map(IpAddr::to_string).collect();
        let local = local.join(" ");
        let mut text = match &kube_dns.upstreams[..] {
            [] => base.replace(UPSTREAMS, "/etc/resolv.conf"),
            servers => without_forced_tcp(base).replace(UPSTREAMS, &servers.join(" ")),
        };
        if text.contains(CLUSTER_DNS) {
            let service = &self.upstream_service;
            let variable = portolan_cluster::service_variable(service);
            let central = environment(&variable).with_context(|| {
                format!("{variable} is not set; create the Service {service} in this pod's namespace, or name another with -upstreamsvc")
            })?;
            text = text.replace(CLUSTER_DNS, &central);
        }
        // An IPv6 address needs brackets before a port, as in `health`.
        if let Some(first) = self.addresses.first() {
            let bracketed = SocketAddr::new(*first, 0).to_string();
            text = text.replace(&format!("{LOCAL_DNS}:"), bracketed.trim_end_matches('0'));
        }
        text = text.replace(LOCAL_DNS, &local).replace(DNS_SERVER, "");
        text = text.replace(PROMETHEUS, &self.prometheus);
        for (domain, servers) in &kube_dns.stub_domains {
            let (port, servers) = (self.port, servers.join(" "));
            text += &format!(
                "\n{domain}:{port} {{\n    errors\n    cache 30\n    bind {local}\n    forward . {servers}\n}}\n"
            );
        }
        Ok(text)
    }
}

/// The template's `force_tcp` is meant for the node's own resolvers. Others may have no TCP.
fn without_forced_tcp(base: &str) -> String {
    let strip = |after: &'_ str| {
        let words = ["{", "force_tcp", "}"];
        let rest = words.iter().try_fold(after, |rest, word| rest.trim_start().strip_prefix(word));
        rest.unwrap_or(after).to_owned()
    };
    base.split(UPSTREAMS).map(strip).collect::<Vec<_>>().join(UPSTREAMS)
}

impl KubeDns {
    /// Each word is checked, since it becomes Corefile text.
    fn read(folder: &Path) -> Result<Self> {
        let this = Self {
            stub_domains: read_json(&folder.join("stubDomains"))?,
            upstreams: read_json(&folder.join("upstreamNameservers"))?,
        };
        for (domain, servers) in &this.stub_domains {
            let is_plain = domain.bytes().all(|b| b.is_ascii_alphanumeric() || b".-_".contains(&b));
            ensure!(is_plain && domain.parse::<NameBuf>().is_ok(), "{domain:?} is not a domain");
            ensure!(!servers.is_empty(), "the stub domain {domain} has no server; give it one");
        }
        for server in this.stub_domains.values().flatten().chain(&this.upstreams) {
            let is_address =
                server.parse::<IpAddr>().is_ok() || server.parse::<SocketAddr>().is_ok();
            ensure!(is_address, "{server:?} is not a server's address; write IP or IP:PORT");
        }
        Ok(this)
    }
}

fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let text = read_if_present(path)?.filter(|text| !text.trim().is_empty());
    let value = serde_json::from_str::<Option<T>>(text.as_deref().unwrap_or("null"));
    let value = value.with_context(|| format!("{} is not the JSON of kube-dns", path.display()))?;
    Ok(value.unwrap_or_default())
}

fn read_if_present(path: &Path) -> Result<Option<String>> {
    match read_text(path, MAX_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

#[cfg(test)]
mod tests;

//! Loads the files that a Corefile names, other than zones, with the server's own code.
//!
//! A file may exist only in the pod, so a directive that lacks one is left unchecked.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use portolan_corefile::config::{
    Block, Config, Connection, Forward, ListSource, ServerTls, Transport, Upstream,
};
use portolan_upstream::Sockets;

use crate::certificate::Certificate;
use crate::endpoints::web_tls;

#[derive(Default)]
pub struct FileFaults {
    /// The faults that would stop the server.
    pub faults: BTreeSet<String>,
    /// The files that cannot be opened here.
    pub unchecked: BTreeSet<PathBuf>,
    /// The sets of files that were loaded, since many blocks may name the same.
    loaded: BTreeSet<(&'static str, Vec<PathBuf>)>,
}

pub fn check_files(config: &Config) -> FileFaults {
    let mut findings = FileFaults::default();
    config.blocks.iter().for_each(|block| findings.block(block));
    findings
}

impl FileFaults {
    fn block(&mut self, block: &Block) {
        if let Some(tls) = block.tls.as_ref().filter(|_| block.keys.iter().any(|key| key.tls)) {
            self.certificate(tls);
        }
        if let Some(path) = block.prometheus.as_ref().and_then(|metrics| metrics.tls.as_ref()) {
            let read = || web_tls(path).with_context(|| format!("cannot use {}", path.display()));
            self.load("prometheus", [path], read).inspect(|tls| self.certificate(tls));
        }
        for Forward { tls, .. } in block.forward.iter().filter(|forward| has_tls(forward)) {
            let pair = tls.client.iter().flat_map(|pair| [&pair.cert, &pair.key]);
            let read = || match Sockets::default().tls_config(tls) {
                // The image has certificate authorities, though this machine may not.
                Ok(_) | Err(portolan_upstream::Error::NoAuthorities) => Ok(()),
                Err(error) => Err(error.into()),
            };
            self.load("forward", pair.chain(&tls.ca), read);
        }
        let gateway = block.k8s_gateway.iter().map(|gateway| &gateway.connection);
        for connection in block.kubernetes.iter().map(|own| &own.connection).chain(gateway) {
            self.connection(connection);
        }
        for list in block.dns_policy.iter().flat_map(|directive| &directive.lists) {
            let ListSource::File(path) = &list.source else { continue };
            let read = || {
                let parsed = portolan_lists::parse(&mut File::open(path)?);
                parsed.with_context(|| format!("cannot read the list {}", path.display()))
            };
            self.load("dns_policy", [path], read);
        }
        self.faults.extend(portolan_engine::file_faults(block));
    }

    fn certificate(&mut self, tls: &ServerTls) {
        let paths = [&tls.pair.cert, &tls.pair.key].into_iter().chain(&tls.ca);
        self.load("tls", paths, || Certificate::open(tls));
    }

    fn connection(&mut self, connection: &Connection) {
        let paths = match connection {
            Connection::Endpoint { tls: Some(tls), .. } => vec![&tls.cert, &tls.key, &tls.ca],
            Connection::Kubeconfig { path: Some(path), .. } => vec![path],
            _ => return,
        };
        let read = || match portolan_cluster::check_connection(connection) {
            // A kubeconfig may in turn name files that only the pod has.
            Err(error) if !error.to_string().contains("(os error") => Err(error.into()),
            _ => Ok(()),
        };
        self.load("kubernetes", paths, read);
    }

    fn load<T>(
        &mut self,
        directive: &'static str,
        paths: impl IntoIterator<Item: AsRef<Path>>,
        read: impl FnOnce() -> Result<T>,
    ) -> Option<T> {
        let paths = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().to_owned()));
        if let Some(missing) = paths.iter().find(|path| File::open(path).is_err()) {
            self.unchecked.insert(missing.clone());
            return None;
        }
        self.loaded.insert((directive, paths)).then_some(())?;
        read().map_err(|error| self.faults.insert(format!("{error:#}"))).ok()
    }
}

fn has_tls(forward: &Forward) -> bool {
    forward.to.iter().any(|upstream| match upstream {
        Upstream::Address { transport, .. } | Upstream::Host { transport, .. } => {
            matches!(transport, Transport::Tls { .. } | Transport::Https { .. })
        }
        Upstream::File(_) => false,
    })
}

//! What NodeLocal DNSCache does around its DNS server: a link, firewall rules, and a Corefile
//! that it makes from a template.

use std::io;
use std::net::IpAddr;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Signal, getpid, kill_process};
use tracing::{error, info};

use crate::iptables::{adopt_node_cache_rules, remove_node_cache_rules};
use crate::link::{ensure_link, remove_link};
use crate::setup_error::{self, SetupError};
use crate::template::Template;

/// How often the template and the kube-dns ConfigMap are read, as in NodeLocal DNSCache.
const TEMPLATE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct NodeSetup {
    pub addresses: Vec<IpAddr>,
    /// The link to keep the addresses on, unless someone else does that.
    pub link: Option<String>,
    pub sets_rules: bool,
    /// How often the link and the rules are put back.
    pub sync_interval: Duration,
    pub tears_down: bool,
    pub template: Template,
}

/// The node as it has been set up. Dropping it undoes that.
pub struct NodeCache {
    setup: NodeSetup,
    upkeep: Option<(Sender<()>, JoinHandle<()>)>,
}

impl NodeCache {
    /// Does what must come before the Corefile is read and its addresses are bound.
    pub fn set_up(setup: NodeSetup) -> Result<Self> {
        setup_error::enable();
        let this = Self { setup, upkeep: None };
        // The rules come first, so that a predecessor's do not outlast a start that fails.
        this.setup.keep_rules();
        this.setup.template.write_first()?;
        this.setup.keep_link().context("give the server the NET_ADMIN capability")?;
        Ok(this)
    }

    /// Keeps it all up to date. Call it once the server takes SIGUSR1 as a call to reload.
    pub fn keep_up(&mut self) {
        let (stop, stopped) = mpsc::channel();
        let setup = self.setup.clone();
        let thread = thread::spawn(move || {
            let interval = TEMPLATE_INTERVAL.min(setup.sync_interval);
            let mut synced = Instant::now();
            let mut reported = None;
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                setup.keep_corefile(&mut reported);
                if synced.elapsed() >= setup.sync_interval {
                    synced = Instant::now();
                    setup.keep_rules();
                    if let Err(cause) = setup.keep_link() {
                        SetupError::InterfaceCheck.count();
                        error!("{cause:#}");
                    }
                }
            }
        });
        self.upkeep = Some((stop, thread));
    }
}

impl Drop for NodeCache {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.upkeep.take() {
            drop(stop);
            _ = thread.join();
        }
        let NodeSetup { addresses, link, sets_rules, tears_down, .. } = &self.setup;
        let rules = (*tears_down && *sets_rules).then(|| remove_node_cache_rules(addresses));
        let link = link.as_deref().filter(|_| *tears_down).map(remove_link);
        for cause in rules.into_iter().chain(link).filter_map(Result::err) {
            error!("Cannot remove all of the node's link and iptables rules: {cause}");
        }
    }
}

impl NodeSetup {
    fn keep_link(&self) -> Result<()> {
        let Some(name) = &self.link else { return Ok(()) };
        ensure_link(name, &self.addresses)
            .inspect_err(|_| SetupError::InterfaceAdd.count())
            .with_context(|| format!("cannot set up the link {name}"))
    }

    fn keep_rules(&self) {
        if self.sets_rules
            && let Err(cause) = adopt_node_cache_rules(&self.addresses)
        {
            let is_locked = cause.kind() == io::ErrorKind::WouldBlock;
            (if is_locked { SetupError::IptablesLock } else { SetupError::Iptables }).count();
            error!("Cannot change the node's iptables rules, and will try again: {cause}");
        }
    }

    /// `reported` is the last fault, so that each is logged once.
    fn keep_corefile(&self, reported: &mut Option<String>) {
        let written = self.template.write();
        if matches!(written, Ok(true)) {
            info!("The Corefile's template or the kube-dns ConfigMap has changed");
            _ = kill_process(getpid(), Signal::USR1);
        }
        let fault = written.err().map(|cause| format!("{cause:#}"));
        if let Some(new) = fault.as_ref().filter(|_| fault != *reported) {
            SetupError::ConfigMap.count();
            error!("The Corefile stays as it is: {new}");
        }
        *reported = fault;
    }
}

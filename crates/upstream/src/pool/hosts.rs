//! Upstreams that are given by name.
//!
//! They are looked up in the background, because the name may be one that this server itself must
//! first be running to answer.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use portolan_corefile::config::{self, Forward};
use portolan_wire::{Name, NameBuf, Section, Type};
use tokio::time::sleep;

use super::{PoolResources, Shared, next_generation};
use crate::key::Key;
use crate::transport::Endpoint;
use crate::upstream::{Attempt, Upstream};
use crate::{Error, Request, lock};

/// How long addresses are trusted before a lookup makes us ask again.
const KEEP_FOR: Duration = Duration::from_secs(30);

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Between reads of a name in the cluster. They cost no packet, and pods come and go.
const LOCAL_INTERVAL: Duration = Duration::from_millis(250);

/// ExternalName Services that are followed to find an upstream.
const MAX_ALIASES: usize = 8;

/// The names that this server answers itself.
///
/// Its pod has the node's resolv.conf, so the system's resolver does not know them.
pub trait LocalNames: Send + Sync {
    /// What the server's own records say about `name`.
    fn addresses(&self, name: Name<'_>) -> LocalAnswer;
}

/// What [`LocalNames`] knows about a name.
pub enum LocalAnswer {
    /// The name is in none of the server's zones.
    NotOurs,
    /// The cluster is not synced yet.
    NotSynced,
    /// The name is an alias for this one.
    Alias(Box<NameBuf>),
    /// The name has these addresses, or none.
    Addresses(Vec<IpAddr>),
}

/// Whether this server resolves one of the directive's upstreams itself.
pub(crate) fn has_local_host(config: &Forward, resources: &PoolResources) -> bool {
    config.to.iter().any(|upstream| {
        let config::Upstream::Host { name, port, .. } = upstream else { return false };
        Host::new(0, name, *port, config, resources).is_ok_and(|host| host.local.is_some())
    })
}

pub(super) struct Host {
    /// Its place among the directive's upstreams.
    target: usize,
    text: String,
    name: NameBuf,
    port: u16,
    /// Set if the name is one of the server's own, and no `resolver` is written.
    local: Option<Arc<dyn LocalNames>>,
}

/// The addresses of a host, or why it has none.
type Found = Result<Vec<SocketAddr>, String>;

impl Host {
    pub fn new(
        target: usize,
        text: &str,
        port: u16,
        config: &Forward,
        resources: &PoolResources,
    ) -> Result<Self, Error> {
        let name: NameBuf = text.parse().map_err(|_| Error::ServerName(text.to_owned()))?;
        let local = resources.local_names.clone().filter(|local| {
            config.resolver.is_empty()
                && !matches!(local.addresses(name.as_name()), LocalAnswer::NotOurs)
        });
        Ok(Self { target, text: text.to_owned(), name, port, local })
    }

    pub async fn follow(self, pool: Arc<Shared>) {
        let (mut first, mut warned) = (true, false);
        loop {
            let (found, is_local) = self.look_up(&pool).await;
            // A deleted Service's address may go to another, which must not get our queries.
            if found.is_ok() || is_local {
                let state = &mut *lock(&pool.state);
                let known = &mut state.targets[self.target].addresses;
                if known.is_empty() && found.is_ok() && !state.members.is_empty() {
                    // Answers that other upstreams gave while this host had no address must now be
                    // dropped.
                    pool.generation.store(next_generation(), Relaxed);
                }
                *known = found.clone().unwrap_or_default();
                pool.update_members(state);
            }
            if let Err(why) = &found
                && !warned
            {
                tracing::warn!("forward: cannot resolve {}, and will retry: {why}", self.name);
            }
            warned = found.is_err();
            if std::mem::take(&mut first) {
                pool.unresolved.send_modify(|count| *count -= 1);
            }
            if is_local {
                sleep(LOCAL_INTERVAL).await;
            } else if found.is_ok() {
                sleep(KEEP_FOR).await;
                pool.used.notified().await;
            } else {
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// Also says whether the result came from the server's own records alone.
    async fn look_up(&self, pool: &Shared) -> (Found, bool) {
        let Some(local) = &self.local else {
            let asks_system = pool.config.resolver.is_empty();
            let found = if asks_system {
                self.ask_system(&self.text).await
            } else {
                self.ask_resolvers(pool).await
            };
            return (found, false);
        };
        let (mut name, mut aliases) = (self.name.clone(), 0);
        while aliases <= MAX_ALIASES {
            match local.addresses(name.as_name()) {
                LocalAnswer::NotOurs => return (self.ask_system(&name.to_string()).await, false),
                LocalAnswer::NotSynced => sleep(LOCAL_INTERVAL).await,
                LocalAnswer::Alias(target) => (name, aliases) = (*target, aliases + 1),
                LocalAnswer::Addresses(found) if found.is_empty() => break,
                LocalAnswer::Addresses(found) => {
                    return (
                        Ok(found.into_iter().map(|ip| (ip, self.port).into()).collect()),
                        true,
                    );
                }
            }
        }
        (Err("the cluster has no address for it; `portolan explain` says why".to_owned()), true)
    }

    async fn ask_system(&self, host: &str) -> Found {
        let found = tokio::net::lookup_host((host, self.port)).await;
        found.map(Iterator::collect).map_err(|error| error.to_string())
    }

    async fn ask_resolvers(&self, pool: &Shared) -> Found {
        let plain = Arc::new(Forward::new(NameBuf::ROOT, Vec::new()));
        let keys = [Type::A, Type::AAAA].map(|t| Key::new(Request::new(self.name.as_name(), t)));
        let mut why = String::new();
        for &address in &pool.config.resolver {
            let endpoint = Endpoint { address, tls: None };
            let link = pool.sockets.link(&endpoint, &plain);
            let resolver = Upstream::new(endpoint, link, &plain, Arc::default());
            let ask = |key| resolver.ask(key, Attempt::default());
            let (v4, v6) = tokio::join!(ask(&keys[0]), ask(&keys[1]));
            let records = v4.iter().chain(&v6).flat_map(|answer| answer.section(Section::Answer));
            let found = records.filter_map(|r| Some(SocketAddr::new(r.address()?, self.port)));
            let found: Vec<_> = found.collect();
            why = match v4 {
                _ if !found.is_empty() => return Ok(found),
                Ok(answer) => format!("{address} has no address for it ({})", answer.rcode),
                Err(fault) => format!("{address}: {fault}"),
            };
        }
        Err(why)
    }
}

//! Upstreams that are given by name.
//!
//! They are looked up in the background, because the name may be one that this server itself must
//! first be running to answer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use portolan_corefile::config::Forward;
use portolan_wire::{NameBuf, Section, Type};
use tokio::time::sleep;

use super::Shared;
use crate::key::Key;
use crate::upstream::{Endpoint, Upstream};
use crate::{Error, Request, lock};

/// How long addresses are trusted before a lookup makes us ask again.
const KEEP_FOR: Duration = Duration::from_secs(30);

const RETRY_AFTER: Duration = Duration::from_secs(2);

pub(super) struct Host {
    source: usize,
    text: String,
    name: NameBuf,
    port: u16,
}

impl Host {
    pub fn new(source: usize, text: &str, port: u16) -> Result<Self, Error> {
        let name = text.parse().map_err(|_| Error::ServerName(text.to_owned()))?;
        Ok(Self { source, text: text.to_owned(), name, port })
    }

    pub async fn follow(self, roster: Arc<Shared>) {
        let (mut first, mut warned) = (true, false);
        loop {
            let found = self.look_up(&roster.config).await;
            match &found {
                Ok(addresses) => {
                    let state = &mut *lock(&roster.state);
                    state.sources[self.source].addresses.clone_from(addresses);
                    roster.enrol(state);
                }
                Err(_) if warned => {}
                Err(why) => {
                    tracing::warn!("forward: cannot resolve {}, and will retry: {why}", self.name);
                }
            }
            warned = found.is_err();
            if std::mem::take(&mut first) {
                roster.unresolved.send_modify(|count| *count -= 1);
            }
            if found.is_ok() {
                sleep(KEEP_FOR).await;
                roster.used.notified().await;
            } else {
                sleep(RETRY_AFTER).await;
            }
        }
    }

    async fn look_up(&self, config: &Forward) -> Result<Vec<SocketAddr>, String> {
        if config.resolver.is_empty() {
            let found = tokio::net::lookup_host((self.text.as_str(), self.port)).await;
            return found.map(Iterator::collect).map_err(|error| error.to_string());
        }
        let plain = Arc::new(Forward::new(NameBuf::ROOT, Vec::new()));
        let keys = [Type::A, Type::AAAA].map(|t| Key::new(Request::new(self.name.as_name(), t)));
        let mut why = String::new();
        for &address in &config.resolver {
            let resolver = Upstream::new(Endpoint { address, tls: None }, &plain);
            let (v4, v6) =
                tokio::join!(resolver.ask(&keys[0], false), resolver.ask(&keys[1], false));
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

//! Maps clients' addresses to pods and back, by asking the API server.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};
use kube::api::ListParams;

use super::pods::{self, AT_ONCE, NOT_ENDED, Pod};
use crate::inspect::object_name;

/// How long a client's pod name is remembered, since its address can pass to another pod.
const NAME_LIFETIME: Duration = Duration::from_secs(60);

/// How long an address is remembered as no pod's. A new pod often asks before its status is written.
const UNKNOWN_LIFETIME: Duration = Duration::from_secs(5);

/// Addresses that are looked up in one `UNKNOWN_LIFETIME`, whatever the number of clients.
const MAX_LOOKUPS: usize = 128;

/// Each address with its pod's `namespace/name`.
pub type PodsByAddress = BTreeMap<IpAddr, String>;

/// One pod, or all those of a namespace.
#[derive(Clone)]
pub struct PodFilter {
    namespace: String,
    name: Option<String>,
}

/// For clap: `NAMESPACE/NAME`.
pub fn pod_name(text: &str) -> Result<PodFilter, &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("write NAMESPACE/NAME")?;
    Ok(PodFilter { namespace: object_name(namespace)?, name: Some(object_name(name)?) })
}

impl PodFilter {
    pub fn namespace(namespace: String) -> Self {
        Self { namespace, name: None }
    }

    /// Describes the selected pods, for use in a sentence.
    pub fn title(&self) -> String {
        match &self.name {
            Some(name) => format!("the pod {}/{name}", self.namespace),
            None => format!("the pods of {}", self.namespace),
        }
    }

    /// The addresses that its pods have now. One on the host's network belongs to no pod.
    pub async fn addresses(&self, client: &kube::Client) -> Result<PodsByAddress> {
        let named = self.name.as_ref().map(|name| format!(",metadata.name={name}"));
        let fields =
            ListParams::default().fields(&(NOT_ENDED.to_owned() + &named.unwrap_or_default()));
        let listed = pods::list(client, Some(&self.namespace), fields).await;
        let listed = listed.with_context(|| format!("cannot list {}", self.title()))?;
        ensure!(
            self.name.is_none() || !listed.iter().any(Pod::is_on_host_network),
            "{} is on the host's network, so its queries cannot be told from its node's",
            self.title()
        );
        let own = listed.iter().filter(|pod| !pod.is_on_host_network());
        Ok(own.flat_map(|pod| pod.addresses().map(|address| (address, pod.title()))).collect())
    }
}

/// Names clients, and remembers the names for a while.
pub struct Namer {
    client: kube::Client,
    names: HashMap<IpAddr, (Instant, Option<String>)>,
}

impl Namer {
    pub fn new(client: kube::Client) -> Self {
        Self { client, names: HashMap::new() }
    }

    /// Looks up those of `addresses` that it does not know. If that fails, they stay unnamed.
    pub async fn learn(&mut self, addresses: impl Iterator<Item = IpAddr>) -> Result<()> {
        self.names.retain(|_, (since, name)| {
            since.elapsed() < if name.is_some() { NAME_LIFETIME } else { UNKNOWN_LIFETIME }
        });
        let recent = self.names.values().filter(|(since, _)| since.elapsed() < UNKNOWN_LIFETIME);
        let allowed = MAX_LOOKUPS.saturating_sub(recent.count());
        let unknown: BTreeSet<_> = addresses.filter(|one| !self.names.contains_key(one)).collect();
        let client = &self.client;
        let look_up = async |address| (address, client_name(client, address).await);
        let found = stream::iter(unknown).take(allowed).map(look_up).buffered(AT_ONCE);
        let mut found = std::pin::pin!(found);
        while let Some((address, name)) = found.next().await {
            let known = name.as_ref().ok().cloned().flatten();
            self.names.insert(address, (Instant::now(), known));
            name.context("cannot name the clients")?;
        }
        Ok(())
    }

    /// `namespace/pod`, or the node's name for an address that its host-network pods share.
    pub fn name(&self, address: IpAddr) -> Option<String> {
        self.names.get(&address)?.1.clone()
    }
}

async fn client_name(client: &kube::Client, address: IpAddr) -> Result<Option<String>> {
    Ok(match &pods::with_address(client, address).await?[..] {
        [pod, ..] if pod.is_on_host_network() => Some(format!("node {}", pod.node())),
        [pod] => Some(pod.title()),
        _ => None,
    })
}

//! Finds a cluster's replicas, and puts a request to each.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream};
use kube::api::ListParams;

use super::Answers;
use super::peer::{NotListening, Peer};
use super::pods::{self, Pod};

const CHART_LABEL: &str = "app.kubernetes.io/name=portolan";

/// The label on the pods of CoreDNS's Deployment, whichever image they run.
const DNS_LABEL: &str = "k8s-app=kube-dns";
const DNS_NAMESPACE: &str = "kube-system";

/// Each request spends most of its time on round trips, to the API server and on to a kubelet.
const SERVERS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct Replicas {
    client: kube::Client,
    namespace: Option<String>,
    selector: Option<String>,
    node: Option<String>,
    /// The uids of DNS pods that turned out to run some other server.
    others: HashSet<String>,
}

impl Replicas {
    pub fn new(
        client: kube::Client,
        namespace: Option<String>,
        selector: Option<String>,
        node: Option<String>,
    ) -> Self {
        Self { client, namespace, selector, node, others: HashSet::new() }
    }

    pub async fn ask<T>(&mut self, ask: impl AsyncFn(&Peer) -> Result<T>) -> Result<Answers<T>> {
        let pods = self.find().await.context("cannot list the DNS pods")?;
        let results = stream::iter(pods).map(async |pod| {
            let is_sure = pod.looks_like_portolan() || self.selector.is_some();
            let uid = pod.metadata.uid.clone();
            let peer = Peer::Pod(self.client.clone(), Box::new(pod));
            (ask(&peer).await, peer, is_sure, uid)
        });
        // If replies were taken in order, one silent server would hold up all those behind it.
        let mut results: Vec<_> = results.buffer_unordered(SERVERS_AT_ONCE).collect().await;
        results.sort_by_cached_key(|(_, peer, ..)| peer.title());

        let mut answers = Answers { given: Vec::new(), problems: Vec::new(), doubts: Vec::new() };
        let (mut others, mut first_doubt) = (Vec::new(), None);
        for (result, peer, is_sure, uid) in results {
            let title = peer.title();
            match result {
                Ok(answer) => answers.given.push((peer, answer)),
                Err(error) if is_sure => {
                    answers.problems.push(format!("cannot use {title}: {error:#}"))
                }
                Err(error) => {
                    first_doubt.get_or_insert(format!(
                        "no DNS pod seems to run Portolan. From {title}: {error:#}"
                    ));
                    match error.is::<NotListening>() {
                        true => others.push(uid),
                        false => answers.doubts.push(format!("left out {title}: {error:#}")),
                    }
                }
            }
        }
        if answers.given.is_empty() {
            let none = "no running pod has Portolan's labels; name them with --selector";
            bail!(answers.problems.into_iter().chain(first_doubt).next().unwrap_or(none.into()));
        }
        self.others.extend(others);
        Ok(answers)
    }

    async fn find(&self) -> Result<Vec<Pod>> {
        let on_node = self.node.as_ref().map(|node| format!(",spec.nodeName={node}"));
        let fields = format!("status.phase=Running{}", on_node.unwrap_or_default());
        let running = async |namespace, labels: &str| {
            let wanted = ListParams::default().labels(labels).fields(&fields);
            pods::list(&self.client, namespace, wanted).await
        };
        let namespace = self.namespace.as_deref();
        if let Some(selector) = &self.selector {
            return running(namespace, selector).await;
        }
        let home = namespace.or(Some(DNS_NAMESPACE));
        let mut pods = running(home, DNS_LABEL).await?;
        pods.extend(match running(namespace, CHART_LABEL).await {
            // Not everyone may list the pods of all namespaces.
            Err(_) if namespace.is_none() => running(home, CHART_LABEL).await?,
            listed => listed?,
        });
        pods.retain(|pod| !self.others.contains(&pod.metadata.uid));
        Ok(BTreeMap::from_iter(pods.into_iter().map(|pod| (pod.title(), pod)))
            .into_values()
            .collect())
    }
}

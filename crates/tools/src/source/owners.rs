//! Names the pod and workload behind an address, for servers that do not watch pods.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use portolan_admin::uses::{self, Question, UsesReport, Workload};

use crate::objects;
use crate::remote::pods::{self, AT_ONCE, NOT_ENDED, Pod};

/// Past this many addresses, one list of all pods costs the API server less than a search for each.
const MAX_SEARCHES: usize = 32;

/// The pod that has each address now.
#[derive(Default)]
pub struct Owners(HashMap<IpAddr, Owner>);

struct Owner {
    pod: String,
    workload: Workload,
    /// When the pod started. Before then, the address was some other pod's.
    started: u64,
}

impl Owners {
    /// The pods of one namespace, or of all.
    pub async fn listed(client: &kube::Client, namespace: Option<&str>) -> Result<Self> {
        let (mut owners, wanted) = (Self::default(), ListParams::default().fields(NOT_ENDED));
        let path = pods::collection(namespace);
        let listed = objects::each(client, &path, wanted, |pod| owners.add(&pod)).await;
        listed.context("cannot list the clients' pods")?;
        Ok(owners)
    }

    /// The pods of the clients that `report` knows only by address.
    pub async fn of_clients(client: &kube::Client, report: &UsesReport) -> Result<Self> {
        let addresses = report.uses.iter().filter_map(|used| address(&used.workload));
        let addresses: BTreeSet<_> = addresses.collect();
        if addresses.len() > MAX_SEARCHES {
            return Self::listed(client, None).await;
        }
        let searches = stream::iter(addresses).map(|address| pods::with_address(client, address));
        let found: Vec<_> = searches.buffered(AT_ONCE).try_collect().await?;
        let mut owners = Self::default();
        found.iter().flatten().for_each(|pod| owners.add(pod));
        Ok(owners)
    }

    fn add(&mut self, pod: &Pod) {
        let Some(started) = pod.started().filter(|_| !pod.is_on_host_network()) else { return };
        for address in pod.addresses() {
            // A pod on a lost node keeps an address that a later pod may have too.
            if self.0.get(&address).is_none_or(|other| other.started < started) {
                let (name, workload) = (pod.metadata.name.clone(), pod.workload());
                self.0.insert(address, Owner { pod: name, workload, started });
            }
        }
    }

    /// The addresses of the workloads that `question` is about.
    pub fn addresses(&self, question: &Question) -> impl Iterator<Item = IpAddr> {
        let included = self.0.iter().filter(|(_, owner)| question.includes(&owner.workload));
        included.map(|(address, _)| *address)
    }

    /// Gives each address's uses to its pod, unless they ended before that pod started.
    pub fn rename(&self, report: &mut UsesReport, question: &Question) {
        let owner = |workload: &Workload, until: u64| {
            let found = self.0.get_key_value(&address(workload)?);
            found.filter(|(_, owner)| owner.started <= until)
        };
        for used in &mut report.uses {
            if let Some((&address, owner)) = owner(&used.workload, used.last) {
                used.workload = owner.workload.clone();
                used.first = used.first.max(owner.started);
                let (name, first, last) = (owner.pod.clone(), used.first, used.last);
                used.pods = vec![uses::Pod { name, address, first, last }];
            }
        }
        for loss in &mut report.losses {
            if let Some((_, owner)) = owner(&loss.workload, loss.until) {
                loss.workload = owner.workload.clone();
            }
        }
        report.uses.retain(|used| question.includes(&used.workload));
        report.losses.retain(|loss| question.includes(&loss.workload));
    }
}

fn address(workload: &Workload) -> Option<IpAddr> {
    workload.name.parse().ok().filter(|_| workload.is_address())
}

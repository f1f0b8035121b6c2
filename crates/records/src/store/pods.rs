//! The store's indexes of pods: by address for names and for clients, and those that are starting.

use std::net::IpAddr;
use std::sync::Arc;

use super::Store;
use crate::bytes::Cursor;
use crate::packed::{self, PackedPod};
use crate::{ClientPod, Kind, Pod, Stage};

/// Addresses that are remembered after their pods have given them up.
const MAX_RELEASED: usize = 8192;

impl Store {
    /// Says which namespace the server's own pod is in, if it is in this cluster.
    pub fn in_namespace(mut self, namespace: Option<&str>) -> Self {
        self.next.own_namespace = namespace.map(Arc::from);
        self
    }

    pub(super) fn put_pod(&mut self, pod: &Pod) {
        let names = [&*pod.key.namespace, &pod.key.name];
        if pod.addresses.is_empty() && !self.keep.starting_pods {
            return self.delete(Kind::Pod, &packed::key(&names));
        }
        self.put_packed(Kind::Pod, &names, &packed::pod(pod, self.keep));
    }

    pub(super) fn index_pod(&mut self, key: &[u8], value: &[u8]) {
        let pod = PackedPod::read(value);
        let (namespace, client) = self.index_entries(key, &pod);
        pod.addresses().for_each(|address| self.next.pods.insert(address, namespace.clone()));
        let Some(client) = client else { return };
        pod.held().for_each(|address| self.next.clients.insert(address, client.clone()));
        if self.indexes_as_starting(&pod) {
            self.next.starting.insert(&client, pod.claimed());
        }
    }

    /// Undoes [`Self::index_pod`] for a pod that has been replaced or removed.
    pub(super) fn unindex_pod(&mut self, key: &[u8], old: &[u8]) {
        let pod = PackedPod::read(old);
        let (namespace, client) = self.index_entries(key, &pod);
        pod.addresses().for_each(|address| self.next.pods.remove(address, &namespace));
        let Some(client) = client else { return };
        for address in pod.held() {
            self.next.clients.remove(address, &client);
            let new = self.pods.get(key).map(PackedPod::read);
            if !pod.host_network && new.is_none_or(|new| new.held().all(|kept| kept != address)) {
                self.release(address, &client);
            }
        }
        if self.indexes_as_starting(&pod) {
            self.next.starting.remove(&client, pod.claimed());
        }
    }

    fn indexes_as_starting(&self, pod: &PackedPod<'_>) -> bool {
        self.keep.starting_pods && matches!(pod.lifecycle.stage, Stage::Starting(_))
    }

    fn release(&mut self, address: IpAddr, pod: &Arc<ClientPod>) {
        let released = &mut self.next.released;
        let serial = self.releases.back().map_or(0, |&(_, last)| last.wrapping_add(1));
        let earlier = released.get(address).next().map(|&serial| (address, serial));
        let oldest = (self.releases.len() == MAX_RELEASED).then(|| self.releases.pop_front());
        for (address, serial) in earlier.into_iter().chain(oldest.flatten()) {
            let is_latest = released.get(address).any(|&latest| latest == serial);
            let former = self.next.former.get(address).next().filter(|_| is_latest).cloned();
            former.inspect(|former| self.next.former.remove(address, former));
            released.remove(address, &serial);
        }
        self.next.former.insert(address, pod.clone());
        released.insert(address, serial);
        self.releases.push_back((address, serial));
    }

    /// The pod's namespace, and the pod as a client if the store keeps those.
    fn index_entries(
        &mut self,
        key: &[u8],
        pod: &PackedPod<'_>,
    ) -> (Arc<String>, Option<Arc<ClientPod>>) {
        let mut key = Cursor(key);
        let namespace = self.shared_name(key.field());
        let name = key.text();
        let client = self.keep.clients.then(|| ClientPod {
            namespace: namespace.clone(),
            names: [&*name, &pod.controller].concat().into(),
            name_len: name.len() as u32,
            host_network: pod.host_network,
            labels: pod.labels.into(),
            search: pod.search.clone(),
            lifecycle: pod.lifecycle,
        });
        (namespace, client.map(Arc::new))
    }
}

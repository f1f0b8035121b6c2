//! A cluster's objects, with those that the server's selectors leave out. Names are in lower case.

use std::collections::{BTreeMap, BTreeSet};

use portolan_cluster::ClusterSettings;
use portolan_records::{Key, Kind, Object, Pod, Service, Slice};

use crate::cluster_copy::{ClusterCopy, with_pod_names};

#[derive(Default)]
pub struct Inventory {
    pub namespaces: BTreeSet<String>,
    pub services: BTreeMap<Key, Service>,
    /// The slices, under the key of their Service, which may not exist.
    pub slices: BTreeMap<Key, Vec<Slice>>,
    pub pods: Vec<Pod>,
    pub imports: BTreeMap<Key, Service>,
    /// The imported slices, each with the ID of its cluster.
    pub import_slices: Vec<(Slice, String)>,
    /// The Services that the server sees.
    pub selected: BTreeSet<Key>,
    /// The slices and pods that it sees, if it has a selector for them.
    pub labelled: Option<BTreeSet<(Kind, Key)>>,
}

impl Inventory {
    pub async fn load(cluster: &ClusterCopy) -> Self {
        let (labels, namespace_labels) = (None, None);
        let everything =
            ClusterSettings { labels, namespace_labels, slices: true, ..cluster.settings.clone() };
        let mut unfiltered = None;
        if everything != cluster.settings {
            // The server's role may lack permission for the objects that its settings leave out.
            unfiltered = portolan_cluster::load(&everything)
                .await
                .ok()
                .map(|objects| with_pod_names(&everything, objects));
        }
        let mut inventory = Self::default();
        unfiltered
            .as_ref()
            .unwrap_or(&cluster.objects)
            .objects()
            .for_each(|one| inventory.add(one));
        let seen =
            inventory.services.keys().filter(|key| cluster.objects.is_headless(key).is_some());
        let labelled = cluster.settings.labels.as_ref().map(|_| {
            let keys = cluster.objects.objects().filter_map(|object| match object {
                Object::Slice(slice) => Some((Kind::Slice, slice.key)),
                Object::Pod(pod) => Some((Kind::Pod, pod.key)),
                _ => None,
            });
            keys.collect()
        });
        Self { selected: seen.cloned().collect(), labelled, ..inventory }
    }

    fn add(&mut self, object: Object) {
        match object {
            Object::Namespace(namespace) => _ = self.namespaces.insert(namespace.name),
            Object::Service(service) => _ = self.services.insert(service.key.clone(), service),
            Object::Slice(slice) => {
                let service = Key { name: slice.service.clone(), ..slice.key.clone() };
                self.slices.entry(service).or_default().push(slice);
            }
            Object::Pod(pod) => self.pods.push(pod),
            Object::Import(import) => _ = self.imports.insert(import.key.clone(), import),
            Object::ImportSlice(slice, cluster) => self.import_slices.push((slice, cluster)),
            Object::Claimant(_) | Object::Policy(_) => {}
        }
    }
}

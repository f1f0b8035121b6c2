//! What the observers know of the configuration in service: its clusters and search domains.

use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use portolan_cluster::{Cluster, ClusterSettings, Progress};
use portolan_engine::Blocks;
use portolan_upstream::search_list;
use portolan_usage::{SearchPaths, Surroundings};
use portolan_wire::NameBuf;

static CURRENT: LazyLock<ArcSwap<Followed>> = LazyLock::new(ArcSwap::default);

#[derive(Default)]
pub struct Followed {
    zones: Vec<NameBuf>,
    node_domains: Vec<NameBuf>,
    pub clusters: Vec<(ClusterSettings, Arc<Cluster>)>,
    /// Whether any block has `isolate`.
    pub hides_namespaces: bool,
}

/// `zone` is the cluster's, for a server that only caches its names.
pub fn follow(blocks: &Blocks, clusters: &[(ClusterSettings, Arc<Cluster>)], zone: &NameBuf) {
    let directives = || blocks.iter().filter_map(|block| block.config.kubernetes.as_ref());
    let mut zones = Vec::from_iter(directives().flat_map(|directive| directive.zones.0.clone()));
    zones.retain(|zone| !zone.as_name().is_root() && !zone.as_name().is_reverse());
    zones.extend(zones.is_empty().then(|| zone.clone()));
    CURRENT.store(Arc::new(Followed {
        zones,
        node_domains: search_list::of_node(),
        clusters: clusters.to_vec(),
        hides_namespaces: directives().any(|directive| directive.isolate.is_some()),
    }));
}

pub fn current() -> Arc<Followed> {
    CURRENT.load_full()
}

impl Followed {
    pub fn search_paths(&self) -> SearchPaths {
        SearchPaths {
            zones: self.zones.clone(),
            node_domains: self.node_domains.clone(),
            states: self.clusters.iter().map(|(_, cluster)| cluster.reader().load()).collect(),
        }
    }

    pub fn knows_pods(&self) -> bool {
        self.clusters.iter().any(|(settings, _)| settings.clients)
    }

    pub fn surroundings(&self) -> Surroundings {
        let mut around = Surroundings { paths: self.search_paths(), ..Surroundings::default() };
        for (_, cluster) in self.clusters.iter().filter(|(settings, _)| settings.clients) {
            match cluster.progress() {
                Progress::Synced => around.pod_states.push(cluster.reader().load()),
                Progress::Waiting | Progress::Restored => around.is_loading = true,
            }
        }
        around
    }
}

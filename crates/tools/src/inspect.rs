//! For commands that read the cluster once, and work out what a server would answer.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use portolan_cluster::Overrides;
use portolan_cluster::{Connection, Origin};
use portolan_corefile::config::{Config, K8sGateway, Kubernetes};
use portolan_corefile::{BlockNeeds, ClusterNeeds};
use portolan_engine::{Blocks, Explainer, cluster_zones};
use portolan_lists::{ListSettings, Lists};
use portolan_records::{Claim, Key, Object, Pod, State, Verdict, Zones};
use portolan_wire::DNS_PORT;
use portolan_wire::{Answer, Class, Name, NameBuf, Question, Type};
use tokio::runtime::{Builder, Handle};
use tracing::warn;

use super::cluster_copy::ClusterCopy;
use super::config_flags::{ConfigFlags, bound_to};
use super::mounted::Mounted;
use super::serving;

/// No real pod can have this name.
const ASSUMED_POD: &str = "(any)";

/// Runs a command's work, with warnings on standard error.
pub fn run<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// A server's configuration, and the clusters of its `kubernetes` directives.
pub struct Inspection {
    pub config: Config,
    /// `None` if flags take the Corefile's place.
    pub corefile: Option<Mounted>,
    /// The needs of the server's whole configuration, which has more directives than `config` keeps.
    needs: Vec<BlockNeeds>,
    overrides: Overrides,
    clusters: Vec<ClusterCopy>,
    /// Holds the lists of `dns_policy`, once they have been loaded.
    previous: Blocks,
}

/// A `kubernetes` directive, with what it sees and how it answers.
pub struct Served<'a> {
    pub directive: &'a Kubernetes,
    pub cluster: &'a ClusterCopy,
    pub zones: Zones,
    pub state: Arc<State>,
}

impl Served<'_> {
    /// What the record logic alone says.
    pub fn ask(&self, name: Name<'_>, qtype: Type) -> (Verdict, Answer) {
        let (question, mut answer) =
            (Question { name, qtype, class: Class::IN }, Answer::default());
        (self.zones.answer(&self.state, question, &mut answer), answer)
    }
}

impl Inspection {
    /// With only a kubeconfig, it takes the Corefile that serves that cluster.
    pub async fn load(settings: &ConfigFlags) -> Result<Self> {
        let overrides = Overrides { origin: settings.origin(), ..Overrides::default() };
        if let Some(path) = &settings.conf {
            return Self::of_corefile(Mounted::read(path)?, overrides).await;
        }
        let mut failure = None;
        if let Some(connection) = settings.only_connection() {
            match Self::of_serving(connection).await {
                Ok(inspection) => return Ok(inspection),
                Err(error) => failure = Some(error),
            }
        }
        let config = settings.config(&[(Ipv4Addr::LOCALHOST, DNS_PORT).into()]);
        let inspection = Self::read(config.needs(), config, overrides).await?;
        if let Some(error) = failure {
            warn!(
                "default settings are assumed, so give the server's Corefile with -conf. It could \
                 not be taken from the cluster: {error:#}"
            );
        }
        Ok(inspection)
    }

    async fn of_corefile(corefile: Mounted, overrides: Overrides) -> Result<Self> {
        let loaded = corefile.load(DNS_PORT).map_err(|why| anyhow!(corefile.as_in_pod(why)))?;
        loaded.notices.iter().for_each(|notice| warn!("{}", corefile.as_in_pod(notice)));
        Ok(Self {
            corefile: Some(corefile),
            ..Self::read(loaded.config.needs(), loaded.config, overrides).await?
        })
    }

    async fn of_serving(connection: Connection) -> Result<Self> {
        let corefile = serving::corefile(&connection).await?;
        let title = corefile.title.clone();
        // Any kubeconfig that the Corefile names exists only in its pod.
        let overrides = Overrides { origin: Some(Origin::Api(connection)), ..Overrides::default() };
        let mut inspection = Self::of_corefile(corefile, overrides).await.context(title.clone())?;
        inspection.config.blocks.iter_mut().for_each(|block| block.detect_loops = false);
        // The Corefile may need a file that only the pod has, such as a certificate.
        inspection.explainer().context(title.clone())?;
        eprintln!("[INFO] {title} is used");
        Ok(inspection)
    }

    /// Reads the clusters again, but not the Corefile, which may have come through a pipe.
    pub async fn again(&self) -> Result<Self> {
        Self::read(self.needs.clone(), self.config.clone(), self.overrides.clone()).await
    }

    async fn read(
        needs: Vec<BlockNeeds>,
        mut config: Config,
        overrides: Overrides,
    ) -> Result<Self> {
        let mut clusters = Vec::<ClusterCopy>::new();
        for (block, needs) in config.blocks.iter_mut().zip(&needs) {
            // Turn off logs and metrics, and whatever would make the output vary between runs.
            (block.log, block.errors, block.prometheus) = (Vec::new(), None, None);
            (block.loadbalance, block.bufsize, block.ratelimit) = (None, None, None);
            // A zone file may exist only in the pod. A missing one that is awaited gets a warning.
            block.file.iter_mut().for_each(|file| file.reload = Some(Duration::from_secs(3600)));
            let mut own = None;
            for cluster in needs.clusters() {
                let settings = cluster_settings(&overrides, cluster);
                let known = clusters.iter().position(|known| known.settings == settings);
                if known.is_none() {
                    clusters.push(ClusterCopy::load(settings).await?);
                }
                own.get_or_insert(clusters[known.unwrap_or(clusters.len() - 1)].dns_pod);
            }
            if let Some(own) = own {
                block.binds = bound_to(own);
            }
        }
        Ok(Self { config, corefile: None, needs, overrides, clusters, previous: Blocks::default() })
    }

    /// Makes the loopback address, which commands ask from, that of a pod in `namespace`.
    pub fn assume_pod_in(&mut self, namespace: &str) {
        let key = Key { namespace: namespace.to_owned(), name: ASSUMED_POD.to_owned() };
        let pod = Object::Pod(Pod::new(key, vec![Ipv4Addr::LOCALHOST.into()]));
        for cluster in self.clusters.iter_mut().filter(|cluster| cluster.settings.clients) {
            let objects = cluster.objects.objects().chain([pod.clone()]);
            cluster.reader = cluster.settings.store().filled(objects).reader();
        }
    }

    /// Shows every namespace to every client. Returns whether any directive had `isolate`.
    pub fn lift_isolation(&mut self) -> bool {
        let directives =
            self.config.blocks.iter_mut().filter_map(|block| block.kubernetes.as_mut());
        let gateways = self.needs.iter_mut().filter_map(|needs| needs.gateway.as_mut());
        gateways.for_each(|gateway| gateway.isolate = None);
        directives.filter_map(|directive| directive.isolate.take()).count() > 0
    }

    /// The port that pods ask, or else the first.
    fn port(&self) -> u16 {
        let keys = self.config.blocks.iter().flat_map(|block| &block.keys);
        keys.map(|key| key.port).min_by_key(|&port| port != DNS_PORT).unwrap_or(DNS_PORT)
    }

    pub fn served(&self, block: usize) -> Option<Served<'_>> {
        let (block, needs) = self.config.blocks.get(block).zip(self.needs.get(block))?;
        let directive = block.kubernetes.as_ref()?;
        let zones = cluster_zones(directive, &block.binds);
        let cluster = self.cluster(needs.kubernetes.as_ref()?)?;
        Some(Served { directive, cluster, zones, state: cluster.reader.load() })
    }

    pub fn all_served(&self) -> impl Iterator<Item = Served<'_>> {
        (0..self.config.blocks.len()).filter_map(|block| self.served(block))
    }

    /// The `k8s_gateway` of a block, with every claim to a name.
    pub fn gateway(&self, block: usize) -> Option<(&K8sGateway, Vec<Claim<'_>>)> {
        let directive = self.config.blocks.get(block)?.k8s_gateway.as_ref()?;
        let cluster = self.cluster(&self.needs[block].gateway.as_ref()?.cluster)?;
        Some((directive, cluster.objects.claims(&directive.rules)))
    }

    /// The zones of every `kubernetes` directive.
    pub fn zones(&self) -> BTreeSet<NameBuf> {
        let directives = self.config.blocks.iter().filter_map(|block| block.kubernetes.as_ref());
        directives.flat_map(|directive| directive.zones.0.clone()).collect()
    }

    /// The first directive that has this zone.
    pub fn serving(&self, zone: &NameBuf) -> Option<Served<'_>> {
        self.all_served().find(|served| served.directive.zones.0.contains(zone))
    }

    /// The server's own pipeline, over the clusters as they were read.
    pub fn explainer(&self) -> Result<Explainer> {
        Ok(Explainer::new(self.blocks_after(&self.previous)?, self.port()))
    }

    /// Gives each list of `dns_policy` one attempt. In a server's pod, its saved copies count too.
    pub async fn load_lists(&mut self) -> Result<()> {
        if self.config.dns_policy().is_none_or(|directive| directive.lists.is_empty()) {
            return Ok(());
        }
        let state_dir = std::env::var_os("PORTOLAN_STATE_DIR").filter(|dir| !dir.is_empty());
        let settings = ListSettings { state_dir: state_dir.map(Into::into), ..Default::default() };
        self.previous = self.blocks_after(&Blocks::with_lists(Lists::new(settings).into()))?;
        for list in self.previous.lists() {
            while list.is_awaited() && list.list.status().failure.is_none() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        Ok(())
    }

    fn blocks_after(&self, previous: &Blocks) -> Result<Blocks> {
        Blocks::with_needs(&self.config, &self.needs, previous, &Handle::current(), |needs| {
            let cluster = self.cluster(needs).context("its cluster was not read")?;
            Ok(Arc::new(cluster.reader.clone()))
        })
    }

    fn cluster(&self, needs: &ClusterNeeds) -> Option<&ClusterCopy> {
        let settings = cluster_settings(&self.overrides, needs);
        self.clusters.iter().find(|cluster| cluster.settings == settings)
    }
}

/// A Corefile that names no API server means "this cluster", which outside a pod is the user's.
fn cluster_settings(
    overrides: &Overrides,
    needs: &ClusterNeeds,
) -> portolan_cluster::ClusterSettings {
    let mut settings = overrides.settings(needs);
    if settings.origin == Origin::Api(Connection::InCluster) {
        settings.origin = Origin::Api(Connection::Default);
    }
    settings
}

/// For clap: a name and all below it. It takes `.example.com` and `*.example.com` too, as `uses` does.
pub fn suffix(text: &str) -> Result<NameBuf, String> {
    let bare = text.strip_prefix("*.").or(text.strip_prefix('.')).filter(|rest| !rest.is_empty());
    bare.unwrap_or(text).parse::<NameBuf>().map_err(|error| error.to_string())
}

/// For clap: the name of a namespace or a pod.
pub fn object_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.');
    let valid = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= 253
        && text.bytes().all(is_allowed);
    valid.then(|| text.to_ascii_lowercase()).ok_or("use only letters, digits, dashes and dots")
}

//! Tells the secondaries that `transfer` lists about each new serial.

use std::collections::HashMap;
use std::sync::Arc;

use portolan_corefile::config;
use portolan_wire::{Name, NameBuf};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::BlockZones;
use crate::WatchedFile;
use crate::transfer::Notifier;

/// A zone that is made from the cluster's state. It hides a file's zone of the same name.
pub trait GeneratedZone: Send + Sync + 'static {
    fn origin(&self) -> Name<'_>;

    /// `None` while the zone cannot be transferred.
    fn transferable_serial(&self) -> Option<u32>;
}

impl BlockZones {
    /// Adds the tasks that notify each listed secondary, of the block's zones and of `generated`.
    pub fn notify_secondaries(
        self: &Arc<Self>,
        generated: &[Arc<impl GeneratedZone>],
        tasks: &mut JoinSet<()>,
        runtime: &Handle,
    ) {
        let mut secondaries = Vec::new();
        for secondary in self.transfers.iter().flat_map(|rule| self.notifiers(rule)) {
            if !secondaries.contains(&secondary) {
                secondaries.push(secondary);
            }
        }
        for secondary in secondaries {
            let (zones, generated) = (self.clone(), generated.to_vec());
            let offer = Arc::new(Offer { zones, generated, secondary: secondary.clone() });
            let same = offer.clone();
            tasks.spawn_on(secondary.clone().notify(move || offer.serials()), runtime);
            tasks.spawn_on(secondary.compare_serials(move || same.files()), runtime);
        }
    }

    fn notifiers<'a>(
        &self,
        rule: &'a config::Transfer,
    ) -> impl Iterator<Item = Notifier> + use<'a> {
        let key = self.key(&rule.key);
        rule.to.iter().map(move |&to| Notifier { to, source: rule.source, key: key.clone() })
    }
}

/// What one secondary may copy.
struct Offer<G> {
    zones: Arc<BlockZones>,
    generated: Vec<Arc<G>>,
    secondary: Notifier,
}

impl<G: GeneratedZone> Offer<G> {
    fn includes(&self, zone: Name<'_>) -> bool {
        let lists = |rule| self.zones.notifiers(rule).any(|one| one == self.secondary);
        self.zones.transfer_rule(zone).is_some_and(lists)
    }

    /// The serial of each zone that could be transferred now.
    fn serials(&self) -> HashMap<NameBuf, u32> {
        let loaded = self.zones.all().into_iter().rev().filter_map(|(zone, _)| zone.load());
        let loaded = loaded.map(|zone| (zone.origin().to_buf(), zone.soa().serial));
        let generated = (self.generated.iter().rev())
            .filter_map(|zone| Some((zone.origin().to_buf(), zone.transferable_serial()?)));
        loaded.chain(generated).filter(|(zone, _)| self.includes(zone.as_name())).collect()
    }

    fn files(&self) -> Vec<Arc<WatchedFile>> {
        let mut files = self.zones.files();
        files.retain(|file| {
            let origin = file.live().origin();
            self.generated.iter().all(|zone| zone.origin() != origin) && self.includes(origin)
        });
        files
    }
}

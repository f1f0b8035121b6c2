//! Tells a command about the zones of `file`, `auto` and `secondary`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use portolan_wire::Name;
use portolan_zone::LiveZone;

use super::Explainer;

/// One zone of a block, which may not have loaded.
pub struct ServedZone {
    /// The place of its block among the configuration's blocks.
    pub block: usize,
    pub live: Arc<LiveZone>,
    /// Its file. A zone of `secondary` has none.
    pub path: Option<PathBuf>,
}

impl Explainer {
    /// Every zone, by block and then in the order of the directives.
    pub fn zones(&self) -> Vec<ServedZone> {
        let mut routes = Vec::from_iter(self.pipeline.routes().map(|(route, ())| route));
        routes.sort_by_key(|route| route.place);
        routes.dedup_by_key(|route| route.place);
        let zones = routes.into_iter().flat_map(|route| {
            let all = route.block.zones.all().into_iter();
            all.map(|(live, path)| ServedZone { block: route.place, live, path })
        });
        zones.collect()
    }

    /// Transfers the zones of `secondary` that hold `name`, unless that has been done.
    pub async fn transfer(&self, name: Name<'_>) -> Result<()> {
        for (zone, key) in
            self.pipeline.routes().flat_map(|(route, ())| &route.block.zones.secondaries)
        {
            let origin = zone.live().origin();
            if name.is_within(origin) && zone.live().load().is_none() {
                zone.refresh(key.as_deref())
                    .await
                    .with_context(|| format!("cannot transfer {origin}"))?;
            }
        }
        Ok(())
    }
}

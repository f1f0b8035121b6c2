//! The faults. Each returns what happened, in a few words, or else the promise that was broken.

use anyhow::Result;
use clap::ValueEnum;

use super::observers::{Observers, Seen};
use super::stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    ApiKilled,
    ApiFrozen,
    WatchHung,
    Flood,
    Neighbour,
    Overflow,
    Connections,
    Reloads,
    Killed,
}

impl Scenario {
    pub fn title(self) -> &'static str {
        match self {
            Self::ApiKilled => "API server killed",
            Self::ApiFrozen => "API server frozen",
            Self::WatchHung => "Its connections hung",
            Self::Flood => "Upstream silent, under a flood",
            Self::Neighbour => "One pod floods with stalled names",
            Self::Overflow => "Pods flood the socket",
            Self::Connections => "5,000 idle connections",
            Self::Reloads => "100 reloads",
            Self::Killed => "Killed, with the API server away",
        }
    }

    pub fn play(self, stage: &mut Stage, observers: &Observers, seen: &mut Seen) -> Result<String> {
        match self {
            Self::ApiKilled => observers.watch(seen, || stage.kill_api_server()),
            Self::ApiFrozen => observers.watch(seen, || stage.freeze_api_server()),
            Self::WatchHung => observers.watch(seen, || stage.hang_watches()),
            Self::Flood => observers.watch(seen, || stage.flood()),
            Self::Neighbour => {
                let (server, form) = (stage.subject.server.address, stage.subject.form);
                observers.watch(seen, || super::neighbour::play(server, form))
            }
            Self::Overflow => super::overflow::play(stage, observers, seen),
            Self::Connections => observers.watch(seen, || stage.hold_connections(&observers.mix)),
            Self::Reloads => observers.watch(seen, || stage.reload()),
            Self::Killed => stage.kill_server(observers, seen),
        }
    }
}

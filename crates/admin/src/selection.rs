//! How a command tells a server which clients or names it means.

use std::collections::BTreeSet;
use std::net::IpAddr;

use portolan_wire::{Name, NameBuf};
use serde::{Deserialize, Serialize};

/// The clients with these addresses, or with `None` all of them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Clients(pub Option<BTreeSet<IpAddr>>);

impl Clients {
    pub fn includes(&self, client: IpAddr) -> bool {
        self.0.as_ref().is_none_or(|addresses| addresses.contains(&client))
    }
}

/// One name, or a whole zone.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Names {
    Name(#[serde(with = "name_text")] NameBuf),
    Zone(#[serde(with = "name_text")] NameBuf),
}

impl Names {
    pub fn includes(&self, name: Name<'_>) -> bool {
        match self {
            Self::Name(only) => name == only.as_name(),
            Self::Zone(zone) => name.is_within(zone.as_name()),
        }
    }
}

/// Has serde read and write a name as zone-file text.
pub mod name_text {
    use portolan_wire::NameBuf;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(name: &NameBuf, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(name)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<NameBuf, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

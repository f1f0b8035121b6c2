//! The fields of a container that say whether it has a `postStart` hook.

use prost::Message;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::fields::fields;

#[derive(Clone, PartialEq, Message)]
pub struct Container {
    #[prost(message, optional, tag = "12")]
    pub(super) lifecycle: Option<Hooks>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Hooks {
    #[prost(message, optional, tag = "1")]
    pub post_start: Option<Present>,
}

/// A field whose content does not matter.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Present {}

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(input).map(|_| Self {})
    }
}

fields!(Container, "a container", { "lifecycle" => lifecycle });
fields!(Hooks, "a container's lifecycle", { "postStart" => post_start });

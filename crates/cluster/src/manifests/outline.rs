//! Reads a document in two passes: first the kinds, then each object as its kind.
//!
//! `kind` may come after the fields that it gives meaning to, and those of other kinds can have any
//! shape. Buffering them instead would lose the line of a mistake, and take many times the memory.

use std::fmt;

use portolan_records::{Change, Kind};
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::mirror::Endpoints;
use crate::objects::{self, EndpointSlice, KubernetesObject, Metadata, Namespace, Pod, Service};

const KINDS: [(&str, &str, Kind); 4] = [
    ("", "Namespace", Kind::Namespace),
    ("", "Service", Kind::Service),
    ("discovery.k8s.io", "EndpointSlice", Kind::Slice),
    ("", "Pod", Kind::Pod),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Kubernetes object")]
pub(super) struct Outline {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<IgnoredAny>,
    #[serde(deserialize_with = "objects::list")]
    items: Vec<Outline>,
}

pub(super) struct Found {
    pub kind: Kind,
    pub metadata: Metadata,
    pub change: Change,
    /// Values that were left out.
    pub odd: Vec<String>,
}

/// The second pass over what `outline` describes. It passes on `None` for an object of another kind.
pub(super) struct Reading<'a, F> {
    pub outline: &'a Outline,
    /// The list around it: the items of a `ServiceList` need not say what they are.
    pub list: Option<&'a Outline>,
    pub each: &'a mut F,
}

pub(super) fn kind_name(kind: Kind) -> &'static str {
    KINDS.iter().find(|(_, _, known)| *known == kind).map_or("", |(_, name, _)| name)
}

impl<'de, F: FnMut(Option<Found>)> DeserializeSeed<'de> for Reading<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let inherited = self.list.and_then(|list| list.kind.as_deref()?.strip_suffix("List"));
        let name = self.outline.kind.as_deref().or(inherited).unwrap_or_default();
        if name.ends_with("List") && !self.outline.items.is_empty() {
            return input.deserialize_map(self);
        }
        if name.is_empty() && (self.outline.metadata.is_some() || !self.outline.items.is_empty()) {
            return Err(D::Error::custom("this object has no `kind`"));
        }
        // Knative's Service, for one, is another kind.
        let group = self
            .outline
            .api_version
            .as_deref()
            .map(|version| version.rsplit_once('/').map_or("", |(group, _)| group));
        let is_ours =
            |known_group| group.is_none_or(|group| group.is_empty() || group == known_group);
        if name == "Endpoints" && is_ours("") {
            let slices = Endpoints::deserialize(input)?.into_slices();
            slices.for_each(|slice| (self.each)(Some(found(slice))));
            return Ok(());
        }
        let found = match KINDS
            .into_iter()
            .find(|(group, known, _)| name.eq_ignore_ascii_case(known) && is_ours(*group))
        {
            Some((_, known, _)) if known != name => {
                return Err(D::Error::custom(format!("write `kind: {known}`, not `{name}`")));
            }
            Some((_, _, Kind::Namespace)) => Some(found(Namespace::deserialize(input)?)),
            Some((_, _, Kind::Service)) => Some(found(Service::deserialize(input)?)),
            Some((_, _, Kind::Slice)) => Some(found(EndpointSlice::deserialize(input)?)),
            Some((_, _, Kind::Pod)) => Some(found(Pod::deserialize(input)?)),
            None => IgnoredAny::deserialize(input).map(|_| None)?,
        };
        // Helm's test pods have `generateName`, and no address anyway.
        if let Some(found) = found.as_ref().filter(|found| found.kind != Kind::Pod)
            && found.metadata.name.as_ref().is_none_or(String::is_empty)
        {
            return Err(D::Error::custom(format!(
                "this {} has no `metadata.name`",
                kind_name(found.kind)
            )));
        }
        if !name.ends_with("List") {
            (self.each)(found);
        }
        Ok(())
    }
}

fn found<T: KubernetesObject>(object: T) -> Found {
    let (metadata, mut odd) = (object.metadata().clone(), Vec::new());
    Found { kind: T::KIND, metadata, change: object.into_change(&mut odd), odd }
}

/// Visits a list object.
impl<'de, F: FnMut(Option<Found>)> Visitor<'de> for Reading<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "items" => {
                    let (outlines, list) = (&self.outline.items, Some(self.outline));
                    map.next_value_seed(Items { outlines, list, each: self.each })?;
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// The second pass over a sequence of objects.
pub(super) struct Items<'a, F> {
    pub outlines: &'a [Outline],
    pub list: Option<&'a Outline>,
    pub each: &'a mut F,
}

impl<'de, F: FnMut(Option<Found>)> DeserializeSeed<'de> for Items<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de, F: FnMut(Option<Found>)> Visitor<'de> for Items<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list's items")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for outline in self.outlines {
            items.next_element_seed(Reading { outline, list: self.list, each: self.each })?;
        }
        items.next_element::<IgnoredAny>().map(drop)
    }
}

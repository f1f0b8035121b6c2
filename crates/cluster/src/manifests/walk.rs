//! The second pass over a document, which hands each object to a reader along with its kind.

use std::fmt;

use portolan_records::Kind;
use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::document::Document;
use super::mistake::Mistake;
use super::outline::{Outline, Shape};
use crate::resource::group_of;

/// The kinds that are read, each with its API group.
const KINDS: [(&str, &str, Sort); 5] = [
    ("", "Namespace", Sort::Own(Kind::Namespace)),
    ("", "Service", Sort::Own(Kind::Service)),
    ("discovery.k8s.io", "EndpointSlice", Sort::Own(Kind::Slice)),
    ("", "Pod", Sort::Own(Kind::Pod)),
    ("", "Endpoints", Sort::Endpoints),
];

/// The kinds that are read only for `k8s_gateway`, `multicluster` and `dns_policy`.
const OPTIONAL: [Kind; 10] = [
    Kind::Ingress,
    Kind::Gateway,
    Kind::ListenerSet,
    Kind::HttpRoute,
    Kind::GrpcRoute,
    Kind::TlsRoute,
    Kind::DnsEndpoint,
    Kind::Node,
    Kind::Import,
    Kind::Policy,
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Own(Kind),
    Endpoints,
    Other,
}

pub(super) trait KindReader {
    /// It must consume `input`, even for an object that it does not want.
    fn read<'de, D: Deserializer<'de>>(&mut self, sort: Sort, input: D) -> Result<(), D::Error>;
}

pub(super) fn walk(document: &Document<'_>, reader: &mut impl KindReader) -> Result<(), Mistake> {
    if document.span.is_sequence {
        let shapes = &document.parse::<Shape>()?;
        return document.visit(Items { shapes, list: None, reader });
    }
    match &document.parse::<Option<Outline>>()? {
        Some(outline) => document.visit(Object { outline, list: None, reader }),
        None => Ok(()),
    }
}

/// Optional kinds match in any spelling, since a mistake must not fail a server that does not need
/// them.
fn optional(name: &str, api_version: &Shape) -> Sort {
    // Another group may have a kind of the same name, such as Istio's Gateway.
    let group = api_version.text().and_then(|version| Some(version.rsplit_once('/')?.0));
    let is_it = |kind: &Kind| {
        let is_in = |group| group_of(*kind).is_some_and(|own| own.0 == group);
        name.eq_ignore_ascii_case(kind.name()) && group.is_none_or(is_in)
    };
    OPTIONAL.into_iter().find(is_it).map_or(Sort::Other, Sort::Own)
}

/// A kind that we read, however it is capitalised, and its right spelling.
fn known(name: &str, api_version: &Shape) -> Option<(&'static str, Sort)> {
    // Another group may have a kind of the same name, such as Knative's Service.
    let group = api_version.text().and_then(|version| Some(version.rsplit_once('/')?.0));
    let (_, spelling, sort) = KINDS.into_iter().find(|(its_group, spelling, _)| {
        name.eq_ignore_ascii_case(spelling) && group.is_none_or(|group| group == *its_group)
    })?;
    Some((spelling, sort))
}

struct Object<'a, R> {
    outline: &'a Outline,
    /// The enclosing list, since the items of a `ServiceList` need not state their kind.
    list: Option<&'a Outline>,
    reader: &'a mut R,
}

impl<'de, R: KindReader> DeserializeSeed<'de> for Object<'_, R> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let outline = self.outline;
        let inherited = self.list.and_then(|list| list.kind.text()?.strip_suffix("List"));
        let name = outline.kind.text().or(inherited).unwrap_or_default();
        // A custom resource may have any name, such as `AllowList`, and any `items`.
        if let Some(of) = name.strip_suffix("List")
            && (of.is_empty()
                || known(of, &outline.api_version).is_some()
                || outline.holds_objects())
        {
            return input.deserialize_map(self);
        }
        if name.is_empty() && (outline.metadata.is_some() || outline.holds_objects()) {
            return Err(D::Error::custom("this object has no `kind`"));
        }
        let bare = name.trim_matches(|c: char| !c.is_alphanumeric());
        if let Some(of) = bare.to_ascii_lowercase().strip_suffix("list")
            && let Some(of) = if of.is_empty() {
                Some("")
            } else {
                known(of, &outline.api_version).map(|it| it.0)
            }
            && outline.holds_objects()
        {
            return Err(D::Error::custom(format!("write `kind: {of}List`, not `{name}`")));
        }
        match known(bare, &outline.api_version) {
            Some((spelling, _)) if spelling != name => {
                Err(D::Error::custom(format!("write `kind: {spelling}`, not `{name}`")))
            }
            known => {
                let sort = known.map_or_else(|| optional(bare, &outline.api_version), |it| it.1);
                self.reader.read(sort, input)
            }
        }
    }
}

/// Visits a list object.
impl<'de, R: KindReader> Visitor<'de> for Object<'_, R> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" && !matches!(self.outline.items, Shape::Null) {
                let (shapes, list) = (&self.outline.items, Some(self.outline));
                map.next_value_seed(Items { shapes, list, reader: self.reader })?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// A sequence of objects.
struct Items<'a, R> {
    shapes: &'a Shape,
    list: Option<&'a Outline>,
    reader: &'a mut R,
}

impl<'de, R: KindReader> DeserializeSeed<'de> for Items<'_, R> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de, R: KindReader> Visitor<'de> for Items<'_, R> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list's items")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { shapes, list, reader } = self;
        for shape in shapes.elements() {
            match shape {
                Shape::Map(outline) => items.next_element_seed(Object { outline, list, reader })?,
                // Not an object. Unless it is null, the parser refuses it with its line.
                _ => items.next_element::<Option<Outline>>()?.map(drop),
            };
        }
        items.next_element::<IgnoredAny>().map(drop)
    }
}

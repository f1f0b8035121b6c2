//! The first of two passes over a document, which finds the kind of each object.
//!
//! `kind` may come after the fields that it gives meaning to, and those of other kinds can have any
//! shape. Buffering them instead would lose the line of a mistake, and take many times the memory.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Kubernetes object")]
pub(super) struct Outline {
    pub api_version: Shape,
    pub kind: Shape,
    pub metadata: Option<IgnoredAny>,
    pub items: Shape,
}

/// Takes any value: only the kind around it tells whether it is a mistake.
#[derive(Default)]
pub(super) enum Shape {
    #[default]
    Null,
    Scalar(String),
    Sequence(Vec<Shape>),
    Map(Box<Outline>),
}

impl Outline {
    /// Whether `items` is a list of Kubernetes objects, and not a field that only has that name.
    pub fn holds_objects(&self) -> bool {
        let items = self.items.elements();
        items.iter().all(|item| matches!(item, Shape::Map(_) | Shape::Null))
            && items.iter().any(|item| matches!(item, Shape::Map(map) if map.metadata.is_some()))
    }
}

impl Shape {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar(text) => Some(text),
            _ => None,
        }
    }

    pub fn elements(&self) -> &[Self] {
        match self {
            Self::Sequence(elements) => elements,
            _ => &[],
        }
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyShape)
    }
}

struct AnyShape;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Shape, E> {
            Ok(Shape::Scalar(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyShape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars! {
        visit_str: &str, visit_bool: bool, visit_f64: f64,
        visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128
    }

    fn visit_unit<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<Shape, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(elements)).map(Shape::Sequence)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Shape, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(map)).map(Shape::Map)
    }
}

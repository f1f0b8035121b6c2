//! The first of two passes over a document, which finds the kind of each object.
//!
//! `kind` may come after the fields that it gives meaning to, and those of other kinds can have any
//! shape. Buffering them instead would lose the line of a mistake, and take many times the memory.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase", expecting = "a Kubernetes object")]
pub(super) struct Outline {
    pub api_version: Shape,
    pub kind: Shape,
    pub metadata: Option<IgnoredAny>,
    pub items: Shape,
}

/// The shape of any value. Only the object's kind tells whether a shape is a mistake.
#[derive(Default, PartialEq)]
pub(super) enum Shape {
    #[default]
    Null,
    Scalar(String),
    /// Runs of equal elements, each with its length, so that a list of one kind takes no room.
    Sequence(Vec<(Shape, usize)>),
    Map(Box<Outline>),
}

impl Outline {
    /// Whether `items` is a list of Kubernetes objects, and not a field that only has that name.
    pub fn holds_objects(&self) -> bool {
        self.items.elements().all(Shape::may_be_object)
            && self
                .items
                .elements()
                .any(|item| matches!(item, Shape::Map(map) if map.metadata.is_some()))
    }
}

impl Shape {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// The elements of a sequence, up to the first that cannot be an object.
    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        let runs = match self {
            Self::Sequence(runs) => &runs[..],
            _ => &[],
        };
        runs.iter().flat_map(|(shape, len)| std::iter::repeat_n(shape, *len))
    }

    fn may_be_object(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Null)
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

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Shape, A::Error> {
        let mut runs = Vec::<(Shape, usize)>::new();
        while let Some(shape) = elements.next_element()? {
            match runs.last_mut() {
                Some((last, _)) if !last.may_be_object() => {}
                Some((last, len)) if *last == shape => *len += 1,
                _ => runs.push((shape, 1)),
            }
        }
        Ok(Shape::Sequence(runs))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Shape, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(map)).map(Shape::Map)
    }
}

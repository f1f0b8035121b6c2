//! Finds one Pod, and reads only that in full: objects beside it in a list may have any shape.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::document::{self, Syntax};
use super::files::Files;
use crate::Error;
use crate::objects::list;

/// The last Pod of that name, as `kubectl apply` would leave it.
pub(crate) fn find_pod<T: DeserializeOwned>(
    paths: Vec<PathBuf>,
    namespace: &str,
    name: &str,
) -> Result<Option<T>, Error> {
    let (files, mut found) = (Files::new(paths), None);
    for stamp in files.find()? {
        let text = files.read(&stamp)?;
        for document in document::split(&text, Syntax::of(&stamp.path)) {
            // What has no such heading is no Pod.
            let heading = document.visit(PhantomData::<Heading>).ok();
            if let Some(route) = heading.and_then(|heading| heading.route(false, namespace, name)) {
                let pod = document.visit(Item(&route, PhantomData));
                found = pod.map_err(|mistake| mistake.within(&stamp.path))?;
            }
        }
    }
    Ok(found)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Heading {
    kind: Option<String>,
    metadata: Option<Names>,
    #[serde(deserialize_with = "list")]
    items: Vec<Heading>,
}

#[derive(Deserialize)]
struct Names {
    name: Option<String>,
    namespace: Option<String>,
}

impl Heading {
    /// The Pod's place in each list around it, from the outermost.
    fn route(&self, in_pod_list: bool, namespace: &str, name: &str) -> Option<Vec<usize>> {
        if let Some(names) = &self.metadata
            && (in_pod_list || self.kind.as_deref() == Some("Pod"))
            && names.name.as_deref() == Some(name)
            && names.namespace.as_deref().unwrap_or("default") == namespace
        {
            return Some(Vec::new());
        }
        let holds_pods = self.kind.as_deref() == Some("PodList");
        self.items.iter().enumerate().rev().find_map(|(place, item)| {
            Some([vec![place], item.route(holds_pods, namespace, name)?].concat())
        })
    }
}

/// The object at the end of a route.
struct Item<'a, T>(&'a [usize], PhantomData<T>);

/// The same, starting from a list's `items`.
struct Items<'a, T>(Item<'a, T>);

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Item<'_, T> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<T>, D::Error> {
        if self.0.is_empty() {
            T::deserialize(input).map(Some)
        } else {
            input.deserialize_map(self)
        }
    }
}

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Items<'_, T> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<T>, D::Error> {
        input.deserialize_seq(self.0)
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for Item<'_, T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Option<T>, A::Error> {
        let mut found = None;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "items" => found = map.next_value_seed(Items(Item(self.0, PhantomData)))?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Option<T>, A::Error> {
        let Some((&place, rest)) = self.0.split_first() else { return Ok(None) };
        for _ in 0..place {
            items.next_element::<IgnoredAny>()?;
        }
        let found = items.next_element_seed(Item(rest, PhantomData))?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found.flatten())
    }
}

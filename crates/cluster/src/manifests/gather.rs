//! The objects of all manifests, as an API server would hold them after `kubectl apply`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use portolan_records::{Change, Key, Kind, Object, ServiceKind};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::document;
use super::mirror::{Endpoints, is_mirrored, slice_name};
use super::text::Text;
use super::walk::{KindReader, Sort, walk};
use super::yaml::Expansion;
use crate::Error;
use crate::objects::{
    EndpointSlice, ImportSlice, KubernetesObject, Namespace, Pod, SERVICE_LABEL, Service, Tree,
};
use crate::resource::Resource;

/// The API server gives every Namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const MOST_WARNINGS: usize = 50;

#[derive(Default)]
pub(super) struct Gathered {
    resources: Vec<Resource>,
    /// `None` for an object that gives no record or is not selected.
    objects: BTreeMap<(Kind, Key), Option<Object>>,
    warnings: Vec<String>,
    files: usize,
    other_kinds: usize,
    /// The file and line of the document that is being read.
    place: String,
}

impl KindReader for Gathered {
    fn read<'de, D: Deserializer<'de>>(&mut self, sort: Sort, input: D) -> Result<(), D::Error> {
        let added = match sort {
            Sort::Own(Kind::Namespace) => self.add(Namespace::deserialize(input)?),
            Sort::Own(Kind::Service) => self.add(Service::deserialize(input)?),
            Sort::Own(Kind::Slice) => self.add_slice(EndpointSlice::deserialize(input)?),
            Sort::Own(Kind::Pod) => self.add(Pod::deserialize(input)?),
            Sort::Endpoints => self.mirror(Endpoints::deserialize(input)?),
            Sort::Own(Kind::Policy) if self.follows(Kind::Policy) => {
                self.add_policy(&Tree::deserialize(input)?)
            }
            Sort::Own(kind) if self.follows(kind) => {
                self.add_tree(kind, &Tree::deserialize(input)?);
                Ok(())
            }
            Sort::Own(_) | Sort::Other => {
                self.other_kinds += 1;
                return IgnoredAny::deserialize(input).map(drop);
            }
        };
        added.map_err(D::Error::custom)
    }
}

impl Gathered {
    pub fn new(resources: Vec<Resource>) -> Self {
        Self { resources, ..Self::default() }
    }

    pub fn add_file(
        &mut self,
        path: &Path,
        text: &Text,
        expansion: &mut Expansion,
    ) -> Result<(), Error> {
        self.files += 1;
        document::read_each(path, text, expansion, |document| {
            self.place = format!("{}:{}", path.display(), document.span.first_line);
            walk(document, self)
        })
    }

    fn mirror(&mut self, endpoints: Endpoints) -> Result<(), String> {
        if endpoints.lacks_an_ip() {
            return Err("an address of this Endpoints object has no `ip`".into());
        }
        let (Key { namespace, name }, slices) =
            (endpoints.key(), Vec::from_iter(endpoints.into_slices()));
        // An earlier object of this name may have had more subsets.
        for subset in slices.len() + 1.. {
            let key = Key { namespace: namespace.clone(), name: slice_name(&name, subset) };
            if self.objects.remove(&(Kind::Slice, key)).is_none() {
                break;
            }
        }
        slices.into_iter().try_for_each(|slice| self.add(slice))
    }

    fn follows(&self, kind: Kind) -> bool {
        self.resources.iter().any(|resource| resource.kind == kind)
    }

    /// One slice may belong to a ServiceImport, and to a Service too.
    fn add_slice(&mut self, slice: EndpointSlice) -> Result<(), String> {
        if self.follows(Kind::ImportSlice) && ImportSlice::is_one(&slice) {
            self.add(ImportSlice(slice.clone()))?;
            if slice.metadata.labels.iter().all(|label| label.key != SERVICE_LABEL) {
                return Ok(());
            }
        }
        self.add(slice)
    }

    fn add_tree(&mut self, kind: Kind, tree: &Tree) {
        let subject = format!("{}: {}", self.place, kind.name());
        let Some(key) = tree.key(kind) else {
            self.warnings.push(format!("{subject} is left out, as it has no `metadata.name`"));
            return;
        };
        if kind.is_namespaced() {
            self.imply_namespace(&key.namespace);
        }
        let (name, mut odd) = (key.name.escape_debug().to_string(), Vec::new());
        let object = Some(tree.convert(kind, key.clone(), &mut odd));
        let partly =
            odd.iter().map(|odd| format!("{subject} {name} is served only in part: {odd}"));
        self.warnings.extend(partly);
        if self.objects.get(&(kind, key.clone())).is_some_and(|earlier| *earlier != object) {
            self.warnings.push(format!("{subject} {name} replaces an earlier one of that name"));
        }
        self.objects.insert((kind, key), object);
    }

    /// A faulty policy fails the whole load. Leaving it out would allow what it denies.
    fn add_policy(&mut self, tree: &Tree) -> Result<(), String> {
        let key = tree.key(Kind::Policy).ok_or("this ClusterDNSPolicy has no `metadata.name`")?;
        let subject = format!("ClusterDNSPolicy {}", key.name.escape_debug());
        let policy = Some(tree.policy(&key).map_err(|problem| format!("{subject}: {problem}"))?);
        if self.objects.insert((Kind::Policy, key), policy.clone()).is_some_and(|it| it != policy) {
            self.warnings
                .push(format!("{}: {subject} replaces an earlier one of that name", self.place));
        }
        Ok(())
    }

    fn add<T: KubernetesObject>(&mut self, object: T) -> Result<(), String> {
        let (kind, metadata) = (T::KIND, object.metadata());
        let key = metadata.key(kind);
        // Helm's test pods have `generateName`, and no address anyway.
        if key.name.is_empty() && kind != Kind::Pod {
            return Err(format!("this {} has no `metadata.name`", kind.name()));
        }
        if !self.follows(kind) {
            self.other_kinds += 1;
            return Ok(());
        }
        let mut labels = metadata.label_map();
        if kind == Kind::Namespace {
            labels.insert(NAME_LABEL.to_owned(), key.name.clone());
        } else {
            self.imply_namespace(&key.namespace);
        }
        let (place, mut odd) = (&self.place, Vec::new());
        let change = object.into_change(&mut odd);
        let name = format!("{}/{}", key.namespace, key.name);
        let subject =
            format!("{place}: {} {}", kind.name(), name.trim_start_matches('/').escape_debug());
        let is_selected = self.selects(kind, &labels);
        let mut warn = |text: &str| self.warnings.push(format!("{subject} {text}"));

        if is_selected {
            let name_in_dns = matches!(kind, Kind::Namespace | Kind::Service).then_some(&key.name);
            if name_in_dns.into_iter().chain([&key.namespace]).any(|name| !is_dns_label(name)) {
                warn(
                    "would be refused by Kubernetes; use up to 63 lower-case letters, digits and inner dashes in a name",
                );
            }
            odd.iter().for_each(|odd| warn(&format!("is served only in part: {odd}")));
            match &change {
                Change::Put(Object::Service(service))
                    if service.kind == ServiceKind::ClusterIp(Vec::new()) =>
                {
                    warn(
                        "has no cluster IP yet, so it has no record; set spec.clusterIP to an address, or to None",
                    );
                }
                Change::Delete(Kind::Slice, _) => {
                    warn("gives no record; label it with kubernetes.io/service-name")
                }
                _ => {}
            }
        }
        let object = match change {
            Change::Put(object) if is_selected => Some(object),
            _ => None,
        };
        if kind != Kind::Namespace
            && self.objects.get(&(kind, key.clone())).is_some_and(|earlier| *earlier != object)
        {
            warn("replaces an earlier one of that name");
        }
        self.objects.insert((kind, key), object);
        Ok(())
    }

    /// A dump of a cluster has both kinds for a Service, and its Endpoints may be cut short.
    pub fn prefer_written_slices(&mut self) {
        let service = |object: &Option<Object>| match object {
            Some(Object::Slice(slice)) => {
                Some((slice.key.namespace.clone(), slice.service.clone()))
            }
            _ => None,
        };
        let written = self.objects.iter().filter(|((_, key), _)| !is_mirrored(key));
        let sliced: BTreeSet<_> = written.filter_map(|(_, object)| service(object)).collect();
        self.objects.retain(|(_, key), object| {
            !is_mirrored(key) || service(object).is_none_or(|service| !sliced.contains(&service))
        });
    }

    /// Manifests seldom declare their namespaces, yet could not be applied without them.
    fn imply_namespace(&mut self, name: &str) {
        let is_selected =
            self.selects(Kind::Namespace, &[(NAME_LABEL.to_owned(), name.to_owned())].into());
        let key = Key { namespace: String::new(), name: name.to_owned() };
        self.objects
            .entry((Kind::Namespace, key))
            .or_insert_with(|| is_selected.then(|| Object::Namespace(name.into())));
    }

    fn selects(&self, kind: Kind, labels: &BTreeMap<String, String>) -> bool {
        let selectors = self.resources.iter().filter(|resource| resource.kind == kind);
        selectors.flat_map(|resource| &resource.selector).all(|selector| selector.matches(labels))
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut self.warnings);
        if let Some(more @ 1..) = warnings.len().checked_sub(MOST_WARNINGS) {
            warnings.truncate(MOST_WARNINGS);
            warnings.push(format!("and {} about the manifests", count(more, "more warning")));
        }
        warnings
    }

    pub fn summary(&self) -> String {
        let counted = |resource: &Resource| {
            let of_kind = self
                .objects
                .iter()
                .filter(|((kind, _), object)| *kind == resource.kind && object.is_some());
            let imported = if resource.kind == Kind::ImportSlice { "imported " } else { "" };
            count(of_kind.count(), &format!("{imported}{}", resource.kind.name()))
        };
        let kinds: Vec<_> = self.resources.iter().map(counted).collect();
        let skipped = match self.other_kinds {
            0 => String::new(),
            number => format!(", and skipped {} of other kinds", count(number, "object")),
        };
        format!("loaded {} from {}{skipped}", kinds.join(", "), count(self.files, "file"))
    }

    pub fn into_objects(self) -> impl Iterator<Item = Object> {
        self.objects.into_values().flatten()
    }
}

fn is_dns_label(name: &str) -> bool {
    name.len() <= 63
        && name.trim_matches('-') == name
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn count(number: usize, noun: &str) -> String {
    if let Some(stem) = noun.strip_suffix("cy").filter(|_| number != 1) {
        return format!("{number} {stem}cies");
    }
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { ending })
}

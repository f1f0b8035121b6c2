//! The Kubernetes resources that the settings ask for.

use portolan_records::Kind;

use crate::selector::Selector;
use crate::{Error, Settings};

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub kind: Kind,
    pub selector: Option<Selector>,
    /// For pods, the one node whose pods are wanted.
    node: Option<String>,
}

impl Resource {
    pub fn all_of(settings: &Settings) -> Result<Vec<Self>, Error> {
        [
            (Kind::Namespace, true, &settings.namespace_labels),
            (Kind::Service, true, &settings.labels),
            (Kind::Slice, settings.slices, &settings.labels),
            (Kind::Pod, settings.pods, &settings.labels),
        ]
        .into_iter()
        .filter(|(_, wanted, _)| *wanted)
        .map(|(kind, _, labels)| {
            let node = settings.node.as_ref().map(|node| node.name.clone());
            Ok(Self { kind, selector: labels.as_deref().map(str::parse).transpose()?, node })
        })
        .collect()
    }

    /// Its name in paths and RBAC rules.
    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Namespace => "namespaces",
            Kind::Service => "services",
            Kind::Slice => "endpointslices",
            Kind::Pod => "pods",
        }
    }

    pub fn group(&self) -> &'static str {
        if self.kind == Kind::Slice { "discovery.k8s.io" } else { "" }
    }

    /// The URL path of its objects in one namespace, or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let scope = namespace.filter(|_| self.kind != Kind::Namespace);
        let scope = scope.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        match self.group() {
            "" => format!("/api/v1{scope}/{}", self.name()),
            group => format!("/apis/{group}/v1{scope}/{}", self.name()),
        }
    }

    pub fn label_selector(&self) -> Option<String> {
        self.selector.as_ref().map(Selector::to_string)
    }

    /// Finished Jobs can outnumber running pods, so the server leaves them out.
    pub fn field_selector(&self) -> Option<String> {
        (self.kind == Kind::Pod).then(|| {
            let node = self.node.as_ref().map(|name| format!(",spec.nodeName={name}"));
            format!("status.phase!=Succeeded,status.phase!=Failed{}", node.unwrap_or_default())
        })
    }
}

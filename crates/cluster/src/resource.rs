//! The Kubernetes resources that the settings ask for.

use std::cell::RefCell;

use portolan_records::{GatewayRules, Kind};

use crate::objects::IMPORT_LABEL;
use crate::selector::Selector;
use crate::{ClusterSettings, Error};

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub kind: Kind,
    pub selector: Option<Selector>,
    /// For pods, the one node whose pods are wanted.
    node: Option<String>,
    /// Whether the cluster's own zone can do without it. If so, it may fail or be undefined without
    /// affecting the others.
    pub is_optional: bool,
    /// The API version, such as `v1`. It is `None` until the API server has said which one it serves.
    pub version: RefCell<Option<String>>,
}

impl Resource {
    /// The optional ones come last.
    pub fn all_of(settings: &ClusterSettings) -> Result<Vec<Self>, Error> {
        let imported = settings.labels.iter().filter(|labels| !labels.trim().is_empty());
        let imported = Some(imported.fold(IMPORT_LABEL.to_owned(), |own, more| own + "," + more));
        let (needs, is_whole) =
            (settings.gateways.iter().flat_map(GatewayRules::needs), !settings.gateways_only);
        let wanted = [
            (Kind::Namespace, is_whole, &settings.namespace_labels),
            (Kind::Service, is_whole, &settings.labels),
            (Kind::Slice, is_whole && settings.slices, &settings.labels),
            (Kind::Pod, settings.pods, &settings.labels),
            (Kind::Import, settings.multicluster, &None),
            (Kind::ImportSlice, settings.multicluster && settings.slices, &imported),
            (Kind::Policy, settings.policies, &None),
        ];
        let needs = needs.map(|kind| (kind, !is_whole || !kind.is_core(), &None));
        let mut all = Vec::<Self>::new();
        for (kind, is_wanted, labels) in wanted.into_iter().chain(needs) {
            if is_wanted && all.iter().all(|known| known.kind != kind) {
                let is_custom = group_of(kind).is_some_and(|(_, is_custom)| is_custom);
                all.push(Self {
                    kind,
                    selector: labels.as_deref().map(str::parse).transpose()?,
                    node: settings.node.clone(),
                    is_optional: !is_whole || !kind.is_core(),
                    version: RefCell::new((!is_custom).then(|| "v1".to_owned())),
                });
            }
        }
        Ok(all)
    }

    /// Its name in paths and RBAC rules.
    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Namespace => "namespaces",
            Kind::Service => "services",
            Kind::Slice | Kind::ImportSlice => "endpointslices",
            Kind::Pod => "pods",
            Kind::Ingress => "ingresses",
            Kind::Gateway => "gateways",
            Kind::ListenerSet => "listenersets",
            Kind::HttpRoute => "httproutes",
            Kind::GrpcRoute => "grpcroutes",
            Kind::TlsRoute => "tlsroutes",
            Kind::DnsEndpoint => "dnsendpoints",
            Kind::Node => "nodes",
            Kind::Import => "serviceimports",
            Kind::Policy => "clusterdnspolicies",
        }
    }

    /// The sync waits for policies too, or a new server would enforce less than the others.
    pub fn is_needed_for_sync(&self) -> bool {
        !self.is_optional || self.kind == Kind::Policy
    }

    /// Whether the resource was not asked for by name, and many installations of the Gateway API lack
    /// its definition.
    pub fn is_often_undefined(&self) -> bool {
        self.kind == Kind::ListenerSet
    }

    pub fn group(&self) -> &'static str {
        group_of(self.kind).map_or("", |(group, _)| group)
    }

    /// The URL path of its objects in one namespace, or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let scope = namespace.filter(|_| self.kind.is_namespaced());
        let scope = scope.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        let version = self.version.borrow().clone().unwrap_or_default();
        match self.group() {
            "" => format!("/api/v1{scope}/{}", self.name()),
            group => format!("/apis/{group}/{version}{scope}/{}", self.name()),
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

/// The API group of a kind that is not in the core group, and whether it is a custom resource.
pub(crate) fn group_of(kind: Kind) -> Option<(&'static str, bool)> {
    Some(match kind {
        Kind::Namespace | Kind::Service | Kind::Pod | Kind::Node => return None,
        Kind::Slice | Kind::ImportSlice => ("discovery.k8s.io", false),
        Kind::Ingress => ("networking.k8s.io", false),
        Kind::Gateway | Kind::ListenerSet | Kind::HttpRoute | Kind::GrpcRoute | Kind::TlsRoute => {
            ("gateway.networking.k8s.io", true)
        }
        Kind::DnsEndpoint => ("externaldns.k8s.io", true),
        Kind::Import => ("multicluster.x-k8s.io", true),
        Kind::Policy => ("portolan.internal", true),
    })
}

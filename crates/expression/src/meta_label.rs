//! The names of the labels that `metadata` gives.

/// One of CoreDNS's metadata labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetaLabel {
    /// `kubernetes/client-namespace` is the namespace of the pod that asks.
    ClientNamespace,
    /// `kubernetes/client-pod-name` is that pod's name.
    ClientPodName,
    /// `kubernetes/client-label/KEY` is one of that pod's labels.
    ClientLabel(String),
    /// The label is a part of the name that was asked for.
    Name(NamePart),
    /// `view/name` is the name of the block's view.
    ViewName,
    /// `forward/upstream` is the upstream that answered.
    Upstream,
    /// No directive gives this label, so it never has a value.
    Unknown(String),
}

/// What a label says about a name in the cluster's zones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamePart {
    /// `kubernetes/kind` is `svc` or `pod`.
    Kind,
    /// `kubernetes/namespace` is the label ahead of the kind.
    Namespace,
    /// `kubernetes/service` is the label ahead of the namespace.
    Service,
    /// `kubernetes/endpoint` is a lone label ahead of the Service.
    Endpoint,
    /// `kubernetes/port-name` is the first of two labels ahead of the Service.
    PortName,
    /// `kubernetes/protocol` is the second of those.
    Protocol,
    /// `kubernetes/zone` is the topology zone in a name of `zonal`.
    Zone,
    /// `kubernetes/parse-error` has a value if the name has none of these forms.
    ParseError,
}

impl MetaLabel {
    pub fn parse(text: &str) -> Self {
        match text {
            "kubernetes/client-namespace" => Self::ClientNamespace,
            "kubernetes/client-pod-name" => Self::ClientPodName,
            "kubernetes/kind" => Self::Name(NamePart::Kind),
            "kubernetes/namespace" => Self::Name(NamePart::Namespace),
            "kubernetes/service" => Self::Name(NamePart::Service),
            "kubernetes/endpoint" => Self::Name(NamePart::Endpoint),
            "kubernetes/port-name" => Self::Name(NamePart::PortName),
            "kubernetes/protocol" => Self::Name(NamePart::Protocol),
            "kubernetes/zone" => Self::Name(NamePart::Zone),
            "kubernetes/parse-error" => Self::Name(NamePart::ParseError),
            "view/name" => Self::ViewName,
            "forward/upstream" => Self::Upstream,
            _ => match text.strip_prefix("kubernetes/client-label/") {
                Some(key) => Self::ClientLabel(key.into()),
                None => Self::Unknown(text.into()),
            },
        }
    }

    /// Tells whether its value depends on which pod asks.
    pub fn is_of_client(&self) -> bool {
        matches!(self, Self::ClientNamespace | Self::ClientPodName | Self::ClientLabel(_))
    }
}

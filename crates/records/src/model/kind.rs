//! The kinds of object, and how they differ.

/// The kinds of object that records are made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    Service,
    /// The object is an EndpointSlice.
    Slice,
    Pod,
    Ingress,
    /// The object is a Gateway of the Gateway API.
    Gateway,
    /// The object is a ListenerSet, which adds listeners to a Gateway.
    ListenerSet,
    HttpRoute,
    GrpcRoute,
    TlsRoute,
    /// The object is a DNSEndpoint of external-dns.
    DnsEndpoint,
    Node,
    /// The object is a ServiceImport.
    Import,
    /// The object is an EndpointSlice of a ServiceImport.
    ImportSlice,
    /// The object is a ClusterDNSPolicy.
    Policy,
}

impl Kind {
    /// Returns the kind as a manifest spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespace => "Namespace",
            Self::Service => "Service",
            Self::Slice | Self::ImportSlice => "EndpointSlice",
            Self::Pod => "Pod",
            Self::Ingress => "Ingress",
            Self::Gateway => "Gateway",
            Self::ListenerSet => "ListenerSet",
            Self::HttpRoute => "HTTPRoute",
            Self::GrpcRoute => "GRPCRoute",
            Self::TlsRoute => "TLSRoute",
            Self::DnsEndpoint => "DNSEndpoint",
            Self::Node => "Node",
            Self::Import => "ServiceImport",
            Self::Policy => "ClusterDNSPolicy",
        }
    }

    /// Returns whether the cluster's own zone is made from this kind.
    pub fn is_core(self) -> bool {
        matches!(self, Self::Namespace | Self::Service | Self::Slice | Self::Pod)
    }

    /// Returns whether this is one of the Gateway API's routes.
    pub fn is_route(self) -> bool {
        matches!(self, Self::HttpRoute | Self::GrpcRoute | Self::TlsRoute)
    }

    /// Returns whether a route can attach to an object of this kind.
    pub fn has_listeners(self) -> bool {
        matches!(self, Self::Gateway | Self::ListenerSet)
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Namespace | Self::Node | Self::Policy)
    }
}

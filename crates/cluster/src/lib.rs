//! Follows an API server, manifests or a snapshot for Portolan.

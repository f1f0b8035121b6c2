//! The DNS server for Kubernetes.

//! What the kubelet tells a pod through its environment.

/// The variable in which the kubelet gives the address of a Service of the pod's namespace.
pub fn service_variable(service: &str) -> String {
    format!("{}_SERVICE_HOST", service.to_uppercase().replace('-', "_"))
}

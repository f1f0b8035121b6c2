//! What decides a pod's resolv.conf, for commands that resolve a name as the pod would.

use std::net::IpAddr;
use std::time::Duration;

use kube::api::ListParams;
use portolan_records::Key;

use crate::error::with_causes;
use crate::objects::{List, PodSpec, PodStatus, fields};
use crate::{Error, Origin, api, manifests};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct PodDns {
    pub namespace: String,
    /// A pod that has not started has no address.
    pub address: Option<IpAddr>,
    pub spec: PodSpec,
}

#[derive(Default)]
struct Pod {
    spec: Option<PodSpec>,
    status: Option<PodStatus>,
}

#[derive(Default)]
struct PodList {
    items: Vec<Pod>,
}

fields!(Pod, "a Pod", { "spec" => spec, "status" => status });
fields!(PodList, "a list of Pods", { "items" => items as List<_> });

/// Reads a pod's DNS settings. With no namespace, it looks in that of the kubeconfig's context.
pub async fn load_pod_dns(
    origin: &Origin,
    namespace: Option<&str>,
    name: &str,
) -> Result<PodDns, Error> {
    let (pod, namespace) = match origin {
        Origin::Manifests(paths) => {
            let key = Key { namespace: namespace.unwrap_or("default").into(), name: name.into() };
            (manifests::find_pod(paths.clone(), &key)?, key.namespace)
        }
        Origin::Api(connection) => {
            let client = api::client(connection).await?;
            let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
            let listed = list_one(&client, &namespace, name).await.map_err(|problem| {
                Error::Connection(format!("cannot list the pods of {namespace}: {problem}"))
            })?;
            (listed.items.into_iter().next(), namespace)
        }
    };
    let Some(Pod { spec, status }) = pod else {
        return Err(Error::NoPod { namespace, name: name.into() });
    };
    let address = status.and_then(|status| status.pod_ip?.parse().ok());
    Ok(PodDns { namespace, address, spec: spec.unwrap_or_default() })
}

/// A DNS server's role may list pods, but not get one.
async fn list_one(client: &kube::Client, namespace: &str, name: &str) -> Result<PodList, String> {
    let request = kube::core::Request::new(format!("/api/v1/namespaces/{namespace}/pods"))
        .list(&ListParams::default().fields(&format!("metadata.name={name}")))
        .map_err(|error| with_causes(&error))?;
    let reply = tokio::time::timeout(PATIENCE, client.request(request)).await;
    reply.map_err(|_| format!("no reply in {PATIENCE:?}"))?.map_err(|error| match error {
        kube::Error::Api(status) => status.message,
        other => with_causes(&other),
    })
}

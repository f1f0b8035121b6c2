//! Whole Kubernetes objects as JSON, for commands that need more of them than DNS does.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, Patch};
use kube::core::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The size of a list's pages. [`list`] reads only the first.
const MAX_ITEMS: u32 = 500;

/// `collection` is a path such as `/api/v1/namespaces/shop/pods`.
pub async fn list(
    client: &kube::Client,
    collection: &str,
    wanted: ListParams,
) -> Result<Vec<Value>> {
    let request = Request::new(collection).list(&wanted.limit(MAX_ITEMS))?;
    match send::<Value>(client, request).await?.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => Ok(items),
        _ => Ok(Vec::new()),
    }
}

#[derive(Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
    metadata: Value,
}

/// Visits a whole collection, a page at a time. Returns whether the API server has it.
pub async fn each<T: DeserializeOwned>(
    client: &kube::Client,
    collection: &str,
    wanted: ListParams,
    mut visit: impl FnMut(T),
) -> Result<bool> {
    let mut wanted = wanted.limit(MAX_ITEMS);
    loop {
        let page: Option<Page<T>> = send(client, Request::new(collection).list(&wanted)?).await?;
        let Some(Page { items, metadata }) = page else { return Ok(false) };
        items.into_iter().flatten().for_each(&mut visit);
        match text(&metadata["continue"]) {
            "" => return Ok(true),
            token => wanted = wanted.continue_token(token),
        }
    }
}

/// `None` if there is no such object.
pub async fn get(client: &kube::Client, collection: &str, name: &str) -> Result<Option<Value>> {
    let request = Request::new(collection).get(name, &Default::default())?;
    send(client, request).await.map(|object| Some(object).filter(Value::is_object))
}

/// Merges `changes` into an object (RFC 7386), and returns the result.
pub async fn patch(
    client: &kube::Client,
    collection: &str,
    name: &str,
    changes: &Value,
) -> Result<Value> {
    let request = Request::new(collection).patch(name, &Default::default(), &Patch::Merge(changes));
    send(client, request?).await
}

/// Sends a request. An object that does not exist gives `T::default()`.
async fn send<T: DeserializeOwned + Default>(
    client: &kube::Client,
    request: http::Request<Vec<u8>>,
) -> Result<T> {
    let reply = tokio::time::timeout(TIMEOUT, client.request(request)).await;
    match reply.ok().with_context(|| format!("no reply in {TIMEOUT:?}"))? {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(T::default()),
        reply => reply.map_err(plainly),
    }
}

/// Rewords an error, leaving out the layers of the HTTP client.
pub fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!(status.message),
        other => anyhow!("{}", anyhow!(other).root_cause()),
    }
}

/// A string, or an empty one if the field is absent.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// A time in RFC 3339's form, as seconds since 1970.
pub fn seconds(time: &str) -> Option<u64> {
    time.parse::<Timestamp>().ok()?.as_second().try_into().ok()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The elements of a list, or none if the field is absent.
pub fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a map of strings, or none if the field is absent.
pub fn entries(field: &Value) -> impl Iterator<Item = (&str, &str)> + Clone {
    field.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), text(value)))
}

/// Whether a pod, or a pod's template, is of the chart's DaemonSet. Its Corefile may be only a cache
/// of the central replicas.
pub fn is_node_pod(pod: &Value) -> bool {
    pod["metadata"]["labels"]["app.kubernetes.io/component"] == "node"
}

/// The path and text of each file that a volume makes from one of the pod's annotations.
pub fn annotation_files(pod: &Value, volume: &Value) -> Vec<(String, String)> {
    let file = |item: &Value| {
        let field = text(&item["fieldRef"]["fieldPath"]);
        let key = field.strip_prefix("metadata.annotations['")?.strip_suffix("']")?;
        let content = pod["metadata"]["annotations"][key].as_str()?;
        Some((text(&item["path"]).to_owned(), content.to_owned()))
    };
    items(&volume["downwardAPI"]["items"]).iter().filter_map(file).collect()
}

/// A Service's selector, as `kubectl get -l` takes it. It is empty if there is none.
pub fn selector(service: &Value) -> String {
    let terms = entries(&service["spec"]["selector"]).map(|(key, value)| format!("{key}={value}"));
    Vec::from_iter(terms).join(",")
}

//! Finds the Corefile that answers a cluster's pods, whichever server reads it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kube::api::ListParams;
use portolan_cluster::Connection;
use serde_json::Value;
use tracing::warn;

use super::mounted::{Files, Mounted, USUAL_PATH};
use super::objects::{self, entries, items, name, text};

const SERVICES: &str = "/api/v1/namespaces/kube-system/services";
const PODS: &str = "/api/v1/namespaces/kube-system/pods";
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

/// Distributions that give the DNS Service another name still give it this label.
const DNS_LABEL: &str = "k8s-app=kube-dns";

/// The limit of a Corefile's size. Past it, a variable is left as it is.
const MAX_FILLED: usize = 4 << 20;

/// The Corefile of the server that this command runs beside, if it does. Its role may read no
/// ConfigMap.
pub fn own_corefile() -> Option<&'static Path> {
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    Some(Path::new(USUAL_PATH)).filter(|path| is_in_pod && path.exists())
}

/// The Corefile of the newest ready pod behind the cluster's DNS Service.
pub async fn corefile(connection: &Connection) -> Result<Mounted> {
    if let (Some(path), Connection::Default) = (own_corefile(), connection) {
        return Mounted::read(path);
    }
    let client = portolan_cluster::client(connection).await?;
    let pods = dns_pods(&client).await?;
    let (newest, oldest) =
        pods.last().zip(pods.first()).context("no pod is behind the DNS Service in kube-system")?;
    let (path, files) = mounted_files(&client, newest).await?;
    let title = format!("The Corefile of pod kube-system/{}", name(newest).escape_debug());
    if name(oldest) != name(newest)
        && let Ok((other_path, others)) = mounted_files(&client, oldest).await
        && (&other_path, &others) != (&path, &files)
    {
        let oldest = name(oldest).escape_debug();
        warn!("pod {oldest} serves too, with another Corefile, so clients may get other answers");
    }
    Mounted::new(title, &path, files)
}

async fn dns_pods(client: &kube::Client) -> Result<Vec<Value>> {
    let with = |labels: &str| ListParams::default().labels(labels);
    let mut services =
        objects::list(client, SERVICES, ListParams::default().fields("metadata.name=kube-dns"))
            .await?;
    if services.is_empty() {
        services = objects::list(client, SERVICES, with(DNS_LABEL)).await?;
    }
    let selector = services.iter().map(objects::selector).find(|selector| !selector.is_empty());
    let selector = selector.context("kube-system has no DNS Service that selects pods")?;
    // The nodes' pods may be only caches, and could fill the one page that is read.
    let central = format!("{selector},app.kubernetes.io/component!=node");
    let mut pods = objects::list(client, PODS, with(&central)).await?;
    if pods.is_empty() {
        pods = objects::list(client, PODS, with(&selector)).await?;
    }
    Ok(serving_pods(pods))
}

/// Sorts the pods oldest first. If any is ready, it keeps only the ready ones.
fn serving_pods(mut pods: Vec<Value>) -> Vec<Value> {
    if pods.iter().any(is_ready) {
        pods.retain(is_ready);
    }
    pods.sort_by_cached_key(|pod| text(&pod["metadata"]["creationTimestamp"]).to_owned());
    pods
}

fn is_ready(pod: &Value) -> bool {
    let mut conditions = items(&pod["status"]["conditions"]).iter();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The path of a pod's Corefile, and all that its server gets from ConfigMaps and annotations.
async fn mounted_files(client: &kube::Client, pod: &Value) -> Result<(PathBuf, Files)> {
    let mut containers = items(&pod["spec"]["containers"]).iter();
    let (container, path) = containers
        .find_map(|container| Some((container, corefile_path(container)?)))
        .with_context(|| format!("pod {:?} is given no -conf", name(pod)))?;
    let mut files = Files::new();
    for mount in items(&container["volumeMounts"]) {
        let mut volumes = items(&pod["spec"]["volumes"]).iter();
        let Some(volume) = volumes.find(|volume| volume["name"] == mount["name"]) else { continue };
        // Every pod has the service account's volume, which holds nothing for DNS.
        if text(&mount["name"]).starts_with("kube-api-access-") {
            continue;
        }
        for source in std::iter::once(volume).chain(items(&volume["projected"]["sources"])) {
            for (file, content) in volume_files(client, pod, source).await? {
                let Ok(rest) = Path::new(&file).strip_prefix(text(&mount["subPath"])) else {
                    continue;
                };
                let whole = Path::new(text(&mount["mountPath"])).join(rest);
                files.insert(whole.components().collect(), with_environment(content, container));
            }
        }
    }
    Ok((path, files))
}

fn corefile_path(container: &Value) -> Option<PathBuf> {
    let mut words = items(&container["command"]).iter().chain(items(&container["args"])).map(text);
    let flag = words.find(|word| {
        word.starts_with('-') && word.trim_start_matches('-').split('=').next() == Some("conf")
    })?;
    flag.split_once('=').map(|(_, path)| path).or(words.next()).map(PathBuf::from)
}

/// The files of a volume, each with its path within the volume.
async fn volume_files(
    client: &kube::Client,
    pod: &Value,
    source: &Value,
) -> Result<Vec<(String, String)>> {
    let file = |item: &Value, content: &Value| {
        Some((text(&item["path"]).to_owned(), content.as_str()?.to_owned()))
    };
    let Some(name) = source["configMap"]["name"].as_str() else {
        return Ok(objects::annotation_files(pod, source));
    };
    let config_map = objects::get(client, CONFIG_MAPS, name).await?.unwrap_or_default();
    let data = &config_map["data"];
    Ok(match items(&source["configMap"]["items"]) {
        [] => entries(data).map(|(key, content)| (key.into(), content.into())).collect(),
        chosen => chosen.iter().filter_map(|item| file(item, &data[text(&item["key"])])).collect(),
    })
}

/// Fills in `{$NAME}` from the container's environment, which this process does not have.
fn with_environment(content: String, container: &Value) -> String {
    items(&container["env"]).iter().fold(content, |content, variable| {
        let (name, value) = (text(&variable["name"]), text(&variable["value"]));
        let placeholder = format!("{{${name}}}");
        if variable.get("valueFrom").is_some() && content.contains(&placeholder) {
            warn!("only the pod knows the value of {placeholder}, so it is taken as empty here");
        }
        let growth = content.matches(&placeholder).count().saturating_mul(value.len());
        if content.len().saturating_add(growth) > MAX_FILLED {
            return content;
        }
        content.replace(&placeholder, value)
    })
}

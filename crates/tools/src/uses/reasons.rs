//! The ways to reach a Service that need no lookup of its name, as the cluster's objects show them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use kube::api::ListParams;
use portolan_admin::uses::{Service, UsesReport};
use serde_json::Value;

use super::times::age;
use crate::objects::{self, entries, items, seconds, text};
use crate::source::alias_target;

/// Every Service, with its reasons.
pub type Reasons = BTreeMap<Service, BTreeSet<String>>;

/// A kind of object that names Services.
struct Referrer {
    resource: &'static str,
    group: &'static str,
    /// The paths of its references, where `*` is each item of a list.
    paths: &'static [&'static str],
    /// The start of the reason, which the object's name completes.
    reason: &'static str,
}

const fn referrer(
    resource: &'static str,
    group: &'static str,
    paths: &'static [&'static str],
    reason: &'static str,
) -> Referrer {
    Referrer { resource, group, paths, reason }
}

const GATEWAY: &str = "gateway.networking.k8s.io";
const BACKENDS: &[&str] =
    &["spec.rules.*.backendRefs.*", "spec.rules.*.filters.*.requestMirror.backendRef"];
const ADMISSION: &str = "admissionregistration.k8s.io";
const WEBHOOKS: &[&str] = &["webhooks.*.clientConfig.service"];

#[rustfmt::skip]
const REFERRERS: [Referrer; 13] = [
    referrer("ingresses", "networking.k8s.io",
        &["spec.defaultBackend.service", "spec.rules.*.http.paths.*.backend.service"], "backend of Ingress"),
    referrer("httproutes", GATEWAY, BACKENDS, "backend of HTTPRoute"),
    referrer("grpcroutes", GATEWAY, BACKENDS, "backend of GRPCRoute"),
    referrer("tlsroutes", GATEWAY, BACKENDS, "backend of TLSRoute"),
    referrer("tcproutes", GATEWAY, BACKENDS, "backend of TCPRoute"),
    referrer("udproutes", GATEWAY, BACKENDS, "backend of UDPRoute"),
    referrer("routes", "route.openshift.io", &["spec.to", "spec.alternateBackends.*"], "backend of Route"),
    referrer("validatingwebhookconfigurations", ADMISSION, WEBHOOKS, "serves the webhook"),
    referrer("mutatingwebhookconfigurations", ADMISSION, WEBHOOKS, "serves the webhook"),
    referrer("apiservices", "apiregistration.k8s.io", &["spec.service"], "serves the API"),
    referrer("customresourcedefinitions", "apiextensions.k8s.io",
        &["spec.conversion.webhook.clientConfig.service"], "converts"),
    referrer("statefulsets", "apps", &["spec.serviceName"], "governs StatefulSet"),
    referrer("serviceexports", "multicluster.x-k8s.io", &["metadata"], "exported to other clusters as"),
];

/// The API versions to try, since a definition may serve any of them.
const VERSIONS: [&str; 4] = ["v1", "v1beta1", "v1alpha2", "v1alpha1"];

/// Lists the Services, and what refers to them. Adds to `notes` the kinds that it may not read.
pub async fn of_all(
    client: &kube::Client,
    report: &UsesReport,
    notes: &mut Vec<String>,
) -> Result<Reasons> {
    let (mut reasons, mut labels, mut aliases) = (Reasons::new(), Vec::new(), Vec::new());
    let add = |object: Value| {
        let service = key(&object["metadata"], "");
        reasons.insert(service.clone(), own_reasons(&service, &object, report));
        let reason = format!("target of the ExternalName {service}");
        aliases.extend(alias_target(&object).map(|target| (target, reason)));
        labels.push((service, object["metadata"]["labels"].clone()));
    };
    let listed = objects::each(client, "/api/v1/services", ListParams::default(), add).await;
    listed.context("cannot list the Services")?;

    let mut note =
        |service: &Service, reason| _ = reasons.get_mut(service).map(|all| all.insert(reason));
    aliases.into_iter().for_each(|(target, reason)| note(&target, reason));
    let mut unchecked = Vec::new();
    for Referrer { resource, group, paths, reason } in REFERRERS {
        let visit = |object: Value| {
            let namespace = text(&object["metadata"]["namespace"]);
            for reference in paths.iter().flat_map(|path| select(&object, path)) {
                if reference["kind"].as_str().is_none_or(|kind| kind == "Service") {
                    note(
                        &key(reference, namespace),
                        format!("{reason} {}", objects::name(&object)),
                    );
                }
            }
        };
        unchecked.extend(each_served(client, group, resource, visit).await.err());
    }
    let visit = |monitor: Value| {
        for (service, _) in labels.iter().filter(|(it, labels)| scrapes(&monitor, it, labels)) {
            note(service, format!("scraped by ServiceMonitor {}", objects::name(&monitor)));
        }
    };
    let monitors = each_served(client, "monitoring.coreos.com", "servicemonitors", visit).await;
    unchecked.extend(monitors.err());
    if let Some(first) = unchecked.first() {
        let kinds = Vec::from_iter(unchecked.iter().map(ToString::to_string)).join(", ");
        notes.push(format!("Not checked for references: {kinds} ({}).", first.root_cause()));
    }
    Ok(reasons)
}

/// Visits the objects of a kind, if the cluster has it. An error's text is the resource.
async fn each_served(
    client: &kube::Client,
    group: &str,
    resource: &'static str,
    mut visit: impl FnMut(Value),
) -> Result<()> {
    for version in VERSIONS {
        let path = format!("/apis/{group}/{version}/{resource}");
        if objects::each(client, &path, ListParams::default(), &mut visit)
            .await
            .context(resource)?
        {
            break;
        }
    }
    Ok(())
}

fn own_reasons(service: &Service, object: &Value, report: &UsesReport) -> BTreeSet<String> {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    let kind = text(&spec["type"]);
    let created = seconds(text(&metadata["creationTimestamp"]));
    let is_young = created > report.complete_since();
    let is_dns = items(&spec["ports"]).iter().any(|port| port["port"] == 53);
    let is_api = (&*service.namespace, &*service.name) == ("default", "kubernetes");
    let reasons = [
        (matches!(kind, "LoadBalancer" | "NodePort"), format!("reached from outside, as a {kind}")),
        (
            !items(&spec["externalIPs"]).is_empty(),
            "reached from outside, at its externalIPs".into(),
        ),
        (is_dns || is_api, "pods are given its address".into()),
        (metadata["annotations"]["prometheus.io/scrape"] == "true", "scraped by Prometheus".into()),
        (is_young, format!("made only {}", age(created.unwrap_or_default()))),
    ];
    reasons.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect()
}

/// Whether a ServiceMonitor selects the Service. It ignores `matchExpressions`, since an extra reason
/// does no harm.
fn scrapes(monitor: &Value, service: &Service, labels: &Value) -> bool {
    let (spec, namespace) = (&monitor["spec"], &*service.namespace);
    let is_in_scope = spec["namespaceSelector"]["any"] == true
        || match items(&spec["namespaceSelector"]["matchNames"]) {
            [] => monitor["metadata"]["namespace"] == namespace,
            names => names.iter().any(|name| name == namespace),
        };
    is_in_scope
        && entries(&spec["selector"]["matchLabels"]).all(|(key, value)| labels[key] == value)
}

/// The Service of a reference, which is a string or has a `name`. Its namespace defaults to that of the
/// referring object.
fn key(reference: &Value, namespace: &str) -> Service {
    let name = reference.as_str().unwrap_or(text(&reference["name"]));
    let namespace = reference["namespace"].as_str().unwrap_or(namespace);
    Service { namespace: namespace.into(), name: name.into() }
}

fn select<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![object], |found, step| match step {
        "*" => found.into_iter().flat_map(items).collect(),
        _ => found.into_iter().filter_map(|value| value.get(step)).collect(),
    })
}

//! Why a Service lacks ready endpoints, from the objects that DNS itself never reads.

use kube::api::ListParams;
use portolan_cluster::Origin;
use portolan_records::Key;
use serde_json::Value;

use super::finding::{Cause, Finding, address_text, key_text, listed};
use super::host::readiness_cure;
use crate::objects::{self, entries, items, name, text};

/// Each kind that is read, with its API and its resource.
const KINDS: [(&str, &str, &str); 5] = [
    ("Service", "api/v1", "services"),
    ("EndpointSlice", "apis/discovery.k8s.io/v1", "endpointslices"),
    ("Pod", "api/v1", "pods"),
    ("Deployment", "apis/apps/v1", "deployments"),
    ("StatefulSet", "apis/apps/v1", "statefulsets"),
];

const SERVICE_LABEL: &str = "kubernetes.io/service-name";

/// A Service and the objects behind it, as far as the user may read them.
#[derive(Default)]
struct Backing {
    objects: Vec<Value>,
    is_from_files: bool,
    has_read_pods: bool,
}

/// Makes a finding about missing or unready endpoints more exact, if the objects allow.
pub async fn refine(finding: &mut Finding, origin: &Origin) {
    let applies = finding.cause == Cause::NoEndpoints || !finding.unready.is_empty();
    let Some(key) = finding.services.first().filter(|_| applies).cloned() else { return };
    let backing = Backing::load(origin, &key).await;
    match finding.cause {
        Cause::NoEndpoints => backing.explain_absence(finding, &key),
        _ => backing.explain_unready(finding, &key),
    }
}

impl Backing {
    async fn load(origin: &Origin, key: &Key) -> Self {
        let mut backing = Self::default();
        match origin {
            Origin::Manifests(paths) => {
                // An object that DNS ignores may be malformed. The objects that were read before it are
                // still used.
                _ = portolan_cluster::read_manifests(paths, &mut |object| {
                    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
                    if namespace == key.namespace && KINDS.iter().any(|k| object["kind"] == k.0) {
                        backing.objects.push(object);
                    }
                });
                backing.is_from_files = true;
            }
            Origin::Api(connection) => {
                if let Ok(client) = portolan_cluster::client(connection).await {
                    backing.list(&client, key).await;
                }
            }
        }
        backing
    }

    async fn list(&mut self, client: &kube::Client, key: &Key) {
        for (kind, api, resource) in KINDS {
            let all = ListParams::default();
            let wanted = match (kind, self.service(key).map(objects::selector)) {
                ("Service", _) => all.fields(&format!("metadata.name={}", key.name)),
                ("EndpointSlice", _) => all.labels(&format!("{SERVICE_LABEL}={}", key.name)),
                (_, selector) if selector.as_ref().is_none_or(String::is_empty) => return,
                ("Pod", Some(selector)) => all.labels(&selector),
                _ => all,
            };
            let collection = format!("/{api}/namespaces/{}/{resource}", key.namespace);
            let Ok(found) = objects::list(client, &collection, wanted).await else { continue };
            self.has_read_pods |= kind == "Pod";
            for mut object in found.into_iter().filter(Value::is_object) {
                object["kind"] = kind.into();
                self.objects.push(object);
            }
        }
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |object| object["kind"] == kind)
    }

    fn service(&self, key: &Key) -> Option<&Value> {
        self.of_kind("Service").filter(|service| name(service) == key.name).last()
    }

    fn slices(&self, key: &Key) -> impl Iterator<Item = &Value> {
        let slices = self.of_kind("EndpointSlice");
        slices.filter(|slice| slice["metadata"]["labels"][SERVICE_LABEL] == key.name.as_str())
    }

    fn explain_absence(&self, finding: &mut Finding, key: &Key) {
        let Some(service) = self.service(key) else { return };
        let (selector, namespace) = (objects::selector(service), &key.namespace);
        let selects = |pod: &Value| {
            entries(&service["spec"]["selector"])
                .all(|(label, value)| pod["metadata"]["labels"][label] == value)
        };
        let workloads = self.of_kind("Deployment").chain(self.of_kind("StatefulSet"));
        let workloads = Vec::from_iter(workloads.filter(|one| selects(&one["spec"]["template"])));
        let pods = listed(self.of_kind("Pod").filter(|pod| selects(pod)).map(name));
        let title = |workload: &Value| format!("{} {}", text(&workload["kind"]), name(workload));
        let command = |verb: &str, workload: &Value| {
            let kind = text(&workload["kind"]).to_ascii_lowercase();
            format!("kubectl -n {namespace} {verb} {kind}/{}", name(workload))
        };
        let running = workloads.iter().find(|workload| workload["spec"]["replicas"] != 0);
        let (detail, cure) = match (workloads.first(), running) {
            _ if selector.is_empty() => (
                "It has no selector, so Kubernetes makes no endpoints for it.".into(),
                format!(
                    "Add a selector, or an EndpointSlice with the label {SERVICE_LABEL}: {}.",
                    key.name
                ),
            ),
            (Some(idle), None) => {
                finding.cause = Cause::ScaledToZero;
                let detail = format!("{}, which it selects, is scaled to zero.", title(idle));
                (detail, format!("Scale it up: {} --replicas 1", command("scale", idle)))
            }
            _ if self.is_from_files && self.slices(key).next().is_none() => {
                finding.cause = Cause::NoSlices;
                finding.reason = format!(
                    "The manifests have no EndpointSlice for Service {}, so its endpoints are unknown.",
                    key_text(key)
                );
                let detail = "`helm template` and `kubectl get all` print none.".into();
                (detail, "Add the output of `kubectl get endpointslices -A -o yaml`.".into())
            }
            _ if !pods.is_empty() => (
                format!(
                    "Its selector {selector} matches {pods}, but no such pod is running with an address."
                ),
                format!("See why: kubectl -n {namespace} describe pods -l {selector}"),
            ),
            (_, Some(workload)) => (
                format!(
                    "Its selector {selector} fits {}, which has no running pod.",
                    title(workload)
                ),
                format!("See why: {}", command("describe", workload)),
            ),
            _ => (
                match self.has_read_pods {
                    true => format!("Its selector {selector} matches no pod."),
                    false => format!("Its selector is {selector}."),
                },
                format!(
                    "Start its pods, or compare that with their labels: kubectl -n {namespace} get \
                     pods --show-labels"
                ),
            ),
        };
        finding.reason = format!("{} {detail}", finding.reason);
        finding.cure = Some(cure);
    }

    fn explain_unready(&self, finding: &mut Finding, key: &Key) {
        let endpoints = self.slices(key).flat_map(|slice| items(&slice["endpoints"]));
        let leaving = endpoints.filter(|endpoint| endpoint["conditions"]["terminating"] == true);
        let leaving = Vec::from_iter(leaving.flat_map(|one| items(&one["addresses"])).map(text));
        let mut unready = finding.unready.iter();
        finding.cure = Some(
            match unready.find(|one| !leaving.contains(&&*address_text(&one.address))) {
                Some(staying) => readiness_cure(key, staying),
                None => {
                    finding.cause = Cause::Terminating;
                    finding.reason += match finding.unready.len() {
                        1 => " That pod is terminating.",
                        _ => " Those pods are terminating.",
                    };
                    let namespace = &key.namespace;
                    format!(
                        "Wait for a replacement, and see whether one is coming: kubectl -n {namespace} get pods"
                    )
                }
            },
        );
    }
}

//! `autopath @kubernetes` must give each lookup what it gets without.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{pod, with};
use testbed::server;

use super::clients::Clients;
use super::grades::{conclude, differences};
use super::names::{PodDns, SHADOW_DOMAIN, USUAL_POD};
use super::rig::{Rig, Subject};
use super::scenarios::SCENARIOS;
use super::{Tests, play};

/// Each is on a node of its own name, since all the clients have one address.
const PODS: [PodDns; 5] = [
    USUAL_POD,
    PodDns { node: "own-domain", searches: &[SHADOW_DOMAIN], ..USUAL_POD },
    PodDns { node: "two-dots", searches: &[SHADOW_DOMAIN], ndots: 2, ..USUAL_POD },
    PodDns { node: "one-dot", ndots: 1, ..USUAL_POD },
    PodDns {
        node: "own-list",
        cluster_first: false,
        searches: &["shop.svc.cluster.local", SHADOW_DOMAIN],
        ndots: 3,
    },
];

pub fn create_pods(plane: &ControlPlane) -> Result<()> {
    PODS.iter().try_for_each(|dns| plane.api.create_with_status(&manifest(dns)).map(drop))
}

fn manifest(dns: &PodDns) -> Value {
    let options = [json!({"name": "ndots", "value": dns.ndots.to_string()})];
    let spec = json!({
        "nodeName": dns.node,
        "dnsPolicy": if dns.cluster_first { "ClusterFirst" } else { "None" },
        "dnsConfig": {"nameservers": ["127.53.0.1"], "searches": dns.searches, "options": options},
    });
    with(pod(&format!("shop/{}", dns.node), &["127.0.0.1"]), json!({"spec": spec}))
}

pub fn run(tests: &mut Tests, plane: &ControlPlane, clients: &Clients) {
    let all_is_well = SCENARIOS.iter().find(|one| one.name == "all is well").expect("it is listed");
    for pod in PODS {
        tests.test(&format!("autopath for the pod {}", pod.node), || {
            let play =
                |autopath| play(Subject::OnNode { pod, autopath }, all_is_well, plane, clients);
            let (with, rig_with) = play(true)?;
            let (without, rig_without) = play(false)?;
            conclude(differences(&with, &without))?;
            let (fewer, more) = (queries(&rig_with)?, queries(&rig_without)?);
            println!("    {fewer} queries in place of {more}");
            // With a lower `ndots`, the outside names are found at the first try anyway.
            ensure!(fewer < more || pod.ndots < 3, "it saved no query");
            Ok(())
        });
    }
}

fn queries(rig: &Rig) -> Result<f64> {
    let metrics = (rig.server.address.ip(), 9153).into();
    server::metric(metrics, "coredns_dns_requests_total", &[])
}

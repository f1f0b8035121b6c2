//! What a replica asks of the API server, by the API server's own audit log.

use std::time::Instant;

use anyhow::{Result, ensure};
use testbed::cluster::{ControlPlane, objects};
use testbed::wait;

use super::Tests;
use super::stage::{Pod, Service, timed};

const REQUESTS: &str = "coredns_kubernetes_rest_client_requests_total";

pub fn run(tests: &mut Tests, plane: &mut ControlPlane) {
    tests.test("cost: a cut connection is resumed", || cut(plane));
    tests.test("cost: a restart is followed by lists from the cache", || restart(plane));
    tests.test("cost: apiserver_qps, and the client's metrics", || throttled(plane));
}

fn cut(plane: &ControlPlane) -> Result<()> {
    let deleted = Service::create(plane, "before-cut")?;
    let pod = Pod::start(plane)?;
    pod.gains(&Service::create(plane, "last-written")?)?;
    pod.wait_for_metric(REQUESTS, r#"code="200""#, |count| count == 6.0)?;
    let before = plane.dns_requests()?.len();

    pod.relay.close();
    plane.api.delete(&deleted.object)?;
    let added = Service::create(plane, "during-cut")?;
    pod.relay.open();
    timed("caught up", || pod.gains(&added).and(pod.loses(&deleted)))?;
    for resource in ["namespaces", "services", "endpointslices"] {
        pod.server.process.wait_for_log(&format!("following {resource} again"))?;
    }
    let requests = wait::until("a watch and a probe for each resource", || {
        let requests = plane.dns_requests()?.split_off(before);
        ensure!(requests.len() >= 6, "{requests:#?}");
        Ok(requests)
    })?;
    let (watches, probes): (Vec<_>, Vec<_>) = requests.iter().partition(|one| one.is_watch());
    ensure!(watches.len() == 3 && probes.len() == 3, "{requests:#?}");
    ensure!(probes.iter().all(|probe| probe.uri.contains("metadata.name")), "{probes:#?}");
    pod.wait_for_metric(REQUESTS, r#"code="200""#, |count| count == 12.0)?;
    pod.wait_for_metric("portolan_watch_lists_total", "", |lists| lists == 3.0)
}

fn restart(plane: &mut ControlPlane) -> Result<()> {
    let pod = Pod::start(plane)?;
    // This puts etcd's revision past every watch, so that all three expire.
    plane.api.create(&objects::pod("unwatched", &[]))?;
    let before = plane.dns_requests()?.len();
    plane.restart_apiserver()?;
    let added = Service::create(plane, "after-restart")?;
    timed("caught up", || pod.gains(&added))?;
    pod.wait_for_metric("portolan_watch_lists_total", "", |lists| lists == 6.0)?;
    for request in plane.dns_requests()?.split_off(before) {
        let is_from_cache = request.parameter("resourceVersionMatch") == Some("NotOlderThan")
            && request.parameter("limit").is_none();
        let is_probe = request.uri.contains("metadata.name");
        ensure!(request.is_watch() || is_from_cache || is_probe, "{request:?} may go to etcd");
    }
    Ok(())
}

fn throttled(plane: &ControlPlane) -> Result<()> {
    let options = "apiserver_qps 2\n apiserver_burst 1\n apiserver_max_inflight 1";
    let start = Instant::now();
    let pod = Pod::start_with(plane, options, |launch| launch)?;
    let labels = format!(r#"code="200",host="{}",method="GET""#, pod.relay.address);
    pod.wait_for_metric(REQUESTS, &labels, |count| count == 6.0)?;
    ensure!(start.elapsed().as_secs_f64() >= 2.5, "six requests took {:?}", start.elapsed());
    for (name, expected) in [("request_duration", 3.0), ("rate_limiter_duration", 6.0)] {
        let name = format!("coredns_kubernetes_rest_client_{name}_seconds_bucket");
        pod.wait_for_metric(&name, r#"verb="GET",le="+Inf""#, |count| count == expected)?;
    }
    pod.gains(&Service::create(plane, "throttled")?)
}

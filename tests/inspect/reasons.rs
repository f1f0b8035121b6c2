//! Cases in which the first reason to hand would be the wrong one.

use std::process::Command;

use crate::{check, corefile, run};

#[test]
fn a_short_name_is_not_called_an_outside_one() {
    check(
        None,
        "web -n gone          | NXDOMAIN | no-such-namespace | no namespace gone
         web.gone -n shop     | NXDOMAIN | no-such-namespace | no namespace gone
         web.gone -n gone     | NXDOMAIN | no-such-namespace | no namespace gone
         web.gone.$S -n gone  | NXDOMAIN | no-such-namespace | no namespace gone
         web.gone             | OUTSIDE | no-such-namespace | stands for web.gone.$S
         db-0.web.gone.svc    | OUTSIDE | no-such-namespace | no namespace gone
         tempo.logging        | OUTSIDE | no-such-service | no Service tempo
         tempo                | OUTSIDE | short-name | no namespace has a Service
         wiki.corp -n shop    | OUTSIDE | outside | wiki.corp is outside
         example.de           | OUTSIDE | outside | example.de is outside",
    );
}

#[test]
fn a_name_that_the_corefile_denies_is_not_a_missing_service() {
    let directives = "autopath @kubernetes
        acl secret.logging.svc.cluster.local ads.example {; block; }
        acl grafana.logging.svc.cluster.local {; block net 10.244.0.0/16; }
        template ANY ANY bad.shop {; rcode NXDOMAIN; }";
    check(
        Some(&corefile("pods verified", directives)),
        "secret.logging --pod shop/tuned | REFUSED | blocked | from 10.244.3.7
         ads.example --pod shop/tuned    | REFUSED | blocked | from 10.244.3.7
         bad.shop -n logging             | NXDOMAIN | directive | `template`
         grafana -n logging              | NOERROR | found depends-on-client | in 10.244.0.0/16",
    );
}

#[test]
fn missing_endpoints_are_traced_to_their_cause() {
    let files = "--manifests tests/inspect/workloads.yaml --manifests tests/inspect/slices.yaml";
    let table = "paused.apps.$S @   | NXDOMAIN | scaled-to-zero | scale deployment/worker
         dumped.apps.$S @      | NXDOMAIN | no-slices | kubectl get endpointslices
         fronted.apps.$S @     | NOERROR | no-slices | its endpoints are unknown
         astray.apps.$S @      | NXDOMAIN | no-endpoints | selector is app=astrya
         leaving.apps.$S @     | NXDOMAIN | terminating | Wait for a replacement
         old.leaving.apps.$S @ | NXDOMAIN | terminating | That pod is terminating
         10.244.4.3 @          | NXDOMAIN | terminating | That pod is terminating
         rolling.apps.$S @     | NXDOMAIN | no-ready-endpoints | describe pod next";
    check(None, &table.replace('@', files));
}

#[test]
fn the_servers_warnings_are_shown_once() {
    for arguments in [&["records"][..], &["explain", "chart.apps"]] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
        command.args(arguments).args(["--manifests", "tests/inspect/workloads.yaml"]);
        let errors = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(errors.contains("Service apps/chart has no cluster IP yet"), "{errors}");
        assert!(errors.contains("the manifests have no EndpointSlices"), "{errors}");
    }
    let output = run("explain loki", Some(&corefile("labels !absent", "pprof")));
    let errors = String::from_utf8(output.stderr).unwrap();
    for warning in ["`pprof`", "shop/pending has no cluster IP"] {
        assert_eq!(errors.matches(warning).count(), 1, "{errors}");
    }
}

#[test]
fn an_acl_for_a_type_is_not_blamed_on_the_client() {
    check(
        Some(&corefile("", "acl cluster.local {; allow; }; acl {; filter type AAAA A; }")),
        "www.example.com AAAA | NODATA | blocked | every client's AAAA query for www.example.com
         grafana.logging.$S   | NOERROR | found | 10.96.12.34",
    );
}

//! The ground that Kubernetes' DNS conformance tests cover, with exact answers.

use anyhow::Result;

use super::Cluster;
use crate::Tests;

const ZONE: &str = "e2e.svc.cluster.local";

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare()?;
    cluster.apply_fixture("conformance.yaml")?;
    cluster.install_portolan()?;
    let pod = cluster.ready_pod("e2e", "querier")?;
    let regular = cluster.cluster_ip("e2e", "regular")?;
    let api = cluster.cluster_ip("default", "kubernetes")?;

    cluster.test(tests, "the kubernetes Service", || {
        let name = "kubernetes.default.svc.cluster.local";
        cluster.expect(&format!(
            "{name} A               => A {api}
             {name} AAAA            => NODATA
             _https._tcp.{name} SRV => SRV 0 100 443 {name}.
             -x {api}               => PTR {name}."
        ))
    });

    cluster.test(tests, "a ClusterIP Service", || {
        cluster.expect(&format!(
            "regular.{ZONE} A              => A {regular}
             _http._tcp.regular.{ZONE} SRV => SRV 0 100 80 regular.{ZONE}.
             _http._udp.regular.{ZONE} SRV => NXDOMAIN
             -x {regular}                  => PTR regular.{ZONE}."
        ))
    });

    cluster.test(tests, "a headless Service", || {
        cluster.expect(&format!(
            "headless.{ZONE} A              => A {pod}
             _http._tcp.headless.{ZONE} SRV => SRV 0 100 80 first.headless.{ZONE}.
             -x {pod}                       => PTR first.headless.{ZONE}."
        ))
    });

    cluster.test(tests, "partly qualified names", || {
        cluster.expect(&format!(
            "+search regular A                          => A {regular}
             +search regular.e2e A                      => A {regular}
             +search regular.e2e.svc A                  => A {regular}
             +search headless.e2e A                     => A {pod}
             +search kubernetes.default A               => A {api}
             +search _http._tcp.regular.e2e.svc SRV     => SRV 0 100 80 regular.{ZONE}.
             +search _http._tcp.headless SRV            => SRV 0 100 80 first.headless.{ZONE}.
             +search kubernetes A                       => NXDOMAIN"
        ))
    });

    cluster.test(tests, "a pod's hostname, subdomain and address", || {
        let dashed = pod.replace('.', "-");
        cluster.expect(&format!(
            "first.headless.{ZONE} A              => A {pod}
             querier.headless.{ZONE} A            => NXDOMAIN
             {dashed}.e2e.pod.cluster.local A     => A {pod}
             {dashed}.default.pod.cluster.local A => NXDOMAIN"
        ))
    });

    cluster.test(tests, "an ExternalName that changes its target and then its type", || {
        let alias_for = |target: &str, address: &str| {
            cluster.expect(&format!(
                "alias.{ZONE} CNAME => CNAME {target}.
                 alias.{ZONE} A     => CNAME {target}., A {address}"
            ))
        };
        let patch = |spec: &str| {
            cluster.kubectl(&format!(r#"-n e2e patch service alias -p {{"spec":{spec}}}"#))
        };
        alias_for("www.outside.example", "192.0.2.80")?;
        patch(r#"{"externalName":"other.outside.example"}"#)?;
        alias_for("other.outside.example", "192.0.2.81")?;
        patch(r#"{"type":"ClusterIP","externalName":null,"ports":[{"port":80}]}"#)?;
        let address = cluster.cluster_ip("e2e", "alias")?;
        cluster.expect(&format!(
            "alias.{ZONE} CNAME => NODATA
             alias.{ZONE} A     => A {address}"
        ))
    });
    Ok(())
}

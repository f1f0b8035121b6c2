//! Checks what the other suites take for granted.

use std::fs;

use anyhow::{Result, ensure};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::service;
use testbed::server::Launch;
use testbed::upstream::Upstream;
use testbed::{process, sandbox, tools};

use super::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("harness", &[tools::ETCD, tools::KUBE_APISERVER, tools::DIG, tools::COREDNS], run);

fn run(tests: &mut Tests) -> Result<()> {
    tests.test("the sandbox has no way out", || {
        ensure!(process::output(tools::IP.command().args(["route", "show"]))?.is_empty());
        ensure!(
            fs::read_to_string("/etc/resolv.conf")?
                == format!("nameserver {}\n", sandbox::NAMESERVER.ip())
        );
        Ok(())
    });

    let plane = ControlPlane::start()?;
    tests.test("the DNS account may list but not get", || {
        let api = plane.dns_api()?;
        api.get("/api/v1/namespaces")?;
        ensure!(api.request("GET", "/api/v1/namespaces/default", None)?.status == 403);
        Ok(())
    });
    tests.test("CoreDNS runs as in a pod", || {
        plane.api.apply(&service(
            "default/web",
            &["10.96.1.1", "fd00:10:96::101"],
            &["http:80"],
        ))?;
        let _upstream = Upstream::start_at(sandbox::NAMESERVER, "www.example. 60 IN A 192.0.2.1")?;
        let corefile = ". {\n kubernetes cluster.local\n forward . /etc/resolv.conf\n}";
        let coredns = Launch::coredns().corefile(corefile).in_pod(&plane)?.start()?;
        coredns.eventually("web.default.svc.cluster.local AAAA", "AAAA fd00:10:96::101")?;
        coredns.expect("www.example A", "A 192.0.2.1")?;
        coredns.expect("www.example TXT +tcp", "NODATA")?;
        coredns.expect("other.example A", "NXDOMAIN")?;
        Ok(())
    });
    Ok(())
}

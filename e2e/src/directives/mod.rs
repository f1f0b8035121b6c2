//! Gives Portolan and CoreDNS the same Corefile, for each directive that changes answers.

mod cluster;
mod local;
mod replies;
mod rewriting;
mod serving;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use serde_json::json;
use testbed::cluster::objects::{
    endpoint, external_name, headless, host, namespace, pod, service, slice, with,
};
use testbed::cluster::{Api, ControlPlane};
use testbed::compare::{Difference, compare};
use testbed::server::{Launch, Server};
use testbed::upstream::Upstream;
use testbed::{sandbox, tools};

use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new(
    "directives",
    &[tools::ETCD, tools::KUBE_APISERVER, tools::DIG, tools::COREDNS],
    run,
);

/// The pod `apps/client`. Questions come from it with `-b 10.244.0.5`.
const POD: Ipv4Addr = Ipv4Addr::new(10, 244, 0, 5);

/// What `/etc/resolv.conf` leads to.
const WORLD: &str = "
    www.example. 300 IN A 192.0.2.1
    both.example. 300 IN A 192.0.2.2
    both.example. 300 IN AAAA 2001:db8::2
    alias.example. 200 IN CNAME www.example.
    brief.example. 2 IN A 192.0.2.3
    www.example. 300 IN MX 10 mail.example.
    www.example. 300 IN TXT \"outside\"
    lb.example. 300 IN A 198.51.100.1
    wiki.corp.example. 300 IN A 192.0.2.4
    9.2.0.192.in-addr.arpa. 300 IN PTR nine.example.";

/// Where a Corefile can find another upstream.
const OTHER_UPSTREAM: &str = "127.0.0.77:53";
const OTHER_WORLD: &str = "www.example. 60 IN A 198.51.100.77\na.stub. 60 IN A 198.51.100.78";

struct Case {
    name: &'static str,
    corefile: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// The address that both servers are asked at.
    at: IpAddr,
    /// A question a line, each with the answer that both must give: `QUESTION => SUMMARY`.
    /// `<svc>` stands for `svc.cluster.local.`.
    same: &'static str,
    /// Why the replies to `same` agree only in their codes and data.
    details_differ: Option<&'static str>,
    differences: &'static [Difference<'static>],
}

impl Case {
    const PLAIN: Self = Self {
        name: "",
        corefile: "",
        files: &[],
        at: IpAddr::V4(Ipv4Addr::LOCALHOST),
        same: "",
        details_differ: None,
        differences: &[],
    };

    fn run(&self, plane: &ControlPlane) -> Result<()> {
        let ours = self.start(Launch::portolan(), plane)?;
        let theirs = self.start(Launch::coredns(), plane)?;
        let same = self.same.replace("<svc>", "svc.cluster.local.");
        let lines = same.lines().map(str::trim).filter(|line| !line.is_empty());
        let (questions, answers): (Vec<_>, Vec<_>) =
            lines.map(|line| line.split_once(" => ").unwrap_or((line, "an answer"))).unzip();
        let whole = if self.details_differ.is_some() { &[][..] } else { &questions };
        compare(ours.address, theirs.address, whole, self.differences)?;
        // Two servers that both failed would agree too.
        for (question, answer) in questions.iter().zip(answers) {
            ours.expect(question, answer)?;
            if let Some(reason) = self.details_differ {
                let context = || format!("CoreDNS differs by more than is listed: {reason}");
                theirs.expect(question, answer).with_context(context)?;
            }
        }
        Ok(())
    }

    fn start(&self, launch: Launch, plane: &ControlPlane) -> Result<Server> {
        let launch = self.files.iter().fold(launch, |launch, (name, text)| launch.file(name, text));
        let mut server =
            launch.corefile(self.corefile).env("STUB", OTHER_UPSTREAM).in_pod(plane)?.start()?;
        server.address = SocketAddr::new(self.at, server.address.port());
        if self.corefile.contains("kubernetes") {
            server.eventually("web.apps.svc.cluster.local A", "A 10.96.1.7")?;
        }
        Ok(server)
    }
}

fn run(tests: &mut Tests) -> Result<()> {
    let plane = ControlPlane::start()?;
    fill(&plane.api)?;
    sandbox::own_address(POD.into())?;
    let _world = Upstream::start_at(sandbox::NAMESERVER, WORLD)?;
    let _other = Upstream::start_at(OTHER_UPSTREAM.parse()?, OTHER_WORLD)?;
    for case in [serving::CASES, local::CASES, replies::CASES, rewriting::CASES, cluster::CASES]
        .into_iter()
        .flatten()
    {
        tests.test(case.name, || case.run(&plane));
    }
    Ok(())
}

fn fill(api: &Api) -> Result<()> {
    let shown = || json!({"metadata": {"labels": {"dns": "shown"}}});
    let balancer = |name, ip, ingress| {
        let extra = json!({
            "spec": {"type": "LoadBalancer"},
            "status": {"loadBalancer": {"ingress": [ingress]}},
        });
        with(service(name, &[ip], &["http:80"]), extra)
    };
    let of_pod = json!({"targetRef": {"kind": "Pod", "namespace": "data", "name": "worker-x1"}});
    let web = with(service("apps/web", &["10.96.1.7"], &["http:80"]), shown());
    let with_status = [
        balancer("apps/front", "10.96.1.10", json!({"ip": "203.0.113.10"})),
        balancer("apps/hosted", "10.96.1.11", json!({"hostname": "lb.example"})),
        pod("apps/client", &[&POD.to_string()]),
    ];
    let plain = [
        with(namespace("apps"), shown()),
        namespace("data"),
        with(web, json!({"spec": {"externalIPs": ["203.0.113.7"]}})),
        with(slice("apps/web-1", "web", &["http:80"], &[endpoint("10.244.1.1")]), shown()),
        service("data/db", &["10.96.1.8"], &["sql:5432"]),
        headless("data/peers", &["raft:7000"]),
        slice(
            "data/peers-1",
            "peers",
            &["raft:7000"],
            &[host("peer-0", "10.244.2.1"), with(endpoint("10.244.2.2"), of_pod)],
        ),
        external_name("apps/outside", "www.example"),
    ];
    for object in &plain {
        api.create(object)?;
    }
    for object in &with_status {
        api.create_with_status(object)?;
    }
    Ok(())
}

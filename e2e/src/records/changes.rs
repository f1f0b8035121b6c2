//! Records follow the API server while Portolan runs.

use anyhow::Result;
use serde_json::json;
use testbed::cluster::Api;
use testbed::cluster::objects::*;
use testbed::server::Server;

use super::fixture::backed;
use crate::Tests;

pub fn run(tests: &mut Tests, api: &Api, server: &Server) {
    let live = Live { api, server };
    tests.test("a Service comes, changes and goes", || live.service());
    tests.test("a Service changes its target and then its type", || live.alias());
    tests.test("endpoints scale and change readiness", || live.endpoints());
    tests.test("deleting a slice keeps what another holds", || live.overlap());
    tests.test("a slice comes before its Service, outlives it and moves", || live.slices());
    tests.test("an odd slice affects only its own names", || live.odd_slice());
    tests.test("a namespace comes and goes", || live.namespaces());
    tests.test("a pod's name lasts while it runs", || live.pods());
    tests.test("a burst of changes all arrive", || live.burst());
}

struct Live<'a> {
    api: &'a Api,
    server: &'a Server,
}

impl Live<'_> {
    /// Waits for the answer to `name TYPE`, a name under `shop.svc.cluster.local`.
    fn becomes(&self, question: &str, answer: &str) -> Result<()> {
        self.server
            .eventually(&question.replacen(' ', ".shop.svc.cluster.local ", 1), answer)
            .map(drop)
    }

    fn service(&self) -> Result<()> {
        self.becomes("cart A", "NXDOMAIN")?;
        let cart = self.api.create(&service("shop/cart", &["10.96.2.1"], &["http:80"]))?;
        self.becomes("cart A", "A 10.96.2.1")?;
        self.server.expect("-x 10.96.2.1", "PTR cart.shop.svc.cluster.local.")?;

        self.api
            .patch(&cart, &service("shop/cart", &["10.96.2.1", "fd00:10:96::201"], &["grpc:90"]))?;
        self.becomes("cart AAAA", "AAAA fd00:10:96::201")?;
        self.becomes("_grpc._tcp.cart SRV", "SRV 0 100 90 cart.shop.svc.cluster.local.")?;
        self.becomes("_http._tcp.cart SRV", "NXDOMAIN")?;

        self.api.delete(&cart)?;
        self.becomes("cart A", "NXDOMAIN")?;
        self.server.expect("-x 10.96.2.1", "NXDOMAIN").map(drop)
    }

    fn alias(&self) -> Result<()> {
        self.api.create(&external_name("shop/mail", "www.example"))?;
        self.becomes("mail A", "CNAME www.example., A 192.0.2.1")?;
        self.api.apply(&external_name("shop/mail", "api.example"))?;
        self.becomes("mail A", "CNAME api.example., A 192.0.2.2")?;
        self.api.apply(&service("shop/mail", &["10.96.2.2"], &["25"]))?;
        self.becomes("mail A", "A 10.96.2.2")
    }

    fn endpoints(&self) -> Result<()> {
        let set = |endpoints: &[_]| self.api.apply(&backed("queue", endpoints)[1]);
        let (first, second) = (host("queue-0", "10.244.20.1"), host("queue-1", "10.244.20.2"));
        self.api.create_all(backed("queue", std::slice::from_ref(&first)))?;
        self.becomes("queue A", "A 10.244.20.1")?;
        set(&[first.clone(), second.clone()])?;
        self.becomes("queue A", "A 10.244.20.1, A 10.244.20.2")?;
        set(&[unready(first), second])?;
        self.becomes("queue-0.queue A", "NXDOMAIN")?;
        self.becomes("queue A", "A 10.244.20.2")?;
        set(&[host("queue-1", "10.244.20.3")])?;
        self.becomes("queue-1.queue A", "A 10.244.20.3")?;
        self.server.expect("-x 10.244.20.2", "NXDOMAIN")?;
        set(&[])?;
        self.becomes("queue A", "NXDOMAIN")
    }

    fn overlap(&self) -> Result<()> {
        let more = slice(
            "shop/pool-more",
            "pool",
            &["7000"],
            &["10.244.21.1", "10.244.21.2"].map(endpoint),
        );
        self.api.create_all(backed("pool", &[endpoint("10.244.21.1")]))?;
        self.api.create(&more)?;
        self.becomes("pool A", "A 10.244.21.1, A 10.244.21.2")?;
        self.api.delete(&more)?;
        self.becomes("pool A", "A 10.244.21.1")?;
        self.server
            .expect("-x 10.244.21.1", "PTR 10-244-21-1.pool.shop.svc.cluster.local.")
            .map(drop)
    }

    fn slices(&self) -> Result<()> {
        let [blue, its_slice] = backed("blue", &[host("app", "10.244.22.1")]);
        self.api.create(&its_slice)?;
        for _ in 0..2 {
            self.api.create(&blue)?;
            self.becomes("blue A", "A 10.244.22.1")?;
            self.api.delete(&blue)?;
            self.becomes("blue A", "NXDOMAIN")?;
            self.server.expect("-x 10.244.22.1", "NXDOMAIN")?;
        }
        self.api.create_all([blue, headless("shop/green", &["7000"])])?;
        self.becomes("blue A", "A 10.244.22.1")?;
        self.api.patch(
            &its_slice,
            &json!({"metadata": {"labels": {"kubernetes.io/service-name": "green"}}}),
        )?;
        self.becomes("green A", "A 10.244.22.1")?;
        self.becomes("blue A", "NXDOMAIN")?;
        self.server.expect("-x 10.244.22.1", "PTR app.green.shop.svc.cluster.local.").map(drop)
    }

    fn odd_slice(&self) -> Result<()> {
        let endpoints = ["10.244.23.1", "10.244.023.010"].map(endpoint);
        self.api.create(&headless("shop/odd", &["any:7000"]))?;
        self.api.create(&slice("shop/odd", "odd", &["any:"], &endpoints))?;
        self.becomes("odd A", "A 10.244.23.1, A 10.244.23.10")?;
        self.becomes("odd SRV", "NODATA")?;
        self.becomes("web A", "A 10.96.1.1")
    }

    fn namespaces(&self) -> Result<()> {
        let question = "brief.svc.cluster.local A";
        self.server.expect(question, "NXDOMAIN")?;
        self.api.create(&namespace("brief"))?;
        self.server.eventually(question, "NODATA")?;
        // What the namespace controller would do once it had emptied it.
        let mut ending = self.api.delete(&namespace("brief"))?;
        ending["spec"]["finalizers"] = json!([]);
        self.api.request("PUT", "/api/v1/namespaces/brief/finalize", Some(&ending))?.text()?;
        self.server.eventually(question, "NXDOMAIN").map(drop)
    }

    fn pods(&self) -> Result<()> {
        let question = "10-244-24-1.shop.pod.cluster.local A";
        let [job, heir] = ["shop/job", "shop/heir"].map(|name| pod(name, &["10.244.24.1"]));
        let run = |pod| {
            self.api.create_with_status(pod)?;
            self.server.eventually(question, "A 10.244.24.1")
        };
        run(&job)?;
        self.api.set_status(&with(job.clone(), json!({"status": {"phase": "Failed"}})))?;
        self.server.eventually(question, "NXDOMAIN")?;
        run(&heir)?;
        self.api.delete(&heir)?;
        self.server.eventually(question, "NXDOMAIN").map(drop)
    }

    fn burst(&self) -> Result<()> {
        let addresses: Vec<_> = (1..=200).map(|n| format!("10.244.25.{n}")).collect();
        let slices = addresses
            .iter()
            .map(|ip| slice(&format!("shop/burst-{ip}"), "burst", &["7000"], &[endpoint(ip)]));
        self.api.create(&headless("shop/burst", &["7000"]))?;
        self.api.create_all(slices)?;
        self.becomes("burst A", &format!("A {}", addresses.join(", A ")))
    }
}

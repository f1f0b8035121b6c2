//! `portolan uses` and `ui` on a real Deployment's lookups, through port-forwarding.

use std::process::Command;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::process::output;
use testbed::{http, server, wait};

use super::Cluster;
use super::cluster::TIMEOUT;
use crate::ui::page::Page;

const DB: &str = "db.data.svc.cluster.local";

/// The Deployment `shop/web`, which looks names up only when it is told to.
pub struct Shop<'a> {
    cluster: &'a Cluster,
    pod: String,
    rounds: u64,
    /// When the first round began, and when the last did.
    first: u64,
    last: u64,
}

impl<'a> Shop<'a> {
    pub fn start(cluster: &'a Cluster) -> Result<Self> {
        cluster.apply_fixture("shop.yaml")?;
        cluster.kubectl(&format!("-n shop rollout status deployment/web --timeout {TIMEOUT:?}"))?;
        let pod = cluster.get("shop", "pods", ".items[0].metadata.name")?;
        let now = UNIX_EPOCH.elapsed()?.as_secs();
        Ok(Self { cluster, pod, rounds: 0, first: now, last: now })
    }

    /// Makes one round of lookups through glibc, and checks the record.
    pub fn look_up(&mut self) -> Result<()> {
        (self.rounds, self.last) = (self.rounds + 1, UNIX_EPOCH.elapsed()?.as_secs());
        let names = "db.data db.data db.data www.outside.example api.pay.example api.pay.example";
        let script = format!("for name in {names}; do resolve-glibc $name; done; true");
        self.cluster.in_pod(&format!("shop/{}", self.pod), &script)?;
        self.check()
    }

    /// Each question must show every round so far, exactly once.
    pub fn check(&self) -> Result<()> {
        for (question, name, lookups, failed) in [
            ("service/data/db", DB, 3, 0),
            (".outside.example -n shop --since 1h", "www.outside.example", 1, 0),
            ("192.0.2.80 --workload deployment/web", "www.outside.example", 1, 0),
            ("-n shop --failed", "api.pay.example", 2, 2),
        ] {
            // A record that a pod hands over takes a moment to reach its heir.
            let report = wait::until(question, || {
                let report = self.uses(question)?;
                let total = report["uses"][0]["lookups"]["total"].as_u64();
                ensure!(total >= Some(lookups * self.rounds), "{report:#}");
                Ok(report)
            })?;
            let rows = report["uses"].as_array().context("there are no uses")?.iter().map(|row| {
                let (total, pod) = (&row["lookups"]["total"], &row["pods"][0]["name"]);
                json!([row["workload"], pod, row["name"], total, row["failed"]])
            });
            let web = json!({"namespace": "shop", "kind": "Deployment", "name": "web"});
            let expected =
                json!([web, self.pod, name, lookups * self.rounds, failed * self.rounds]);
            ensure!(rows.eq([expected]), "{question}: {report:#}");
            let since = report["uses"][0]["failing_since"].as_u64();
            ensure!(since.is_some_and(|since| since >= self.first) == (failed > 0), "{report:#}");
            let complete = report["complete_since"].as_u64();
            ensure!(complete.is_some_and(|since| since <= self.last), "{question}: {report:#}");
        }
        let unused = &self.uses("--unused -n data")?["unused"];
        ensure!(unused[0]["name"] == "old-db" && unused[1].is_null(), "{unused}");
        Ok(())
    }

    /// The page must answer each question too, from a link on its map or from its search.
    pub fn browse(&mut self) -> Result<()> {
        let mut ui = Command::new(server::portolan_binary());
        ui.args(["ui", "--cluster", "--kubeconfig"]).arg(&self.cluster.kubeconfig);
        let page = Page::of(ui)?;
        let get = |path: &str| http::get(page.address, path)?.text();
        let map = get("/")?;
        for (link, answer) in [
            ("/?service=data/db", "1 workload in 1 namespace looked it up"),
            ("/?name=www.outside.example", &self.pod),
            ("/?namespace=shop", "api.pay.example has failed since"),
            ("/?address=192.0.2.80", "www.outside.example"),
        ] {
            ensure!(map.contains(&format!("href=\"{link}\"")), "the map lacks {link}: {map}");
            let view = get(link)?;
            ensure!(view.contains(answer) && view.contains("shop/web"), "{link} shows {view}");
        }
        let explained = get(&format!("/explain?name=db.data&namespace=shop&pod={}", self.pod))?;
        ensure!(explained.contains("Service data/db"), "{explained}");
        Ok(())
    }

    fn uses(&self, words: &str) -> Result<Value> {
        let mut uses = Command::new(server::portolan_binary());
        uses.arg("uses").args(words.split(' ')).args(["--cluster", "-o", "json", "--kubeconfig"]);
        Ok(serde_json::from_str(&output(uses.arg(&self.cluster.kubeconfig))?)?)
    }
}

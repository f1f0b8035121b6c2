//! What 1,000 policies and a list of two million names cost.

use std::fmt::Write;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Result, ensure};
use portolan_load::PATIENCE;
use portolan_load::questions::Mix;
use portolan_load::udp::lookup;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use testbed::{sandbox, wait};

use super::Bench;
use super::rounds::Lane;
use super::servers::{Contender, Kind, Running};
use super::targets::{LIST_LOAD, LIST_MEMORY, LIST_PEAK, WITH_POLICIES, WITHOUT_POLICIES};
use crate::rig::dns::{Cache, Corefile, probe};
use crate::rig::usage::{anonymous_mib, cpu_since_launch, peak_resident_mib};

const POLICIES: usize = 1_000;
/// Those that select every namespace. Each of the rest selects one.
const SHARED_POLICIES: usize = 10;
const NAMES: usize = 2_000_000;
/// The upstream has it, so only the list can deny it.
const LISTED: &str = "listed.popular.example";
const MB_PER_MIB: f64 = 1.048_576;

impl Bench {
    pub fn policy(&self) -> Result<()> {
        let folder = sandbox::scratch("policy")?;
        sandbox::write(folder.join("cluster.json"), manifests().to_string())?;
        sandbox::write(folder.join("small"), LISTED)?;
        sandbox::write(folder.join("large"), large_list())?;
        let (mut fleet, mut lanes) = (Vec::new(), Vec::new());
        for who in self.chosen(&[Kind::Portolan]) {
            for _ in 0..self.options.rounds.min(3) {
                self.load_list(&who, &folder)?;
            }
            for (measure, list) in [(WITHOUT_POLICIES, None), (WITH_POLICIES, Some("large"))] {
                let running = self.start_with_list(&who, &folder, list)?;
                lanes.push(Lane::new(measure, &running, Mix::popular_outside()));
                fleet.push(running);
            }
        }
        self.race_cached(&mut lanes)
    }

    /// The list's time and memory are those beyond a server whose list has one name.
    fn load_list(&self, who: &Contender, folder: &Path) -> Result<()> {
        let costs = |list| -> Result<_> {
            let server = self.start_with_list(who, folder, Some(list))?;
            let pid = server.pid();
            Ok((cpu_since_launch(pid), anonymous_mib(pid)?, peak_resident_mib(pid)?))
        };
        let ((base_cpu, base_memory, _), (cpu, memory, peak)) = (costs("small")?, costs("large")?);
        self.record(LIST_LOAD, who, cpu.saturating_sub(base_cpu).as_secs_f64() * 1e3);
        self.record(LIST_MEMORY, who, (memory - base_memory) * MB_PER_MIB);
        self.record(LIST_PEAK, who, peak * MB_PER_MIB);
        Ok(())
    }

    /// With no list, the server has no `dns_policy` either.
    fn start_with_list(
        &self,
        who: &Contender,
        folder: &Path,
        list: Option<&str>,
    ) -> Result<Running> {
        let mut corefile = Corefile::new(Cache::Everything);
        if let Some(list) = list {
            corefile.more = format!("dns_policy {{\nlist bad {}\n}}", folder.join(list).display());
        }
        let address = sandbox::address();
        let launch = self.launch(who, address, &self.cores.server.to_string());
        let launch = launch.corefile(&corefile.text()).arg(format!("-dns.port={}", address.port()));
        let launch = launch.env("PORTOLAN_TOP", sandbox::address().to_string());
        let server = launch.arg("--manifests").arg(folder.join("cluster.json")).spawn()?;
        wait::until("the server", || {
            ensure!(probe(corefile.ready, "/ready"), "it is not ready");
            Ok(())
        })?;
        for name in [LISTED, "unlisted.example"] {
            let is_denied = lookup(address, name, PATIENCE)?.1.is_empty();
            ensure!(is_denied == list.is_some(), "the policies do not decide on {name}");
        }
        Ok(Running { who: who.clone(), server, corefile: Some(corefile) })
    }
}

/// The clients are pods, spread over the namespaces. Their names pass each shared policy, and the
/// list, before their own policy allows them.
fn manifests() -> Value {
    let policy = |number: usize| {
        let own = format!("team-{number}");
        let mut names = Vec::from_iter((0..10).map(|n| format!("*.vendor-{n}.{own}.example")));
        let (subject, rules) = if number < SHARED_POLICIES {
            let mut rule = json!({"action": "Deny", "domainNames": names});
            if number == 0 {
                rule["lists"] = json!(["bad"]);
            }
            (json!({}), json!([rule]))
        } else {
            names.push("*.popular.example".into());
            let allow = json!({"action": "Allow", "domainNames": names});
            let subject = json!({"matchLabels": {"kubernetes.io/metadata.name": own}});
            (subject, json!([allow, {"action": "Deny", "domainNames": ["*"]}]))
        };
        let spec = json!({"priority": number, "subject": {"namespaces": subject}, "rules": rules});
        json!({"kind": "ClusterDNSPolicy", "metadata": {"name": own}, "spec": spec})
    };
    let pod = |(number, address): (usize, Ipv4Addr)| {
        let namespace = format!("team-{}", SHARED_POLICIES + number % (POLICIES - SHARED_POLICIES));
        let metadata = json!({"namespace": namespace, "name": format!("client-{number}")});
        json!({"kind": "Pod", "metadata": metadata, "status": {"podIP": address}})
    };
    let pods = portolan_load::clients().chain([Ipv4Addr::LOCALHOST]).enumerate().map(pod);
    json!({"kind": "List", "items": Vec::from_iter((0..POLICIES).map(policy).chain(pods))})
}

/// Random letters, in names of 21 characters on average, as long as those of published lists.
fn large_list() -> String {
    let (mut random, mut text) = (StdRng::seed_from_u64(1), format!("||{LISTED}^\n"));
    for number in 1..NAMES {
        text += "||";
        let labels = if number % 2 == 0 { &[3..=9, 8..=18][..] } else { &[8..=20] };
        for lengths in labels {
            let len = random.random_range(lengths.clone());
            text.extend((0..len).map(|_| random.random_range('a'..='z')).chain(['.']));
        }
        _ = writeln!(
            text,
            "{}^",
            ["com", "com", "com", "net", "org", "xyz", "info", "ru"][number / 2 % 8]
        );
    }
    text
}

//! The example's cluster: its workloads, the names that they use, and what goes wrong.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::Ipv4Addr;

use portolan_admin::uses::{Service, Verdict, Workload};

pub const DOMAIN: &str = "cluster.local";

/// The upstream fails for names that start so.
const BROKEN: [&str; 2] = ["api.pay.", "api.old-"];

/// The name of a Service that does not exist.
const TYPO: &str = "warehose";

/// Every address of 127.0.0.0/8 is this machine's, so each pod can ask from its own.
const FIRST_POD: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 2);

pub const TEMPLATE_HASH: &str = "7d4b9c";

pub struct Client {
    pub workload: Workload,
    pub pods: Vec<(String, Ipv4Addr)>,
    pub habits: Vec<Habit>,
}

pub struct Habit {
    /// As the program writes it.
    pub name: String,
    pub per_minute: u64,
    /// The Service that it means, unless it is an outside name.
    pub service: Option<Service>,
}

impl Habit {
    pub fn is_typo(&self) -> bool {
        self.name.starts_with(TYPO)
    }
}

pub fn is_broken(name: &str) -> bool {
    BROKEN.iter().any(|start| name.starts_with(start))
}

/// The same number for the same `seed`, in every run.
pub fn scatter(seed: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish()
}

/// An address that is kept for documentation (RFC 5737).
pub fn outside_address(name: &str) -> Ipv4Addr {
    Ipv4Addr::new(203, 0, 113, 1 + (scatter(name) % 254) as u8)
}

pub fn cluster_ip(service: &Service) -> Ipv4Addr {
    (Ipv4Addr::new(10, 96, 0, 0).to_bits() + (scatter(service) % (1 << 20)) as u32).into()
}

/// The shop, and as many further workloads as make `count`.
pub fn clients(count: usize) -> Vec<Client> {
    let table = include_str!("../../assets/example.txt").lines().skip(1).map(String::from);
    let mut lines: Vec<_> = table.collect();
    lines.extend((0..count.saturating_sub(lines.len())).map(generated));
    let mut addresses = (FIRST_POD.to_bits()..).map(Ipv4Addr::from);
    lines.iter().filter_map(|line| client(line, &mut addresses)).collect()
}

/// A line like those of example.txt. Each namespace has twenty workloads.
fn generated(number: usize) -> String {
    const TEAMS: [&str; 10] = [
        "ads", "billing", "fleet", "growth", "identity", "maps", "media", "orders", "risk",
        "support",
    ];
    const STAGES: [&str; 5] = ["eu", "us", "asia", "staging", "dev"];
    const APPS: [&str; 10] =
        ["api", "web", "worker", "store", "index", "sync", "gateway", "export", "notify", "admin"];
    const VENDORS: [&str; 6] = ["cloud", "mail", "flags", "geo", "logs", "sms"];
    let (space, own) = (number / 20, number % 20);
    let namespace = format!("{}-{}-{}", TEAMS[space % 10], STAGES[space / 10 % 5], space / 50 + 1);
    let app = |n: usize| format!("{}{}", APPS[n % 10], if n % 20 < 10 { "" } else { "-v2" });
    let pick = |salt: u8, below: usize| scatter((number, salt)) as usize % below;
    let rate = |salt| 1 + pick(salt, 4 + scatter(space) as usize % 40);
    let shared = ["db.data", "cache.data", "queue.data", "prometheus.platform"][pick(0, 4)];
    let (age, vendor) = (if number % 499 == 250 { "old-" } else { "" }, VENDORS[pick(1, 6)]);
    let outside = format!("api.{age}{vendor}{}.example", 1 + pick(2, 8) * pick(3, 8));
    format!(
        "{namespace} Deployment {} 1 {}={} {shared}={} {outside}={}",
        app(own),
        app(own + 1 + pick(4, 9)),
        rate(5),
        rate(6),
        rate(7)
    )
}

fn client(line: &str, addresses: &mut impl Iterator<Item = Ipv4Addr>) -> Option<Client> {
    let mut words = line.split_whitespace();
    let workload = Workload::new(words.next()?, words.next()?, words.next()?);
    let pod = |(place, address)| {
        let suffix = match workload.kind.as_str() {
            "StatefulSet" => format!("{place}"),
            _ => format!("{:05x}", scatter(address) % 0x10_0000),
        };
        (format!("{}-{suffix}", owner(&workload).1), address)
    };
    let pods = addresses.take(words.next()?.parse().ok()?).enumerate().map(pod).collect();
    let habit = |word: &str| {
        let (name, rate) = word.split_once('=')?;
        let (service, namespace) = name.split_once('.').unwrap_or((name, &workload.namespace));
        let service = Service { namespace: namespace.into(), name: service.into() };
        let service = (!name.ends_with(".example")).then_some(service);
        Some(Habit { name: name.into(), per_minute: rate.parse().ok()?, service })
    };
    let habits = words.map(habit).collect::<Option<_>>()?;
    Some(Client { workload, pods, habits })
}

/// The kind and name of what owns a workload's pods.
pub fn owner(workload: &Workload) -> (&str, String) {
    let name = &workload.name;
    match workload.kind.as_str() {
        "Deployment" => ("ReplicaSet", format!("{name}-{TEMPLATE_HASH}")),
        "CronJob" => ("Job", format!("{name}-29453760")),
        kind => (kind, name.clone()),
    }
}

/// The policy, rule and verdict that a name of example.txt meets.
pub fn decision(name: &str) -> Option<(&'static str, &'static str, Verdict)> {
    match name {
        "paste.example" => Some(("payments", "2", Verdict::Denied)),
        "telemetry.vendor.example" => Some(("no-telemetry", "1", Verdict::WouldDeny)),
        _ => None,
    }
}

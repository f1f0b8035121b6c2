//! A query that passes many rules, and the loading of large files.

use anyhow::{Result, ensure};
use portolan_load::udp::Pace;
use portolan_load::zone;

use super::super::results::median;
use super::super::rounds::IN_FLIGHT;
use super::{ASKED, Features, SAMPLES, ask, hosts_file, micros_for_each, questions};
use crate::rig::dns::gives;
use crate::rig::usage::cpu_since_launch;

const RULES: [u32; 2] = [10, 1_000];
const NAMES: [u32; 2] = [ASKED, zone::HOSTS];

/// Answers the A queries, after the templates that do not.
const TEMPLATE: &str = r#"template IN A {
    match ^host-0000(?P<n>[0-9])[.]
    answer "{{ .Name }} 60 IN A 10.0.0.{{ .Group.n }}"
}"#;

/// The Corefile for a number of rules.
type Corefile = fn(u32) -> String;

/// No rule takes the queries, so they show what every other name pays for the rules.
const CASES: [(&str, &str, Corefile); 8] = [
    ("exact `rewrite`", "rules", |count| {
        block(&each(count, |n| format!("rewrite name app-{n}.corp.example web.shop.example")))
    }),
    ("suffix `rewrite`", "rules", |count| {
        block(&each(count, |n| format!("rewrite name suffix .team-{n}.example .shop.example")))
    }),
    ("regex `rewrite`", "rules", regex_rewrites),
    ("`acl` by client", "networks", |count| {
        block(&format!("acl {{\n{}}}", each(count, |n| format!("block net {}", network(n)))))
    }),
    ("`acl` by name", "zones", |count| {
        block(&each(count, |n| format!("acl team-{n}.example {{\nblock\n}}")))
    }),
    ("`template`", "patterns", |count| {
        let other =
            |n| format!("template IN A {{\nmatch ^(.*)[.]team-{n}[.]example[.]$\nfallthrough\n}}");
        block(&(each(count - 1, other) + TEMPLATE))
    }),
    ("`view`", "views", |count| {
        let view =
            |n| format!(". {{\nview v{n} {{\nexpr incidr(client_ip(), '{}')\n}}\n}}", network(n));
        each(count, view) + &block("")
    }),
    ("server blocks", "zones", |count| {
        each(count, |n| format!("team-{n}.example {{\nwhoami\n}}")) + &block("")
    }),
];

pub fn regex_rewrites(count: u32) -> String {
    let rule = |n| {
        format!(r"rewrite name regex (.*)\.team-{n}\.example\.$ {{1}}.shop.example answer auto")
    };
    block(&each(count, rule))
}

fn block(directives: &str) -> String {
    format!(". {{\n{directives}\nhosts names\n}}\n")
}

fn each(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn network(n: u32) -> String {
    format!("10.{}.{}.0/24", n / 256, n % 256)
}

impl Features<'_> {
    pub(super) fn directives(&mut self) -> Result<()> {
        self.query_row("`hosts`", NAMES, "names", |count| (block(""), count))?;
        CASES.into_iter().try_for_each(|(title, unit, corefile)| {
            self.query_row(title, RULES, unit, |count| (corefile(count), ASKED))
        })
    }

    /// `set_up` gives the Corefile and the number of hosts.
    fn query_row(
        &mut self,
        title: &str,
        sizes: [u32; 2],
        unit: &str,
        set_up: impl Fn(u32) -> (String, u32),
    ) -> Result<()> {
        let mixes = sizes.map(|size| questions(set_up(size).1));
        self.row(&format!("A query, {title}, µs"), sizes, unit, |this, who, size| {
            let (corefile, hosts) = set_up(size);
            let launch = this.launch(who).corefile(&corefile).file("names", &hosts_file(hosts));
            let (server, mut mix) = (launch.start()?, mixes[usize::from(size == sizes[1])].clone());
            micros_for_each(&server, || ask(&server, &mut mix, Pace::Window(IN_FLIGHT)))
        })
    }

    pub(super) fn loading(&mut self) -> Result<()> {
        self.start_row("a hosts file", NAMES, "names", |count| (block(""), hosts_file(count)))?;
        self.start_row("a zone file", NAMES, "names", |count| {
            let corefile = format!("{} {{\nfile names\n}}", zone::ORIGIN);
            let (whole, left_out) = (zone::file(), (zone::HOSTS - count) as usize);
            let lines = whole.split_inclusive('\n');
            (corefile, lines.clone().take(lines.count() - left_out).collect())
        })?;
        self.start_row("regex `rewrite`", RULES, "rules", |n| {
            (regex_rewrites(n), hosts_file(ASKED))
        })
    }

    /// `set_up` gives the Corefile and the file of names.
    fn start_row(
        &mut self,
        title: &str,
        sizes: [u32; 2],
        unit: &str,
        set_up: impl Fn(u32) -> (String, String),
    ) -> Result<()> {
        self.row(&format!("Starting with {title}, ms"), sizes, unit, |this, who, size| {
            let ((corefile, names), (name, address)) = (set_up(size), zone::host(0));
            let start = |_| {
                let server = this.launch(who).corefile(&corefile).file("names", &names).start()?;
                ensure!(gives(server.address, &name, address), "it does not give {name}");
                Ok(cpu_since_launch(server.process.id()).as_secs_f64() * 1e3)
            };
            Ok(median((0..SAMPLES).map(start).collect::<Result<Vec<_>>>()?.into_iter()))
        })
    }
}

//! Follows docs/guide/recipes.md: each recipe's values go through Helm, and its commands must print
//! what the page says. Each runs on the chart's own Corefile, and beside kubeadm's with a stub domain.

mod page;
mod rendered;
mod shell;

use std::fs::{self, File};
use std::io::Write;

use anyhow::{Context, Result, ensure};
use testbed::process::output;
use testbed::server::Launch;
use testbed::upstream::Upstream;
use testbed::{sandbox, tools, workspace};

use self::page::{Recipe, Step};
use self::rendered::{Pod, template};
use super::chart::{NODE, merged};
use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("recipes", &[tools::HELM, tools::DIG], run);

const OUTSIDE: &str = "www.example.com. 3600 IN A 192.0.2.80
    www.example.com. 3600 IN AAAA 2001:db8::80
    login.example.com. 3600 IN A 192.0.2.90";

const CORPORATE: &str = "wiki.corp.example. 60 IN A 10.0.5.1
    wiki.corp.example. 60 IN AAAA fd00::5:1
    app.corp.example. 60 IN A 10.0.5.2
    ci.dev.corp.example. 60 IN A 10.0.5.3";

/// Its stub domain is corp.example.
pub const KUBEADM: &str = include_str!("kubeadm.Corefile");

fn run(tests: &mut Tests) -> Result<()> {
    for (_, address) in shell::PLACES {
        sandbox::own_address(address.parse()?)?;
    }
    // The sandbox stands for the node, whose search domain the kubelet gives to each pod.
    writeln!(File::options().append(true).open("/etc/resolv.conf")?, "search node.example")?;
    let outside = Upstream::start_at(sandbox::NAMESERVER, OUTSIDE)?;
    let mut corporate = Vec::new();
    for address in [[10, 0, 0, 53], [10, 0, 1, 53]] {
        sandbox::own_address(address.into())?;
        corporate.push(Upstream::start_at((address, 53).into(), CORPORATE)?);
    }

    let text = fs::read_to_string(workspace::root().join("docs/guide/recipes.md"))?;
    let recipes = page::recipes(&text);
    let combined = page::recipes(include_str!("combined.md"));
    for recipe in recipes.iter().chain(&combined) {
        tests.test(recipe.title, || follow(recipe, recipe.values, &outside));
        let beside = format!("corefile: {KUBEADM:?}\n{}", recipe.values);
        tests.test(&format!("{}, beside a Corefile", recipe.title), || {
            follow(recipe, &beside, &outside)
        });
    }

    tests.test("a node's cache limits and logs its own clients, and leaves the rest", || {
        let values = combined[0].values;
        let rendered = output(&mut template(values, &format!("{NODE},node.mode=cache"))?)?;
        let node = rendered.split("\n---\n").find(|yaml| yaml.contains("\nkind: DaemonSet\n"));
        let (on_node, central) = (merged(node.context("no DaemonSet")?)?, merged(&rendered)?);
        ensure!(
            on_node.contains("    log\n") && on_node.contains("ratelimit 1000000 {"),
            "{on_node}"
        );
        ensure!(!on_node.contains("forward") && central.contains("rewrite name"), "{central}");
        Ok(())
    });
    tests.test("values that would not hold are refused by name", || {
        for (values, set, complaint) in [
            ("hosts: {a.example: [192.0.2]}", "", "hosts"),
            ("rateLimit: {burst: 5}", "", "needs qps"),
            (&format!("zoneFiles: {{a.example: {}}}", "a".repeat(200_000)), "", "over 200 kB"),
        ] {
            let error = output(&mut template(values, set)?).err().context(complaint)?.to_string();
            ensure!(error.lines().skip(1).any(|line| line.contains(complaint)), "{error}");
        }
        Ok(())
    });
    Ok(())
}

fn follow(recipe: &Recipe<'_>, values: &str, outside: &Upstream) -> Result<()> {
    ensure!(!recipe.steps.is_empty(), "it does not show that it works");
    let rendered = output(&mut template(values, NODE)?)?;
    let (pod, on_node) = (Pod::of("Deployment", &rendered)?, Pod::of("DaemonSet", &rendered)?);
    ensure!(pod == on_node, "the nodes get {on_node:#?}");
    merged(&rendered)?;

    let manifests = sandbox::scratch("recipe")?.join("cluster.yaml");
    let objects = [&[include_str!("cluster.yaml")], &recipe.objects[..]].concat();
    sandbox::write(&manifests, objects.join("---\n"))?;

    outside.set_zone(OUTSIDE)?;
    let mut launch = Launch::portolan().arg("--manifests").arg(manifests);
    for (name, text) in &pod.files {
        launch = launch.file(name, text);
    }
    if pod.logs_json {
        launch = launch.env("PORTOLAN_LOG_FORMAT", "json");
    }
    launch = launch.args(pod.records_pods.then_some("--record-pods"));
    let server = launch.at(([127, 0, 0, 1], 53).into()).start()?;
    server.eventually("dns-version.cluster.local TXT", "TXT \"1.1.0\"")?;
    for step in &recipe.steps {
        match step {
            Step::Command { place, line, output } => shell::check(&server, place, line, output)?,
            Step::UpstreamChanges => outside.set_zone(&OUTSIDE.replace("2.80", "2.81"))?,
        }
    }
    if pod.logs_json {
        for line in server.process.log().lines() {
            ensure!(serde_json::from_str::<serde_json::Value>(line)?.is_object(), "{line}");
        }
    }
    Ok(())
}

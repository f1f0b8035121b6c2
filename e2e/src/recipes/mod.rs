//! Follows docs/guide/recipes.md: each recipe's values go through Helm, and its commands must print
//! what the page says.

mod page;
mod rendered;
mod shell;

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::process::output;
use testbed::server::{Launch, portolan_binary};
use testbed::upstream::Upstream;
use testbed::{sandbox, tools, workspace};

use self::page::{Recipe, Step};
use self::rendered::{Pod, template};
use super::chart::NODE;
use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("recipes", &[tools::HELM, tools::DIG], run);

const OUTSIDE: &str = "www.example.com. 3600 IN A 192.0.2.80
    www.example.com. 3600 IN AAAA 2001:db8::80
    login.example.com. 3600 IN A 192.0.2.90";

const CORPORATE: &str = "wiki.corp.example. 60 IN A 10.0.5.1
    wiki.corp.example. 60 IN AAAA fd00::5:1
    app.corp.example. 60 IN A 10.0.5.2
    ci.dev.corp.example. 60 IN A 10.0.5.3";

/// The values that an older chart lacks.
const NEWER: [&str; 7] =
    ["rewrites", "hosts", "zoneFiles", "noOutsideAAAA", "rateLimit", "queryLog", "logFormat"];

fn run(tests: &mut Tests) -> Result<()> {
    for (_, address) in shell::PLACES {
        sandbox::own_address(address.parse()?)?;
    }
    let outside = Upstream::start_at(sandbox::NAMESERVER, OUTSIDE)?;
    let mut corporate = Vec::new();
    for address in [[10, 0, 0, 53], [10, 0, 1, 53]] {
        sandbox::own_address(address.into())?;
        corporate.push(Upstream::start_at((address, 53).into(), CORPORATE)?);
    }

    let text = fs::read_to_string(workspace::root().join("docs/guide/recipes.md"))?;
    let recipes = page::recipes(&text);
    ensure!(recipes.len() == text.matches("\n## ").count(), "a recipe has no values");
    let combined = page::recipes(include_str!("combined.md"));
    for recipe in recipes.iter().chain(&combined) {
        tests.test(recipe.title, || follow(recipe, &outside));
    }

    let all = combined[0].values;
    tests.test("values that an older chart lacks may be missing", || {
        let missing = NEWER.map(|name| format!("{name}: null\n")).concat();
        for set in [NODE, &format!("{NODE},node.mode=cache"), "corefile=."] {
            ensure!(output(&mut template(&missing, set)?)? == output(&mut template("", set)?)?);
        }
        Ok(())
    });
    tests.test("a node's cache limits and logs its own clients", || {
        let pod = Pod::of("node-daemon-set", all, &format!("{NODE},node.mode=cache"))?;
        let corefile = &pod.files["Corefile"];
        ensure!(corefile.contains("    log\n    ratelimit 1000000 {"), "{corefile}");
        Ok(())
    });
    tests.test("values that would not hold are refused by name", || {
        for (values, set, complaint) in [
            (
                all,
                "corefile=.",
                "hosts, noOutsideAAAA, queryLog, rateLimit, rewrites, stubDomains, zoneFiles",
            ),
            ("rewrites: {a.example: web.shop}", "", "web.shop is not a full name in cluster.local"),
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

fn follow(recipe: &Recipe<'_>, outside: &Upstream) -> Result<()> {
    ensure!(!recipe.steps.is_empty(), "it does not show that it works");
    let pod = Pod::of("deployment", recipe.values, "")?;
    let on_node = Pod::of("node-daemon-set", recipe.values, NODE)?;
    ensure!(pod == on_node, "the nodes get {on_node:#?}");

    let folder = sandbox::scratch("recipe")?;
    let (rendered, manifests) = (folder.join("rendered.yaml"), folder.join("cluster.yaml"));
    sandbox::write(&rendered, output(&mut template(recipe.values, "")?)?)?;
    output(Command::new(portolan_binary()).args(["check", "--strict"]).arg(rendered))?;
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

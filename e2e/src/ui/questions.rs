//! What an engineer on call asks, on the example.

use anyhow::{Context, Result, ensure};
use testbed::browser::{Browser, ENTER};
use testbed::{dig, http, wait};

use super::page::Page;

pub fn two_clicks(browser: &Browser, page: &Page) -> Result<()> {
    let home = || browser.open(&page.url("/"));
    home()?;
    browser.shows("header", "Example")?;
    browser.click(".service .member", "db")?;
    browser.shows("h1", "Service data/db")?;
    let users = browser.text("#uses td:first-child a")?;
    ensure!(users == "shop/catalog\npayments/ledger", "{users}");

    home()?;
    browser.click(".outside .group", "bank.example")?;
    browser.shows("h1", "Domain bank.example")?;
    browser.shows("#uses", "settle-29453760-")?;
    let address = browser.text("#uses tr:first-child td:last-child a")?;
    home()?;
    browser.press(&format!("/{address}{ENTER}"))?;
    browser.shows("h1", &format!("Address {address}"))?;
    browser.shows("#uses", "api.bank.example")?;

    home()?;
    browser.click(".workload .group", "shop")?;
    browser.shows("h1", "Namespace shop")?;
    // The example's payments began to fail 40 minutes before it started.
    let since = "Date.parse(document.querySelector('.heading strong time').dateTime)";
    let minutes = browser.evaluate(&format!("(Date.now() - {since}) / 60000"))?;
    ensure!(minutes.as_f64().is_some_and(|it| (40.0..60.0).contains(&it)), "{minutes} minutes");
    browser.shows(".troubles", "api.pay.example")?;
    browser.wait_for("document.querySelectorAll('.map .edge.failing').length == 1")?;
    browser.shows(".chart", "Mean wait for upstreams")?;

    browser.click("nav a", "Unused")?;
    browser.click(".index a", "data/db-old")?;
    browser.shows(".empty", "may still be in use")
}

pub fn figures_say_what_they_cover(browser: &Browser, page: &Page) -> Result<()> {
    for (path, selector, text) in [
        ("/?service=data/nonesuch", ".notice", "No such Service"),
        ("/?namespace=data", ".heading", "of those failed"),
        ("/?namespace=data", ".stack", "Of this namespace's own workloads"),
        ("/find?q=127.64.0.2:443", ".notice", "each whole workload and name"),
        ("/find?q=https://pay.example:443/v1", "h1", "Domain pay.example"),
        ("/find?q=settle-2945", "h1", "CronJob payments/settle"),
    ] {
        browser.open(&page.url(path))?;
        browser.shows(selector, text)?;
    }
    browser.open(&page.url("/?name=api.pay.example&since=15m"))?;
    let charted = browser.text(".chart:nth-of-type(2) figcaption span")?;
    browser.shows(".troubles", &format!("In the time shown, {charted} got an error"))
}

pub fn explain(browser: &Browser, page: &Page) -> Result<()> {
    browser.open(&page.url("/?namespace=insights"))?;
    browser.click(".troubles a", "Explain")?;
    browser.shows("#explanation", "NXDOMAIN")?;
    browser.shows("#explanation", "warehouse")?;
    browser.shows(".steps", "warehose.data.insights.svc.cluster.local")?;
    browser.shows("#uses", "insights/reports")?;

    browser.open(&page.url("/explain?name=db.data&namespace=shop&pod=long-gone"))?;
    browser.shows("main", "any pod of its namespace")?;
    browser.shows("#explanation", "db.data.svc.cluster.local. A NOERROR")
}

pub fn policies(browser: &Browser, page: &Page) -> Result<()> {
    browser.open(&page.url("/?namespace=payments"))?;
    browser.shows(".troubles", "Policy payments, rule 2, denied it")?;
    browser.wait_for("document.querySelectorAll('.map .edge.denied').length == 1")?;
    browser.click(".troubles a", "Explain")?;
    browser.shows("#explanation", "Rule 2 of the ClusterDNSPolicy payments")?;
    browser.open(&page.url("/?name=telemetry.vendor.example"))?;
    browser.shows("#uses", "Policy no-telemetry, rule 1, would deny it")?;

    // That was the invented past. This name is new, so all of it comes from the real server.
    browser.open(&page.url("/tail?name=example"))?;
    browser.shows("#status", "following")?;
    let servers = http::get(page.address, "/servers")?.text()?;
    let port = servers.split_once("127.0.0.1:").context("no server")?.1.split(['<', ',']).next();
    let server = ([127, 0, 0, 1], port.unwrap_or_default().parse()?).into();
    let uses = http::get(page.address, "/?workload=payments/Deployment/fraud")?.text()?;
    let pod = uses.split_once("?address=127.").context("no pod")?.1.split('"').next();
    let question = format!("-b 127.{} other.example A", pod.unwrap_or_default());
    dig::expect(server, &question, "NXDOMAIN")?;
    browser.shows("#queries", "policy payments, rule 2, denies it")?;
    browser.open(&page.url("/?name=other.example"))?;
    browser.shows("#uses", "payments/fraud")?;
    browser.shows("#uses", "Policy payments, rule 2, denied it")
}

pub fn tail(browser: &Browser, page: &Page) -> Result<()> {
    let rows = "document.querySelectorAll('#queries tbody tr').length";
    browser.open(&page.url("/tail"))?;
    browser.shows("#queries", "shop/storefront-")?;
    browser.click("#pause", "Pause")?;
    browser.shows("#status", "Paused")?;
    let paused = browser.evaluate(rows)?;
    browser.click("#pause", "Resume")?;
    browser.wait_for(&format!("{rows} > {paused}"))?;

    for (is_hidden, status) in [(true, "Paused"), (false, "Live")] {
        browser.evaluate(&format!(
            "Object.defineProperty(document, 'hidden', {{value: {is_hidden}, configurable: true}})
                .dispatchEvent(new Event('visibilitychange'))"
        ))?;
        browser.shows("#status", status)?;
    }

    browser.click("label", "Names under")?;
    browser.press(&format!("data.svc.cluster.local{ENTER}"))?;
    browser.wait_for(&format!("location.search.includes('name=data') && {rows} >= 3"))?;
    let names = browser.text("#queries td:nth-child(3)")?;
    ensure!(names.lines().all(|name| name.contains(".data.svc.")), "{names}");

    browser.open(&page.url("/tail?namespace=platform"))?;
    browser.wait_for(&format!("{rows} >= 3"))?;
    let clients = browser.text("#queries td:nth-child(2)")?;
    ensure!(clients.lines().all(|client| client.starts_with("platform/")), "{clients}");

    // A server takes few tails at once, so each must end with its reader.
    for _ in 0..8 {
        browser.open(&page.url("/tail"))?;
        browser.wait_for("document.querySelector('#status').innerText != 'Connecting'")?;
    }
    wait::until("a new tail to be taken", || {
        browser.open(&page.url("/tail"))?;
        browser.wait_for(&format!(
            "{rows} > 0 || document.querySelector('#pause').innerText != 'Pause'"
        ))?;
        ensure!(browser.evaluate(rows)? != 0, "{}", browser.text("#status")?);
        Ok(())
    })
}

pub fn shared_link(browser: &Browser, page: &Page) -> Result<()> {
    browser.open(&page.url("/"))?;
    browser.click(".workload .member", "checkout")?;
    browser.click(".heading a", "1h")?;
    browser.click(".heading a", "Trouble")?;
    browser
        .evaluate("void (navigator.clipboard.writeText = async text => window.copied = text)")?;
    browser.click("#copy", "Copy link")?;
    let copied = browser.evaluate("window.copied")?;
    let path = "/?workload=shop/Deployment/checkout&since=1h&only=trouble";
    ensure!(copied == page.url(path), "{copied}");

    let colleague = Page::start("--example")?;
    browser.open(&colleague.url(path))?;
    browser.shows("h1", "Deployment shop/checkout")?;
    let (chosen, names) =
        (browser.text(".heading [aria-current]")?, browser.text(".outside .clip")?);
    ensure!(chosen == "Trouble\n1h" && names == "api.pay.example", "{chosen} {names}");
    let broken = http::get(colleague.address, "/?service=data")?;
    broken.body.contains("is not valid").then_some(()).context(broken.body)
}

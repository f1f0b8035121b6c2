//! The keyboard, the themes and the map's shape. Screenshots are left among the suite's logs.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::browser::{Browser, DOWN, ENTER, LEFT, RIGHT, TAB};
use testbed::sandbox;

use super::page::Page;

const CHECKS: &str = include_str!("checks.js");

fn check(browser: &Browser, picture: &str) -> Result<()> {
    sandbox::write(sandbox::logs()?.join(format!("{picture}.png")), browser.screenshot()?)?;
    let faults = browser.evaluate(&format!("(() => {{ {CHECKS}; return faults(); }})()"))?;
    ensure!(faults == json!([]), "{picture}: {:.1500}", faults.to_string());
    Ok(())
}

pub fn keyboard(browser: &Browser, page: &Page) -> Result<()> {
    browser.open(&page.url("/"))?;
    browser.press(&format!("/shop/checkout{ENTER}"))?;
    browser.shows("h1", "Search for shop/checkout")?;
    browser.press(&format!("{TAB}{ENTER}{TAB}{ENTER}"))?;
    browser.shows("h1", "Deployment shop/checkout")?;

    browser.press(&format!("{TAB}{ENTER}"))?;
    for _ in 0..20 {
        if browser.text(".node:focus")?.is_empty() {
            browser.press(TAB)?;
        }
    }
    browser.press(&format!("{DOWN}{RIGHT}"))?;
    browser.shows(".workload .member:focus-visible", "checkout")?;
    browser.wait_for("document.querySelectorAll('.edge.traced').length == 5")?;
    browser.press(&format!("{RIGHT}{LEFT}{RIGHT}"))?;
    browser.wait_for("document.querySelectorAll('.edge.traced').length == 1")?;
    let name = browser.text(".outside :focus .clip")?;
    browser.press(ENTER)?;
    browser.shows("h1", &format!("Name {name}"))
}

pub fn themes(browser: &Browser, page: &Page) -> Result<()> {
    let is_dark = |expected: bool| {
        let red = "getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0]";
        browser.wait_for(&format!("({red} < 128) == {expected}"))
    };
    for (name, path, awaited) in [
        ("map", "/", ".card"),
        ("namespace", "/?namespace=payments", ".card"),
        ("explain", "/explain?name=warehose.data&namespace=insights", ".steps"),
        ("tail", "/tail", "td"),
        ("servers", "/servers", "td"),
    ] {
        browser.open(&page.url(path))?;
        browser.wait_for(&format!("document.querySelector('{awaited}') != null"))?;
        for theme in ["dark", "light"] {
            browser.prefer(theme)?;
            is_dark(theme == "dark")?;
            check(browser, &format!("{name}-{theme}"))?;
        }
    }
    browser.click("#theme", "Theme")?;
    browser.open(&page.url("/"))?;
    is_dark(true)?;
    browser.click("#theme", "Theme")?;
    is_dark(false)?;
    browser.evaluate("localStorage.clear()")?;
    browser.resize(760, 900)?;
    check(browser, "map-narrow").and(browser.resize(1440, 900))
}

pub fn large(browser: &Browser, _: &Page) -> Result<()> {
    let page = Page::start("--example 2000")?;
    browser.open(&page.url("/"))?;
    browser.shows(".heading", "2,000 workloads")?;
    for theme in ["dark", "light"] {
        browser.prefer(theme)?;
        check(browser, &format!("large-{theme}"))?;
    }
    browser.wait_for("document.querySelector('.map').offsetHeight < 1000")?;
    browser.wait_for("document.querySelectorAll('.map .edge:not(.minor)').length < 150")?;
    browser.wait_for("document.querySelectorAll('.map .edge.failing:not(.minor)').length == 6")?;

    browser.click("#all-workload a", "support-dev-1")?;
    browser.shows("h1", "Namespace support-dev-1")?;
    check(browser, "large-namespace")?;
    browser.click(".workload .member", "notify-v2")?;
    browser.shows("h1", "Deployment support-dev-1/notify-v2")?;

    browser.open(&page.url("/?service=data/db"))?;
    check(browser, "large-service")?;
    browser.click("#uses p a", "Next")?;
    browser.shows("#uses p", "101 to 200 of")
}

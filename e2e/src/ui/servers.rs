//! The page on servers of the test's own, which are asked odd things or go away.

use anyhow::{Result, ensure};
use testbed::browser::{Browser, ENTER};
use testbed::server::{Launch, Server};
use testbed::upstream::Upstream;
use testbed::{http, sandbox, wait};

use super::page::Page;

/// Gives a server, and the flag that reaches it.
fn start(upstream: &Upstream, flags: &[&str]) -> Result<(Server, String)> {
    let top = format!("--top={}", sandbox::address());
    let corefile = format!(". {{\ncache\nforward . {}\n}}", upstream.address);
    let server = Launch::portolan().corefile(&corefile).arg(&top).args(flags).start()?;
    server.process.wait_for_log("`portolan top` at")?;
    Ok((server, top))
}

pub fn hostile_names(browser: &Browser, _: &Page) -> Result<()> {
    const NAMES: [(&str, &str); 4] = [
        ("<img/src=x/id=planted>.example", "<img/src=x/id=planted>"),
        (r#"\"'><b/id=planted>&amp\;.example"#, "'><b/id=planted>&amp"),
        ("</title></svg><i/id=planted>.x.example", "</title></svg><i/id=planted>"),
        (r"a&since=1h#%2f\010\226\128\174.example", r"a&since=1h#%2f\010\226\128\174"),
    ];
    let upstream = Upstream::start("")?;
    let (server, top) = start(&upstream, &[])?;
    let page = Page::start(&top)?;
    let is_text = |selector, text| {
        browser.shows(selector, text)?;
        let planted = browser.evaluate("document.querySelector('#planted')")?;
        ensure!(planted.is_null(), "{text} became markup");
        Ok(())
    };
    browser.open(&page.url("/tail"))?;
    browser.shows("#status", "following")?;
    for (name, shown) in NAMES {
        server.expect(&format!("{name} A"), "NXDOMAIN")?;
        is_text("#queries", shown)?;
    }
    for (_, shown) in NAMES {
        browser.open(&page.url("/"))?;
        is_text(".map", shown)?;
        browser.click(".outside .member", shown)?;
        is_text("h1", shown)?;
        is_text("#uses", shown)?;
    }
    let markup = r#""><b id=planted>"#;
    browser.press(&format!("/{markup}{ENTER}"))?;
    is_text("h1", markup)?;
    for path in ["/tail?namespace=", "/?service=a/", "/?workload=a/b/"] {
        browser.open(&page.url(&format!("{path}{}", http::escape(markup))))?;
        is_text("main", "")?;
    }
    Ok(())
}

pub fn log_lines(browser: &Browser, _: &Page) -> Result<()> {
    let upstream = Upstream::start("www.example. 60 IN A 192.0.2.1")?;
    let (server, _) = start(&upstream, &["--record-log=1s"])?;
    server.expect("www.example A", "A 192.0.2.1")?;
    server.process.wait_for_log("portolan_use")?;
    let log = sandbox::scratch("log")?.join("dns.log");
    sandbox::write(&log, server.process.log())?;
    let page = Page::start(&format!("--from {}", log.display()))?;
    browser.open(&page.url("/?address=192.0.2.1"))?;
    browser.shows("#uses", "www.example")?;
    browser.shows(".heading", "From log lines of")?;
    browser.open(&page.url("/explain?name=www.example"))?;
    browser.shows("[role=alert]", "give portolan ui its --context")?;
    browser.open(&page.url("/tail"))?;
    browser.shows("#status", "needs running servers")
}

pub fn trouble(browser: &Browser, _: &Page) -> Result<()> {
    let upstream = Upstream::start("www.example. 1 IN A 192.0.2.1")?;
    let (server, top) = start(&upstream, &[])?;
    let page = Page::start(&top)?;
    server.expect("www.example A", "A 192.0.2.1")?;
    upstream.close()?;
    wait::until("stale answers to show", || {
        server.expect("www.example A", "A 192.0.2.1")?;
        let body = http::get(page.address, "/")?.text()?;
        ensure!(body.contains("Trouble on") && body.contains(" is down"), "{body}");
        Ok(())
    })?;
    browser.open(&page.url("/"))?;
    browser.shows(".troubles", "got a stale answer")?;
    browser.click(".notice a", "Trouble on 1 server")?;
    browser.shows("td .failing", "stale\ndown")
}

pub fn unreadable(browser: &Browser) -> Result<()> {
    let upstream = Upstream::start("")?;
    let (mut server, top) = start(&upstream, &[])?;
    let (page, address) = (Page::start(&top)?, top.trim_start_matches("--top="));
    browser.open(&page.url("/servers"))?;
    browser.shows("table", "healthy")?;
    browser.open(&page.url("/tail"))?;
    browser.shows("#status", "following")?;
    server.process.kill()?;
    browser.shows("#status", &format!("lost {address}"))?;
    for path in ["/", "/?service=data/db", "/unused", "/servers"] {
        browser.open(&page.url(path))?;
        browser.shows("[role=alert]", &format!("cannot use a server at {address}"))?;
    }
    server.restart()?;
    wait::until("the page to recover", || http::get(page.address, "/")?.text()).map(drop)
}

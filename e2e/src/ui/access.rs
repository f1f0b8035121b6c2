//! Who can read the page.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use anyhow::{Context, Result, ensure};
use rustix::process::Uid;
use testbed::browser::Browser;
use testbed::{http, sandbox};

use super::page::Page;

/// Serves one page at every path, until the suite ends. Gives its port.
fn serve(body: String) -> Result<u16> {
    let listener = TcpListener::bind(sandbox::address())?;
    let port = listener.local_addr()?.port();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close";
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let reply = format!("{head}\r\n\r\n{body}");
            thread::spawn(move || {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                stream.write_all(reply.as_bytes())
            });
        }
    });
    Ok(port)
}

pub fn other_site(browser: &Browser, page: &Page) -> Result<()> {
    let (link, icon) = (page.url("/?service=data/db"), page.url("/icon.svg"));
    let explain = page.url("/explain?name=db.data.svc.cluster.local");
    let links = format!("<a href='{link}'>a link in a chat</a> <a href='{explain}'>why</a>");
    let port = serve(format!("{links}<img src='{icon}'>"))?;
    for host in ["chat.test", "127.0.0.1"] {
        browser.open(&format!("http://{host}:{port}/"))?;
        for mode in ["cors", "no-cors"] {
            let fetch =
                format!("fetch('{link}', {{mode: '{mode}'}}).then(() => true, () => false)");
            ensure!(browser.evaluate(&fetch)? == false, "{host} could fetch it with {mode}");
        }
        ensure!(browser.evaluate("document.images[0].naturalWidth")? == 0, "{host} embeds it");
        browser.errors()?;
        browser.evaluate(&format!(
            "new Promise(onload => document.body.append(Object.assign(
                document.createElement('iframe'), {{src: '{link}', onload: () => onload()}})))"
        ))?;
        let errors = serde_json::to_string(&browser.errors()?)?;
        ensure!(errors.contains("frame-ancestors"), "{host} could frame it: {errors}");
        browser.click("a", "a link in a chat")?;
        browser.shows("h1", "Service data/db")?;
    }
    // Another site cannot have this machine ask an upstream.
    browser.open(&format!("http://chat.test:{port}/"))?;
    browser.click("a", "why")?;
    browser.shows("h1", "Explain")?;
    ensure!(browser.text("#explanation")?.is_empty());
    browser.click("form button", "Explain")?;
    browser.shows("#explanation", "NOERROR")?;

    for (path, selector, text) in
        [("/tail", "#status", "Paused"), ("/tail/stream", "body", "Only the page starts a tail")]
    {
        browser.open(&format!("http://chat.test:{port}/"))?;
        browser.evaluate(&format!("document.links[0].href = '{}'", page.url(path)))?;
        browser.click("a", "a link in a chat")?;
        browser.shows(selector, text)?;
    }

    browser.open(&format!("http://rebound.test:{}/", page.address.port()))?;
    browser.shows("body", "Ask for localhost")
}

pub fn other_user(page: &Page) -> Result<()> {
    let address = page.address;
    for (user, expected) in [(0, 200), (1234, 403), (65534, 403)] {
        // On Linux each thread has its own user.
        let get = move || {
            rustix::thread::set_thread_uid(Uid::from_raw(user)).context("this test needs root")?;
            http::get(address, "/")
        };
        let response = thread::spawn(get).join().ok().context("it panicked")??;
        ensure!(response.status == expected, "user {user} got {}", response.status);
        ensure!(response.body.contains("storefront") == (expected == 200));
    }
    let outward = "192.0.2.77".parse()?;
    sandbox::own_address(outward)?;
    ensure!(TcpStream::connect((outward, address.port())).is_err(), "it listens beyond loopback");
    Ok(())
}

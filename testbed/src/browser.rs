//! A real Chromium with no window, driven through WebDriver.

use std::io::BufReader;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::process::Process;
use crate::tools::Tool;
use crate::{http, sandbox, wait};

pub const CHROMIUM: Tool = Tool::system("chromium", "chromium");
pub const DRIVER: Tool = Tool::system("chromedriver", "chromium-driver");

/// WebDriver's codes for keys that have no character.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const LEFT: &str = "\u{e012}";
pub const RIGHT: &str = "\u{e014}";
pub const DOWN: &str = "\u{e015}";

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --hide-scrollbars";

pub struct Browser {
    _driver: Process,
    address: SocketAddr,
    session: String,
}

impl Browser {
    /// Each name of `.test` leads to loopback.
    pub fn start() -> Result<Self> {
        let (address, mut command) = (sandbox::address(), DRIVER.command());
        command.arg(format!("--port={}", address.port()));
        let mut driver = Process::spawn("chromedriver", command)?;
        driver.wait_ready(|| http::get(address, "/status")?.text())?;
        let mut flags: Vec<_> = FLAGS.split_whitespace().map(String::from).collect();
        flags.push("--host-resolver-rules=MAP *.test 127.0.0.1".into());
        flags.push(format!("--user-data-dir={}", sandbox::scratch("chromium")?.display()));
        // Chromium's own sandbox refuses to run as root.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let binary = CHROMIUM.executable()?;
        let wanted = json!({"alwaysMatch": {
            "goog:chromeOptions": {"binary": binary, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }});
        let mut browser = Self { _driver: driver, address, session: "/session".into() };
        let session = browser.post("", json!({"capabilities": wanted}))?;
        browser.session += &format!("/{}", session["sessionId"].as_str().context("no session")?);
        browser.resize(1440, 900)?;
        Ok(browser)
    }

    fn post(&self, path: &str, body: Value) -> Result<Value> {
        let (Self { address, session, .. }, body) = (self, body.to_string());
        let head = format!("POST {session}{path} HTTP/1.1\r\nHost: {address}");
        let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let response = http::exchange(&mut BufReader::new(http::connect(*address)?), &request)?;
        Ok(response.json().with_context(|| format!("{path} {body:.200}"))?["value"].take())
    }

    fn devtools(&self, command: &str, parameters: Value) -> Result<()> {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters})).map(drop)
    }

    pub fn resize(&self, width: u32, height: u32) -> Result<()> {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size)
    }

    /// Sets the system's theme: `light` or `dark`.
    pub fn prefer(&self, theme: &str) -> Result<()> {
        let features = json!([{"name": "prefers-color-scheme", "value": theme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}))
    }

    pub fn open(&self, url: &str) -> Result<()> {
        self.post("/url", json!({"url": url})).map(drop)
    }

    /// The value of a JavaScript expression, once it has settled.
    pub fn evaluate(&self, expression: &str) -> Result<Value> {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until a JavaScript expression is true.
    pub fn wait_for(&self, condition: &str) -> Result<()> {
        wait::until(condition, || {
            ensure!(self.evaluate(condition)? == true, "it is false");
            Ok(())
        })
    }

    /// The visible text of all that a CSS selector matches.
    pub fn text(&self, selector: &str) -> Result<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.evaluate(&format!("{all}.map(it => it.innerText).join('\\n')"))?;
        Ok(text.as_str().context("no text")?.to_owned())
    }

    /// Waits until the text of `selector` holds `expected`.
    pub fn shows(&self, selector: &str, expected: &str) -> Result<()> {
        wait::until(&format!("{selector} to show {expected:?}"), || {
            let text = self.text(selector)?;
            ensure!(text.contains(expected), "it shows {text:.1500}");
            Ok(())
        })
    }

    /// Clicks, with the pointer, the first match of `selector` whose text holds `text`.
    pub fn click(&self, selector: &str, text: &str) -> Result<()> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let found =
            self.evaluate(&format!("{all}.find(it => it.innerText.includes({}))", json!(text)))?;
        let id = found.as_object().and_then(|element| element.values().next()?.as_str());
        let id = id.with_context(|| format!("no {selector} has {text:?}"))?;
        self.post(&format!("/element/{id}/click"), json!({})).map(drop)
    }

    /// Presses a key for each character, wherever the focus is.
    pub fn press(&self, keys: &str) -> Result<()> {
        let strokes = keys.chars().flat_map(|key| {
            ["keyDown", "keyUp"].map(|action| json!({"type": action, "value": key}))
        });
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.post("/actions", json!({"actions": [keyboard]})).map(drop)
    }

    /// The console's errors since the last call, which include what a policy blocked.
    pub fn errors(&self) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.post("/se/log", json!({"type": "browser"}))?)?)
    }

    /// A PNG of the window.
    pub fn screenshot(&self) -> Result<Vec<u8>> {
        let reply = http::get(self.address, &format!("{}/screenshot", self.session))?.json()?;
        Ok(BASE64_STANDARD.decode(reply["value"].as_str().context("no picture")?)?)
    }
}

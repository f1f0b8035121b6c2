//! `cargo xtask picture`: renews the README's picture of the example.

use std::path::PathBuf;

use anyhow::Result;
use testbed::browser::{Browser, CHROMIUM, DRIVER};
use testbed::tools::{self, Tool};
use testbed::{process, sandbox, server, workspace};

use super::FONT;
use super::page::Page;

const PNGQUANT: Tool = Tool::debian("pngquant", "pngquant");

#[derive(clap::Args)]
pub struct Options {
    /// The binary to show [default: the debug build]
    #[arg(long, value_name = "FILE")]
    portolan: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    tools::require(&[CHROMIUM, DRIVER, FONT, PNGQUANT])?;
    server::choose_portolan(options.portolan.as_deref())?;
    sandbox::enter("picture")?;
    let (browser, page) = (Browser::start()?, Page::start("--example")?);
    browser.prefer("light")?;
    browser.open(&page.url("/"))?;
    let height =
        browser.evaluate("document.querySelector('.split').getBoundingClientRect().bottom")?;
    browser.resize(1440, height.as_f64().unwrap_or_default() as u32 + 14)?;
    let (whole, small) = (sandbox::logs()?.join("map.png"), workspace::root().join("docs/map.png"));
    sandbox::write(&whole, browser.screenshot()?)?;
    process::output(
        PNGQUANT.command().args(["--force", "--nofs", "--output"]).arg(&small).arg(whole),
    )?;
    println!("Wrote {}", small.display());
    Ok(())
}

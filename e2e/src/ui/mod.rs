//! `portolan ui` in a real browser. The `api` suite has its `--cluster`.

mod access;
mod looks;
pub mod page;
pub mod picture;
mod questions;
mod servers;

use anyhow::{Result, ensure};
use testbed::browser::{Browser, CHROMIUM, DRIVER};
use testbed::tools::{self, Tool};

use self::page::Page;
use super::{Suite, Tests};

/// The page prefers it, so layouts are the same on every machine.
const FONT: Tool = Tool::system("/usr/share/fonts/opentype/inter/Inter-Regular.otf", "fonts-inter");

pub const SUITE: Suite = Suite::new("ui", &[CHROMIUM, DRIVER, FONT, tools::DIG], run);

type Test = fn(&Browser, &Page) -> Result<()>;

fn run(tests: &mut Tests) -> Result<()> {
    let (browser, mut example) = (Browser::start()?, Page::start("--example")?);
    let clean: [(&str, Test); 12] = [
        ("each question takes at most two clicks", questions::two_clicks),
        (
            "figures say what they cover, and the search takes what logs have",
            questions::figures_say_what_they_cover,
        ),
        ("a failing name is explained", questions::explain),
        ("a policy's decision names its rule", questions::policies),
        ("the tail is live, filtered and can be paused", questions::tail),
        ("a link gives a colleague the same view", questions::shared_link),
        ("the keyboard reaches everything", looks::keyboard),
        ("both themes are legible on every page", looks::themes),
        ("2,000 workloads fit, and each is two clicks away", looks::large),
        ("hostile names stay text", servers::hostile_names),
        ("a server's trouble is shown", servers::trouble),
        ("a server's log lines can be shown", servers::log_lines),
    ];
    for (name, test) in clean {
        tests.test(name, || {
            browser.errors()?;
            test(&browser, &example)?;
            let errors = browser.errors()?;
            ensure!(errors.is_empty(), "the console has {errors:#?}");
            Ok(())
        });
    }
    tests.test("a server that cannot be read is named", || servers::unreadable(&browser));
    tests.test("another site can only link to it", || access::other_site(&browser, &example));
    tests.test("another user or host cannot read it", || access::other_user(&example));
    tests.test("the example ends cleanly", || {
        let folder = std::fs::read_link(format!("/proc/{}/cwd", example.process.id()))?;
        ensure!(folder.read_dir()?.count() == 1 && example.process.terminate()?.success());
        ensure!(folder.read_dir()?.count() == 0, "its files are left");
        ensure!(example.process.log().lines().count() == 1, "{}", example.process.log());
        Ok(())
    });
    Ok(())
}

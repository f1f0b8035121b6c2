//! docs/reference/commands.md has the commands and flags that `--help` has, and no others.

use std::collections::BTreeSet;
use std::process::Command;

use crate::{assert_none, captures, read};

const PAGE: &str = "docs/reference/commands.md";

/// The heading of the flags that need no command.
const SERVER: &str = "The server";

fn help(command: &str) -> String {
    let mut portolan = Command::new(env!("CARGO_BIN_EXE_portolan"));
    let output = portolan.args((command != SERVER).then_some(command)).arg("--help").output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

/// Each command, with its long flags.
fn commands() -> Vec<(String, Vec<String>)> {
    let overview = help(SERVER);
    let names = captures(r"(?m)^  (\S+)", captures(r"(?s)\nCommands:\n(.*?)\n\n", &overview)[0]);
    let with_flags = |name: &str| {
        let help = help(name);
        let flags = captures(r"(?m)^  (?:-\w, |    )--([\w.-]+)", &help);
        assert!(flags.contains(&"help"), "no flags were found in:\n{help}");
        (name.to_owned(), flags.into_iter().map(String::from).collect())
    };
    names.into_iter().filter(|&name| name != "help").chain([SERVER]).map(with_flags).collect()
}

/// A command's section, with the introductions of the page and of the chapter that it is in.
fn section(page: &str, command: &str) -> Option<String> {
    let mut chapters = page.split("\n## ");
    let introduction = chapters.next()?;
    chapters.find_map(|chapter| {
        let parts: Vec<_> = chapter.split("\n### ").collect();
        let own = parts.iter().find(|part| part.lines().next() == Some(command))?;
        Some([introduction, parts[0], own].join("\n"))
    })
}

#[test]
fn every_command_and_flag_is_described() {
    let (page, mut missing) = (read(PAGE), Vec::new());
    for (command, flags) in commands() {
        let Some(section) = section(&page, &command) else {
            missing.push(format!("the heading `{command}`"));
            continue;
        };
        let described = captures(r"[` ]--?([\w.-]*\w)", &section);
        let others = flags.iter().filter(|flag| !described.contains(&flag.as_str()));
        missing.extend(others.map(|flag| format!("--{flag}, under `{command}`")));
    }
    assert_none(&format!("{PAGE} lacks"), missing);
}

#[test]
fn every_described_flag_exists() {
    let known: BTreeSet<_> = commands().into_iter().flat_map(|(_, flags)| flags).collect();
    let page = read(PAGE);
    let unknown = captures(r"`--([\w.-]+)", &page).into_iter().filter(|&it| !known.contains(it));
    assert_none(&format!("{PAGE} has flags that no command takes"), unknown);
}

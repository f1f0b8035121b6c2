//! `log` and `errors`.

use crate::config::{Block, Consolidate, Errors, Level, Log, LogClasses, LogPart};
use crate::line::{Line, Options};

pub(super) fn log(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut log = Log::default();
    if let [names @ .., format] = line.rest
        && format.text.contains('{')
    {
        if format.text.contains("{/") {
            line.notice("a `{/label}` is logged as `-`, since Portolan has no `metadata`");
        }
        log.format = LogPart::parse(&format.text);
        line.rest = names;
    }
    log.names = line.zones_or_root();
    let mut classes = LogClasses::default();
    line.options(&mut classes, &[("class", add_classes)]);
    if classes != LogClasses::default() {
        log.classes = classes;
    }
    block.log.push(log);
}

fn add_classes(classes: &mut LogClasses, line: &mut Line<'_, '_>) {
    let names = ["success", "denial", "error", "all"].map(|name| (name, name));
    for name in line.each(|line| line.choice(&names)) {
        classes.success |= matches!(name, "success" | "all");
        classes.denial |= matches!(name, "denial" | "all");
        classes.error |= matches!(name, "error" | "all");
    }
}

pub(super) fn errors(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Errors> = &[
        ("stacktrace", |errors, _| errors.stacktrace = true),
        ("consolidate", |errors, line| errors.consolidate.extend(consolidate(line))),
    ];
    // Old Corefiles name the only place that there is.
    line.keyword("stdout");
    line.options(block.errors.insert(Errors::default()), OPTIONS);
}

fn consolidate(line: &mut Line<'_, '_>) -> Option<Consolidate> {
    let (period, pattern) = (line.duration(..), line.pattern());
    let level = match line.peek() {
        None | Some("show_first") => Level::Error,
        Some(_) => line.choice(&[
            ("error", Level::Error),
            ("warning", Level::Warning),
            ("info", Level::Info),
            ("debug", Level::Debug),
        ])?,
    };
    Some(Consolidate { period, pattern: pattern?, level, show_first: line.keyword("show_first") })
}

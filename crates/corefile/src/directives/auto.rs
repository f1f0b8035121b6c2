//! `auto` serves every zone file in a folder.

use std::path::PathBuf;
use std::time::Duration;

use super::Block;
use super::file::DEFAULT_RELOAD;
use crate::line::{Line, Options};
use crate::values::{Pattern, Zones};

#[derive(Clone, Debug, PartialEq)]
pub struct Auto {
    /// It answers for names in these zones, if a file has them.
    pub zones: Zones,
    /// The files are in this folder, or below it.
    pub directory: PathBuf,
    /// Tells each file's zone. With `None`, `db.example.org` holds `example.org`.
    pub naming: Option<ZoneNaming>,
    /// The folder is checked for changes this often. With `None`, it is read once.
    pub reload: Option<Duration>,
    /// A name with no records in these zones goes on to the next directive.
    pub fallthrough: Zones,
}

/// How `auto` finds a zone's name in its file's name.
#[derive(Clone, Debug, PartialEq)]
pub struct ZoneNaming {
    /// A file whose name matches this is a zone file.
    pub pattern: Pattern,
    /// The zone's name, with `{1}` for the pattern's first group.
    pub template: String,
}

impl Auto {
    /// Returns the zone that a file of this name holds, as text, if it holds one.
    pub fn origin_of(&self, file_name: &str) -> Option<String> {
        let Some(ZoneNaming { pattern, template }) = &self.naming else {
            return Some(file_name.split_once("db.")?.1.into());
        };
        let mut origin = String::new();
        pattern.regex.captures(file_name)?.expand(&template.replace('{', "${"), &mut origin);
        Some(origin)
    }
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Auto> = &[
        ("directory", directory),
        ("reload", |auto, line| auto.reload = line.period()),
        ("fallthrough", |auto, line| auto.fallthrough = line.zones_or_root()),
        ("upstream", |_, line| line.rest = &[]),
    ];
    let mut auto = Auto {
        zones: line.zones_or_block(),
        directory: PathBuf::new(),
        naming: None,
        reload: DEFAULT_RELOAD,
        fallthrough: Zones::default(),
    };
    line.options(&mut auto, OPTIONS);
    if auto.directory.as_os_str().is_empty() {
        line.conflict("`auto` needs `directory FOLDER` in its braces");
    }
    block.auto = Some(auto);
}

fn directory(auto: &mut Auto, line: &mut Line<'_, '_>) {
    auto.directory = line.path();
    if !line.has_more() {
        return;
    }
    let pattern = line.pattern();
    if pattern.as_ref().is_some_and(|pattern| pattern.regex.captures_len() == 1) {
        line.refuse(r"the pattern needs a group for the zone's name, as in `db\.(.*)`");
    }
    let template = line.text("the zone's name, such as `{1}`");
    auto.naming = pattern.zip(template).map(|(pattern, template)| ZoneNaming { pattern, template });
}

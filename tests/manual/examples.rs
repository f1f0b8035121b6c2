//! The Reference's Corefiles and its zone file load.

use crate::{assert_none, captures, files, read};

#[test]
fn every_corefile_loads_with_no_notice() {
    let pages: String = files("docs/reference").iter().map(read).collect();
    let examples = captures("(?s)```corefile\n(.*?)```", &pages);
    assert!(examples.len() > 10);
    let problem = |example: &str| {
        let first = example.split_whitespace().next().unwrap();
        let is_fragment = portolan_corefile::directive_names().any(|name| name == first);
        let corefile = if is_fragment { format!(". {{\n{example}}}") } else { example.into() };
        match portolan_corefile::parse(&corefile, 53) {
            Ok(loaded) => loaded.notices.first().map(|notice| format!("{example}{notice}")),
            Err(why) => Some(format!("{example}{why}")),
        }
    };
    assert_none("these examples do not load cleanly", examples.into_iter().filter_map(problem));
}

#[test]
fn the_example_zone_loads() {
    let page = read("docs/reference/zones.md");
    let text = captures("(?s)```zone\n(.*?)```", &page)[0];
    let origin: portolan_wire::NameBuf = "corp.example".parse().unwrap();
    let loaded =
        portolan_zone::parse("db".as_ref(), origin.as_name(), &mut |_| Ok(text.into())).unwrap();
    assert_eq!((loaded.zone.record_count(), loaded.notices.len()), (8, 0));
}

//! docs/configuration.md shows only what loads, and has a section for every directive.

const MANUAL: &str = include_str!("../docs/configuration.md");
const ZONES: &str = include_str!("../docs/zones.md");

#[test]
fn every_example_loads() {
    let pages = [MANUAL, ZONES].into_iter();
    let examples: Vec<_> = pages.flat_map(|page| page.split("```corefile\n").skip(1)).collect();
    assert!(examples.len() > 10);
    for example in examples.iter().map(|rest| rest.split("```").next().unwrap()) {
        let first = example.split_whitespace().next().unwrap();
        let is_fragment = portolan_corefile::directive_names().any(|name| name == first);
        let corefile = if is_fragment { format!(". {{\n{example}}}") } else { example.into() };
        let loaded = portolan_corefile::parse(&corefile, 53).unwrap_or_else(|why| panic!("{why}"));
        assert_eq!(loaded.notices, [""; 0], "{example}");
    }
}

#[test]
fn every_directive_has_a_section() {
    let headings = MANUAL.lines().filter_map(|line| line.strip_prefix("### "));
    let documented: Vec<_> = headings.flat_map(|heading| heading.split(", ")).collect();
    for name in portolan_corefile::directive_names() {
        assert!(documented.contains(&name), "{name}");
    }
}

#[test]
fn the_example_zone_loads() {
    let text = ZONES.split("```zone\n").nth(1).unwrap().split("```").next().unwrap();
    let origin: portolan_wire::NameBuf = "corp.example".parse().unwrap();
    let loaded =
        portolan_zone::parse("db".as_ref(), origin.as_name(), &mut |_| Ok(text.into())).unwrap();
    assert_eq!((loaded.zone.record_count(), loaded.notices.len()), (8, 0));
}

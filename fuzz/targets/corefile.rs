//! The Corefile parser, and the messages that it prints.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use portolan_corefile::parse_with_environment;

const SEEDS: [&str; 3] = [
    include_str!("../seeds/query.Corefile"),
    include_str!("../seeds/options.Corefile"),
    include_str!("../seeds/imports.Corefile"),
];

fuzz_target!(init: set_up(), |text: &str| -> Corpus {
    // An import with a slash could open any file of this machine. A variable could spell one.
    let plain = text.replace('\r', "");
    if plain.contains('/') && ["import", "values", "{$", "{%"].iter().any(|word| plain.contains(word)) {
        return Corpus::Reject;
    }
    let parse = |text: &str| {
        let environment = |name: &str| (name == "ZONE").then(|| "zone.example".to_owned());
        parse_with_environment(text, 53, &environment).map(|loaded| loaded.config)
    };
    let config = parse(text).inspect_err(|problems| {
        let report = problems.to_string();
        assert!(!report.contains(['\x1b', '\x07']), "unsafe in a terminal: {report:?}");
    });
    let from_windows = parse(&text.replace('\n', "\r\n"));
    assert_eq!(config.ok(), from_windows.ok());
    Corpus::Keep
});

fn set_up() {
    for seed in SEEDS {
        parse_with_environment(seed, 53, &|_| None).unwrap_or_else(|problems| panic!("{problems}"));
    }
    portolan_fuzz::sow("corefile", SEEDS);
    // What an import with no slash can reach.
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds")).unwrap();
}

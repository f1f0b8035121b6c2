//! The set against a plain model of it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::Parsed;

fn name(text: &str) -> portolan_wire::NameBuf {
    text.parse().unwrap()
}

fn parse(text: String) -> std::io::Result<Parsed> {
    crate::parse(&mut text.as_bytes())
}

/// Few characters make names that are prefixes of each other, in text and packed.
const NAME: &str = "[a_-]{1,4}(\\.[az9]{1,2}){0,2}\\.(a|az|zzz)";

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn exactly_the_listed_names_match(
        rules in prop::collection::vec((NAME, any::<bool>()), 1..300),
        others in prop::collection::vec(NAME, 200),
    ) {
        let line = |(name, below): &(String, bool)| match below {
            true => format!("||{name}^\n"),
            false => format!("{name}\n"),
        };
        let names = parse(String::from_iter(rules.iter().map(line))).unwrap().names;
        for text in rules.iter().map(|(name, _)| name).chain(&others) {
            for text in [text.clone(), format!("a.{text}"), format!("a{text}")] {
                let expected = rules.iter().any(|(rule, below)| {
                    text.strip_suffix(rule).is_some_and(|rest| rest.is_empty() || *below && rest.ends_with('.'))
                });
                prop_assert_eq!(names.contains(name(&text).as_name()), expected, "{}", text);
            }
        }
    }
}

#[test]
fn the_longest_names_match_with_no_allocation() {
    let (deep, wide) =
        (["a"; 127].join("."), format!("{0}.{0}.{0}.{1}", "b".repeat(63), "c".repeat(61)));
    let parsed = parse(format!("{deep}\n{wide}\n{wide}c\n{}.example", "d".repeat(64))).unwrap();
    assert_eq!((parsed.names.len(), parsed.skipped), (2, 2));
    let asked = [name(&deep), name(&wide), name(&deep[2..])];
    let allocations = allocation_counter::measure(|| {
        let found = asked.each_ref().map(|name| parsed.names.contains(name.as_name()));
        assert_eq!(found, [true, true, false]);
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn a_list_is_refused_before_it_outgrows_its_memory() {
    let long = |number: usize| format!("{}.", format!("{number:06}").repeat(10)).repeat(4);
    let list = |names| String::from_iter((0..names).map(|number| long(number) + "x\n"));
    let fits = crate::parse(&mut list(6_000).as_bytes()).unwrap().names;
    assert!((900_000..1 << 20).contains(&fits.bytes()), "{}", fits.bytes());
    let error = crate::parse(&mut list(6_500).as_bytes()).err().unwrap();
    assert!(error.to_string().contains("1 MiB of them in memory"), "{error}");
}

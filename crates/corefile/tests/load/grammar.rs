use portolan_corefile::{parse, parse_with_environment};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{block, config, problems};

fn keys(text: &str) -> Vec<String> {
    let blocks = parse(text, 1053).unwrap().config.blocks;
    let keys = blocks.iter().flat_map(|block| &block.keys);
    keys.map(|key| format!("{}:{}", key.zone, key.port)).collect()
}

#[test]
fn each_key_has_its_own_scheme_and_port() {
    assert_eq!(
        keys("dns://A.test:54, b.test,c.test. .:55,\n d.test {\n}"),
        ["a.test.:54", "b.test.:1053", "c.test.:1053", ".:55", "d.test.:1053"]
    );
}

#[test]
fn a_network_is_its_reverse_zones() {
    for (key, zones) in [
        ("10.0.0.0/8", "10.in-addr.arpa.:1053"),
        ("10.1.3.9/23:54", "2.1.10.in-addr.arpa.:54 3.1.10.in-addr.arpa.:54"),
        ("0.0.0.0/0", "in-addr.arpa.:1053"),
        ("192.0.2.1/32", "1.2.0.192.in-addr.arpa.:1053"),
        ("fd00::/7:54", "c.f.ip6.arpa.:54 d.f.ip6.arpa.:54"),
        ("2001:db8::/32", "8.b.d.0.1.0.0.2.ip6.arpa.:1053"),
        ("0/26.2.0.192.in-addr.arpa", "0/26.2.0.192.in-addr.arpa.:1053"),
    ] {
        assert_eq!(keys(key).join(" "), zones);
    }
}

#[test]
fn layout_makes_no_difference() {
    let clean = config(". {\n    errors\n    cache 30 {\n        prefetch 2\n    }\n}\n");
    for text in [
        "\u{feff}. {\r\n\terrors\r\n\tcache\t30 {\r\n\t\tprefetch 2\r\n\t}\r\n}",
        "# \u{65e5}\u{672c} { \" \n.\n{\nerrors# why\ncache\u{a0}\"30\"\n{\nprefetch 2\n}\n}",
        ".\nerrors {\n}\ncache 30 {\nprefetch 2\n}",
        ". { errors\ncache 30 { prefetch 2 } }",
    ] {
        assert_eq!(config(text), clean, "{text}");
    }
}

#[test]
fn quotes_open_only_at_the_start_of_a_word() {
    for (written, meant) in [
        (r#""a # { b""#, "a # { b"),
        (r#""a \"b\" \. \\""#, r#"a "b" \. \\"#),
        (r#"a"b"#, r#"a"b"#),
        ("\"a\r\nb\"", "a\nb"),
        (r#""}""#, "}"),
        ("{1}.a#b", "{1}.a"),
    ] {
        assert_eq!(block(&format!("chaos {written}")).chaos.unwrap().version, meant);
    }
}

#[test]
fn variables_are_replaced_inside_words() {
    let environment = |name: &str| (name == "SET").then(|| "a } b".to_owned());
    let parse = |text| parse_with_environment(text, 53, &environment);
    let blocks = parse("{$UNSET} .\nchaos <{$SET}|{$UNSET}|{%SET%}|{$}>").unwrap().config.blocks;
    assert_eq!(blocks[0].chaos.as_ref().unwrap().version, "<a } b||a } b|{$}>");
    let problems = parse(".\nforward . {$UNSET}").unwrap_err();
    assert!(problems.list[0].message.ends_with("the environment variable here is unset or empty"));
}

#[test]
fn variables_count_towards_the_size_limit() {
    let text = format!(".\nchaos {}", "{$A}".repeat(100_000));
    let problems = parse_with_environment(&text, 53, &|_| Some("a".repeat(100_000))).unwrap_err();
    let shown = problems.to_string();
    assert!(shown.contains("more than 4 MiB") && shown.len() < 2000, "{shown}");
}

#[test]
fn a_zone_and_port_is_served_once_on_each_address() {
    let two = |first, second| format!(". {{\n{first}\n}}\n.:53 {{\n{second}\n}}");
    assert_eq!(config(&two("bind 127.0.0.1", "bind ::1")).blocks.len(), 2);
    for (first, second) in [("", ""), ("bind lo", ""), ("", "bind ::1"), ("bind ::1 lo", "bind lo")]
    {
        assert_eq!(
            problems(&two(first, second)),
            ["4: the zone . on port 53 is already served at Corefile:1"]
        );
    }
}

#[test]
fn broken_structure_is_one_problem_at_its_cause() {
    for (text, expected) in [
        ("", "0: it has no server block"),
        (". {\nerrors", "1: this `{` is never closed"),
        (". {\n}\n}", "3: this `}` closes nothing"),
        (". {\nhealth{\nlameduck 5s\n}\n}", "2: `health{` is one word"),
        (". {\nchaos \"a\nb\"\nlog \"x\n}", "4: this quote is never closed"),
        ("{\n}", "1: `{` must follow a zone"),
        (". {\n}\nforward . 192.0.2.1", "3: `forward` is outside any server block"),
        ("errors", "1: `errors` is outside any server block"),
        ("quic://.:853", "1: `quic://.:853` is not a zone: Portolan serves only `dns://`"),
        (":53", "1: `:53` is not a zone: the root zone is written `.`"),
        (".:65536", "1: `.:65536` is not a zone: a port is"),
        ("10.0.0.0/33", "1: `10.0.0.0/33` is not a zone: its prefix length"),
        ("b\u{fc}cher.test", "1: `b\u{fc}cher.test` is not a zone: write an international name"),
        (&". {\n".repeat(1000), "33: braces are nested more than 32 deep"),
        (&format!(".\nlog{}", " 10.0.0.0/9".repeat(800)), "2: the Corefile names more than 100000"),
    ] {
        let found = problems(text);
        assert!(found.len() == 1 && found[0].starts_with(expected), "{found:?}");
    }
}

#[test]
fn a_flood_of_problems_is_cut_short() {
    let problems = parse(&format!(".\n{}", "nonsense\n".repeat(500)), 53).unwrap_err();
    assert!(problems.list.len() == 100 && problems.to_string().ends_with("are shown"));
}

const WORDS: &str = r#"{ } { } " \ # . , (a) a {$X} 0 -1 30 5s 10% 10.0.0.0/9 ::1 tls://[::1%a]:1 é
    {1} {{ }} "{{.Name}}\tA\t{{" "a\tTXT\t{{.Group.a}}" (.*) [a- \x{ \p IN A ANY name regex suffix answer auto
    type net * ttl rcode match allow serve_stale verify prefetch labels health_check consolidate"#;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn any_words_load_or_give_problems_that_point_into_the_text(
        lines in prop::collection::vec(
            (
                select(portolan_corefile::directive_names().filter(|name| *name != "import").collect::<Vec<_>>()),
                prop::collection::vec(select(WORDS.split([' ', '\n']).collect::<Vec<_>>()), 0..8),
            ),
            1..4,
        ),
    ) {
        let lines = lines.iter().map(|(name, words)| format!("\n{name} {}", words.join(" ")));
        let text = format!(".{}", lines.collect::<String>()).replace("\\t", "\t");
        match parse(&text, 53) {
            Ok(loaded) => prop_assert_eq!(loaded.config.blocks.len(), 1),
            Err(problems) => {
                prop_assert!(problems.list.iter().all(|p| (1..=text.lines().count()).contains(&p.line)));
                prop_assert!(problems.to_string().contains("--> Corefile:"));
            }
        }
    }
}

#[test]
fn nested_ranges_hold_their_number_once() {
    let number = format!("{}id(){}", "(".repeat(12), " in 1..2 ? 1 : 0)".repeat(12));
    let loaded = parse(&format!(". {{\nview a {{\nexpr {number} == 1\n}}\n}}"), 53).unwrap();
    assert_eq!(format!("{:?}", loaded.config.blocks[0].view).matches("Id").count(), 1);
}

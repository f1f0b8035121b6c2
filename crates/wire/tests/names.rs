use std::net::IpAddr;

use portolan_wire::{Class, NameBuf, NameError, Type};

fn name(text: &str) -> NameBuf {
    text.parse().unwrap()
}

#[test]
fn text_is_read_and_written_as_in_a_zone_file() {
    for (text, shown) in [
        (".", "."),
        ("Example.org", "Example.org."),
        ("example.org.", "example.org."),
        (r"a\.b.c", r"a\.b.c."),
        (r"\065\\.c", r"A\\.c."),
        ("a b\n\x1b[0m\"é", r#"a\032b\010\027[0m\"\195\169."#),
    ] {
        assert_eq!(name(text).to_string(), shown);
        assert_eq!(name(shown).as_name().as_bytes(), name(text).as_name().as_bytes());
    }
}

#[test]
fn bad_text_names_its_fault() {
    let longest = format!("{0}.{0}.{0}.{1}", "x".repeat(63), "x".repeat(61));
    assert_eq!(name(&longest).as_name().as_bytes().len(), 255);
    for (text, error) in [
        ("", NameError::EmptyLabel),
        ("a..b", NameError::EmptyLabel),
        (".a", NameError::EmptyLabel),
        (&"x".repeat(64), NameError::LongLabel),
        (&format!("{longest}x"), NameError::LongName),
        (r"a\", NameError::Escape),
        (r"\256", NameError::Escape),
    ] {
        assert_eq!(text.parse::<NameBuf>(), Err(error), "{text}");
    }
    assert_eq!(NameBuf::join([&b"a"[..]], name(&longest).as_name()), Err(NameError::LongName));
}

#[test]
fn a_zone_matches_whole_labels_in_any_case() {
    for (inner, zone, within) in [
        ("a.Cluster.LOCAL", "cluster.local", true),
        ("cluster.local", "cluster.local", true),
        ("cluster.local", ".", true),
        ("mycluster.local", "cluster.local", false),
        (r"a\007cluster.local", "cluster.local", false),
        ("local", "cluster.local", false),
    ] {
        assert_eq!(name(inner).as_name().is_within(name(zone).as_name()), within, "{inner}");
    }
}

#[test]
fn reverse_names_map_to_addresses_and_back() {
    let v6 = format!("1.{}8.b.d.0.1.0.0.2.ip6.arpa", "0.".repeat(23));
    for (text, address) in [("10.0.96.10.in-addr.arpa", "10.96.0.10"), (&v6, "2001:db8::1")] {
        let address: IpAddr = address.parse().unwrap();
        assert_eq!(name(&text.to_uppercase()).as_name().reverse_address(), Some(address));
        assert_eq!(NameBuf::reverse(address), name(text));
    }
    for labels in ["0.96.10", "1.1.0.96.10", "01.0.96.10", "+1.0.96.10", "256.0.96.10"] {
        assert_eq!(name(&format!("{labels}.in-addr.arpa")).as_name().reverse_address(), None);
    }
}

#[test]
fn only_the_two_address_trees_are_reverse() {
    for text in ["in-addr.arpa", "10.IN-ADDR.arpa", "ip6.arpa", "x.ip6.arpa"] {
        assert!(name(text).as_name().is_reverse(), "{text}");
    }
    for text in [".", "arpa", "home.arpa", "ip6.arpa.example"] {
        assert!(!name(text).as_name().is_reverse(), "{text}");
    }
}

#[test]
fn codes_have_mnemonics_or_numbers() {
    assert_eq!("aaaa".parse(), Ok(Type::AAAA));
    assert_eq!("type999".parse(), Ok(Type(999)));
    assert!("kind999".parse::<Type>().is_err());
    assert_eq!(format!("{} {}", Class::CH, Type(999)), "CH TYPE999");
}

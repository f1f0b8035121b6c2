//! The file. `format-1.record` was written by the first release that had one, and never changes.

use std::time::Duration;

use portolan_admin::uses::Verdict;

use super::*;

const FORMAT_1: &[u8] = include_bytes!("format-1.record");

/// It has every field.
fn example() -> (Server, Lineage) {
    let mut server = Server::new(1 << 20);
    let [alias, target] = ["pay.shop.svc.cluster.local", "api.bank.example"].map(name);
    let given = [[192, 0, 2, 1].into(), [0x2001, 0xdb8, 0, 0, 0, 0, 0, 1].into()];
    for conclusion in [Conclusion::Found, Conclusion::Stale, Conclusion::Error, Conclusion::Denied]
    {
        let verdict =
            if conclusion == Conclusion::Denied { Verdict::Denied } else { Verdict::WouldDeny };
        let asked = Asked {
            is_internal: true,
            forwarded: Some(target.as_name()),
            ruling: Some(Ruling { policy: "payments", rule: 3, verdict }),
            waited: Some(Duration::from_millis(25)),
            ..asked(WEB, &alias, Type::A, conclusion)
        };
        server.count(&asked, &given);
        server.collect();
        server.now += 4000;
    }
    let odd = name(r"odd\000name.test");
    for (conclusion, is_stream) in [(Conclusion::Missing, true), (Conclusion::Truncated, false)] {
        server.count(
            &Asked { is_stream, ..asked([192, 0, 2, 9], &odd, Type::AAAA, conclusion) },
            &[],
        );
    }
    server.collect();
    server.ledger.age(server.now);
    let lineage = Lineage {
        began: T0,
        gap_until: Some(T0 + 1),
        is_final: true,
        addresses: vec![[10, 0, 0, 1].into()],
        departed: vec![([10, 0, 0, 2].into(), T0 + 2)],
        inherited: vec![([10, 0, 0, 3].into(), T0 + 3)],
    };
    (server, lineage)
}

#[test]
fn todays_file_and_that_of_format_1_open_whole() {
    let (mut original, lineage) = example();
    let mut written = Vec::new();
    original.ledger.copy().write(&lineage, &mut written).unwrap();
    for bytes in [&written[..], FORMAT_1] {
        let (saved, mut server) = (SavedRecord::read(bytes).unwrap(), Server::new(1 << 20));
        saved.additions(original.now).for_each(|add| add(&mut server.ledger));
        assert_eq!((&saved.lineage, server.uses()), (&lineage, original.uses()));
        let [pay, odd] = &server.uses()[..] else { panic!() };
        let lookups = pay.lookups();
        assert_eq!([lookups.found, lookups.stale, lookups.errors, lookups.denied], [1; 4]);
        assert_eq!(
            (pay.wait.micros, pay.forwarded.as_deref()),
            (100_000, Some("api.bank.example"))
        );
        assert_eq!(Vec::from_iter(pay.decisions.iter().map(|it| it.queries)), [1, 3]);
        assert_eq!((&*pay.pods[0].name, pay.addresses.len()), ("web-1", 2));
        assert_eq!(format!("{} {}", odd.workload, odd.name), r"192.0.2.9 odd\000name.test");
    }
}

#[test]
fn a_file_that_is_cut_or_changed_is_refused() {
    for at in 0..FORMAT_1.len() {
        let mut changed = FORMAT_1.to_vec();
        changed[at] ^= 0x10;
        assert!(
            SavedRecord::read(&FORMAT_1[..at]).is_err() && SavedRecord::read(&changed).is_err()
        );
    }
    assert_eq!(SavedRecord::read(b"portolan-uses\n\x02").err(), Some(FileError::Newer(2)));
}

#[test]
fn only_a_replicas_record_moves_the_beginning_back() {
    let older = Lineage { began: T0 - 900, is_final: true, ..Lineage::default() };
    for (is_of_node, began) in [(true, T0), (false, T0 - 900)] {
        let mut heir = Lineage { began: T0, ..Lineage::default() };
        heir.absorb(&older, is_of_node, T0);
        assert_eq!((heir.began, heir.gap_until), (began, None));
    }
}

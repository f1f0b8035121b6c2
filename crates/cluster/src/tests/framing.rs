//! The protobuf decoders, on bytes.

use portolan_records::{Change, Kind};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::encode::{self, field};
use super::{key, service};
use crate::protobuf::{
    Event, Item, LARGEST_OBJECT, ListDecoder, Malformed, Page, Status, WatchDecoder,
};

fn sample_list() -> Vec<u8> {
    let items = [
        encode::service("a", "5", "10.96.0.1"),
        encode::damaged_service("b", "6"),
        vec![0xff; 3],
        encode::service("c", "7", "010.096.000.003"),
    ];
    encode::page("9", "more", &items)
}

fn sample_watch() -> Vec<u8> {
    [
        encode::event("ADDED", &encode::service("a", "5", "10.96.0.1")),
        encode::event("DELETED", &encode::damaged_service("a", "6")),
        encode::bookmark("7"),
        encode::event("ERROR", &encode::status(410, "too old")),
    ]
    .concat()
}

fn list(bytes: &[u8], piece: usize) -> Result<(Vec<Item>, Page), Malformed> {
    let (mut decoder, mut items) = (ListDecoder::new(Kind::Service), Vec::new());
    bytes.chunks(piece).try_for_each(|bytes| decoder.feed(bytes, |item| items.push(item)))?;
    Ok((items, decoder.finish()?))
}

fn watch(bytes: &[u8], piece: usize) -> Result<Vec<Event>, Malformed> {
    let (mut decoder, mut events) = (WatchDecoder::new(Kind::Service), Vec::new());
    bytes.chunks(piece).try_for_each(|bytes| decoder.feed(bytes, |event| events.push(event)))?;
    decoder.finish().map(|()| events)
}

#[test]
fn a_list_gives_its_items_in_pieces_of_any_size() {
    let bytes = sample_list();
    for piece in 1..=bytes.len() {
        let (items, page) = list(&bytes, piece).unwrap();
        let items: Vec<_> =
            items.into_iter().map(|item| (item.change, item.problem.is_some())).collect();
        let expected = [
            (Some(Change::Put(service("a", "10.96.0.1"))), false),
            (Some(Change::Delete(Kind::Service, key("default", "b"))), true),
            (None, true),
            (Some(Change::Put(service("c", "10.96.0.3"))), false),
        ];
        assert_eq!(items, expected);
        assert_eq!(page, Page { version: "9".into(), next: "more".into() });
    }
}

#[test]
fn a_list_that_lacks_any_of_its_items_is_not_complete() {
    let bytes = sample_list();
    let envelope_after_items = 4;
    for length in 0..bytes.len() - envelope_after_items {
        assert!(list(&bytes[..length], 64).is_err(), "{length} bytes passed for a list");
    }
}

#[test]
fn an_oversized_item_is_passed_over() {
    let bytes = encode::page(
        "9",
        "",
        &[vec![0; LARGEST_OBJECT + 1], encode::service("a", "5", "10.96.0.1")],
    );
    let (items, _) = list(&bytes, 16 << 10).unwrap();
    assert!(items[0].problem.as_ref().unwrap().contains("over the limit"));
    assert_eq!(items[1].change, Some(Change::Put(service("a", "10.96.0.1"))));
}

#[test]
fn an_oversized_event_is_refused_before_it_arrives() {
    assert!(WatchDecoder::new(Kind::Service).feed(br#"{"type":"#, |_| {}).is_err());
}

#[test]
fn an_annotation_need_not_be_text() {
    let annotation = encode::message(12, &[field(1, "note"), field(2, [0xff, 0xfe])]);
    let item =
        [encode::metadata("a", "5", &[annotation]), encode::message(2, &[field(3, "10.96.0.1")])]
            .concat();
    let (items, _) = list(&encode::page("9", "", &[item]), 64).unwrap();
    assert_eq!(items[0].change, Some(Change::Put(service("a", "10.96.0.1"))));
}

#[test]
fn a_watch_gives_its_events_in_pieces_of_any_size() {
    let item = |change, version: &str| {
        Event::Item(Item { change: Some(change), version: version.into(), ..Item::default() })
    };
    let expected = [
        item(Change::Put(service("a", "10.96.0.1")), "5"),
        item(Change::Delete(Kind::Service, key("default", "a")), "6"),
        Event::Bookmark("7".into()),
        Event::Error(Status { message: "too old".into(), code: 410 }),
    ];
    let bytes = sample_watch();
    for piece in 1..=bytes.len() {
        assert_eq!(watch(&bytes, piece).unwrap(), expected);
    }
    assert!(watch(&bytes[..bytes.len() - 1], 64).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damage_gives_the_same_outcome_however_the_bytes_arrive(edits: [(u16, u8); 3], piece in 1..40usize) {
        let damaged = |mut bytes: Vec<u8>| {
            let length = bytes.len();
            edits.iter().for_each(|(at, byte)| bytes[usize::from(*at) % length] = *byte);
            bytes
        };
        let (listed, watched) = (damaged(sample_list()), damaged(sample_watch()));
        prop_assert_eq!(list(&listed, piece), list(&listed, usize::MAX));
        prop_assert_eq!(watch(&watched, piece), watch(&watched, usize::MAX));
    }
}

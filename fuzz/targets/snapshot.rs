//! The snapshot reader, and the records that come of what it accepts.
//!
//! An input is a snapshot less its checksum, which is added here.
#![no_main]

use std::time::{Duration, SystemTime};

use libfuzzer_sys::fuzz_target;
use portolan_cluster::snapshot::{self, Header, Identity};
use portolan_fuzz::{answer_every_name, cluster, sow};
use portolan_records::{Keep, Object, Store};

fuzz_target!(init: sow("snapshot", seeds()), |input: &[u8]| {
    let file = [input, &crc32fast::hash(input).to_be_bytes()].concat();
    let Ok((header, objects)) = snapshot::read(&file) else { return };
    // A write may leave out labels that a file had, so the comparison starts after one.
    let (header, objects) = snapshot::read(&write(&header, &objects)).expect("our own snapshot is sound");
    let again = snapshot::read(&write(&header, &objects)).expect("our own snapshot is sound");
    assert_eq!((&again.0, &again.1), (&header, &objects));
    answer_every_name(Store::with_objects(Keep::ALL, objects));
});

fn write(header: &Header, objects: &[Object]) -> Vec<u8> {
    let mut file = Vec::new();
    snapshot::write(&mut file, header, objects.iter().cloned()).unwrap();
    file
}

fn seeds() -> Vec<Vec<u8>> {
    let header = Header {
        identity: Identity { address: "https://api".into(), authorities: vec![vec![1, 2, 3]] },
        scope: "all".into(),
        current_at: SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000),
    };
    let objects = cluster();
    let seed = |objects: &[Object]| {
        let mut file = write(&header, objects);
        file.truncate(file.len() - size_of::<u32>());
        file
    };
    objects.chunks(2).chain([&objects[..]]).map(seed).collect()
}

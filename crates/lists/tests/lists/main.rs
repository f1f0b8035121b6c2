//! Lists from their text to their answers, and from real files and a real HTTPS server.

mod files;
mod forms;
mod https;

use std::time::{Duration, Instant};

use portolan_lists::{Followed, Parsed};
use portolan_wire::NameBuf;

fn name(text: &str) -> NameBuf {
    text.parse().unwrap()
}

fn parse(text: impl AsRef<[u8]>) -> std::io::Result<Parsed> {
    portolan_lists::parse(&mut text.as_ref())
}

fn has(list: &Followed, text: &str) -> Option<bool> {
    list.list.contains(name(text).as_name())
}

fn fails_with(list: &Followed, text: &str) -> bool {
    list.list.status().failure.is_some_and(|failure| failure.contains(text))
}

#[track_caller]
fn wait_until(list: &Followed, condition: impl Fn(&Followed) -> bool) {
    let start = Instant::now();
    while !condition(list) {
        assert!(start.elapsed() < Duration::from_secs(60), "{:?}", list.list.status());
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

//! A policy's list, in each of its forms.
#![no_main]

use libfuzzer_sys::fuzz_target;
use portolan_lists::parse;
use portolan_wire::NameBuf;

const SEEDS: [&str; 4] = [
    "# hosts\n127.0.0.1 localhost\n0.0.0.0 a.example b.example # why\nfe80::1%lo0 c.example\n",
    "a.example\n*.b.example\n.c.example.\n",
    "[Adblock]\n||a.example^$important\n@@|b.a.example^|\n||*.top^$denyallow=a.top|b.top\n",
    "$TTL 1h\n$ORIGIN rpz.\n@ IN SOA a. b. (\n1 2 3 4 5 )\n NS a.\n*.a.example 60 CNAME .\n\
     b.a.example.rpz. CNAME rpz-passthru.\nc.example A 192.0.2.1\n",
];

fuzz_target!(init: portolan_fuzz::sow("list", SEEDS), |text: &[u8]| {
    let Ok(parsed) = parse(&mut &*text) else { return };
    // A list must mean the same in any letter case. A gzipped one does not survive the change.
    let upper = parse(&mut &*text.to_ascii_uppercase());
    let words = String::from_utf8_lossy(text);
    for word in words.split(|letter: char| letter.is_whitespace() || "|^$*=".contains(letter)) {
        let Ok(name) = word.parse::<NameBuf>() else { continue };
        let is_listed = parsed.names.contains(name.as_name());
        if text.is_ascii() {
            assert_eq!(upper.as_ref().unwrap().names.contains(name.as_name()), is_listed, "{word}");
        }
    }
});

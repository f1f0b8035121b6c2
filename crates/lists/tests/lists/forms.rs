//! Each form, with the quirks of published lists.

use crate::{gzip, name, parse};

/// Checks the text as it is, and as other systems save it.
#[track_caller]
fn check(text: &str, skipped: usize, listed: &str, unlisted: &str) {
    let saved = [
        text.into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        text.replace('\n', "\r").into(),
        text.replace(' ', "\t").to_uppercase().into(),
        gzip(text),
    ];
    for (nth, text) in saved.into_iter().enumerate() {
        let parsed = parse(text).unwrap();
        for (names, expected) in [(listed, true), (unlisted, false)] {
            for text in names.split_whitespace() {
                assert_eq!(parsed.names.contains(name(text).as_name()), expected, "{nth}: {text}");
            }
        }
        assert_eq!(parsed.skipped, skipped, "{nth}: from line {:?}", parsed.first_skipped);
    }
}

#[test]
fn hosts_files() {
    let text = "# Title
127.0.0.1 localhost
127.0.0.1 localhost.localdomain
255.255.255.255 broadcasthost
fe80::1%lo0 localhost
0.0.0.0 0.0.0.0
0.0.0.0 a.example b.example # c.example
  127.0.0.1   d.example#e.example f.example
:: g.example.
0 under_score.example
0.0.0.0 bad..example h.example
0.0.0.0 192.0.2.1
0.0.0.0
#0.0.0.0 i.example";
    let listed = "a.example B.Example d.example g.example under_score.example h.example";
    let unlisted = "www.a.example example c.example e.example f.example i.example localhost
                    localhost.localdomain 0.0.0.0 192.0.2.1";
    check(text, 3, listed, unlisted);
}

#[test]
fn plain_names() {
    let text = "a.example\n\n b.example. ; why\n*.c.example\n.d.example\nxn--bcher-kva.example\n\
                \u{feff}joined.example\ndomain\n192.0.2.1\nhttps://e.example/path\nbücher.example\n\
                f.example,malware\n*\n*.\n.com\ng.*.example";
    let listed = "a.example b.example c.example x.y.c.example d.example x.d.example
                  xn--bcher-kva.example joined.example a\\.b\\032.c.example";
    let unlisted = "x.a.example aa.example a.exampl a\\.example domain e.example f.example x.com .";
    check(text, 9, listed, unlisted);
}

#[test]
fn adblock_rules() {
    let text = "[Adblock Plus 2.0]
! Title
||a.example^
@@||ok.a.example^|
||deep.ok.a.example^
||urgent.ok.a.example^$important
||b.example
|c.example^
://d.example^
||*.top^$denyallow=good.top|fine.top
||bad.good.top^
||zip^
||gone.example^
||gone.example^$badfilter
.e.example^
||path.example/ads
||path.example^*/ads
||party.example^$third-party
@@||a.example^$image
||typed.example^$dnstype=AAAA
||ad*.example^
||open.example.
/regex\\.example/
cosmetic.example##.banner
.banner.js
||192.0.2.1^";
    let listed = "a.example x.a.example urgent.ok.a.example x.b.example c.example d.example x.top
                  x.bad.good.top zip x.zip x.e.example";
    let unlisted =
        "ok.a.example x.ok.a.example deep.ok.a.example x.c.example top good.top x.fine.top
                    gone.example e.example path.example party.example typed.example ads.example
                    open.example cosmetic.example banner.js";
    check(text, 11, listed, unlisted);
}

#[test]
fn a_policy_zone() {
    let text = "$TTL 1h
@ IN SOA ns.example. admin.example. ( ; (serial)
    2027010201 ; serial
    3600 600 86400
    60 )
  NS localhost.
  IN NS ns.example.
a.example CNAME . ; a comment
*.b.example 300 IN CNAME *.
ok.b.example CNAME rpz-passthru.
*.ok.b.example IN 1h CNAME rpz-passthru.
bad.ok.b.example CNAME rpz-drop.
old.b.example CNAME old.b.example.
c.example A 192.0.2.1
          AAAA ::1
d.example. CNAME garden.example.
32.1.2.0.192.rpz-ip CNAME .
ns.example.rpz-nsdname CNAME .
not a record";
    let listed = "a.example x.y.b.example bad.ok.b.example c.example d.example";
    let unlisted = "x.a.example b.example ok.b.example x.ok.b.example old.b.example ns.example not
                    garden.example localhost";
    check(text, 3, listed, unlisted);
}

#[test]
fn a_policy_zones_own_name_is_no_part_of_its_rules() {
    let transferred = "rpz.test. 60 IN SOA ns. admin. 1 2 3 4 5\na.example.rpz.test. 60 IN CNAME .
                       *.ns.example.rpz.test. 60 IN CNAME .\n7.example.rpz.test. CNAME .";
    let relative = "$ORIGIN rpz.test.\na.example CNAME .\n*.ns.example CNAME .\n7.example CNAME .";
    let dumped = "$ORIGIN .\nrpz.test IN SOA ns. admin. (1 2 3 4 5)\n NS ns.
                  $ORIGIN example.rpz.test.\na CNAME .\n7 CNAME .\n$ORIGIN ns\n* CNAME .";
    for text in [transferred, relative, dumped] {
        check(
            text,
            0,
            "a.example x.ns.example 7.example",
            "a.example.rpz.test ns.example rpz.test",
        );
    }
}

#[test]
fn what_is_no_list_is_refused_with_its_cause() {
    let cut = gzip(&"a.example\n".repeat(100));
    let cases: [(&[u8], _); 6] = [
        (b"\r\n", "it is empty"),
        (b"\n<!DOCTYPE html>\nexample.com\n", "web page"),
        (b"# Title\r\n404: Not Found\r\n", "line 2 is not"),
        (b"address=/a.example/#", "line 1 is not"),
        (b"\xff\xfea\0.\0b\0", "UTF-16"),
        (&cut[..cut.len() - 4], "end of file"),
    ];
    for (text, cause) in cases {
        let error = parse(text).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_long_line_is_skipped_whole() {
    let parsed = parse(format!("0.0.0.0 {}\nb.example", "a.example ".repeat(120_000))).unwrap();
    assert_eq!((parsed.names.len(), parsed.skipped, parsed.first_skipped), (1, 1, Some(1)));
}

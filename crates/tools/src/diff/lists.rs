//! Reads questions from a list of names, or from a query log.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use portolan_wire::{NameBuf, Type};
use serde_json::Value;
use tracing::warn;

use super::questions::{ADDRESS_TYPES, AnswerOrigin, Questions};
use crate::present::counted;

const MAX_LINE: usize = 64 << 10;

pub fn read(path: &Path, questions: &mut Questions) -> Result<()> {
    let result = match path == Path::new("-") {
        true => read_lines(path, &mut io::stdin().lock(), questions),
        false => (File::open(path).map_err(Into::into))
            .and_then(|file| read_lines(path, &mut BufReader::new(file), questions)),
    };
    result.with_context(|| format!("cannot take names from {}", path.display()))
}

fn read_lines(path: &Path, input: &mut dyn BufRead, questions: &mut Questions) -> Result<()> {
    let (mut bytes, mut has_any) = (Vec::new(), false);
    let (mut skipped, mut first_skipped) = (0, None);
    for number in 1_u64.. {
        bytes.clear();
        if input.take(MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        ensure!(bytes.len() <= MAX_LINE, "line {number} is longer than {} KiB", MAX_LINE >> 10);
        ensure!(!bytes.contains(&0), "it holds NUL bytes, as UTF-16 does; save it as UTF-8");
        for line in String::from_utf8_lossy(&bytes).split('\r') {
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let Some((name, qtype)) = question(line) else {
                (skipped, first_skipped) = (skipped + 1, first_skipped.or(Some(number)));
                continue;
            };
            let types = match qtype {
                // A transfer is no lookup, and servers may answer ANY as they like (RFC 8482).
                Some(Type::AXFR | Type::IXFR | Type::ANY) => continue,
                Some(qtype) => vec![qtype],
                None if name.as_name().reverse_address().is_some() => vec![Type::PTR],
                None if line.starts_with('_') => vec![Type::SRV, Type::TXT],
                None => ADDRESS_TYPES.to_vec(),
            };
            questions.add(name.as_name(), &types, AnswerOrigin::Upstream)?;
            has_any = true;
        }
    }
    ensure!(has_any, "it has no query; write NAME [TYPE] on each line, or give a query log");
    if let Some(first) = first_skipped {
        let (path, skipped) = (path.display(), counted(skipped, "line"));
        warn!("{path}: skipped {skipped} with no query, starting at line {first}");
    }
    Ok(())
}

/// From `NAME [TYPE]`, from a line of `log` as text or JSON, or from one of `portolan tail`.
fn question(line: &str) -> Option<(NameBuf, Option<Type>)> {
    let typed = |name: &str, qtype: &str| Some((name.parse().ok()?, Some(qtype.parse().ok()?)));
    // `kubectl logs --prefix` puts the pod ahead of the object.
    if let Some(Ok(object)) = line.find('{').map(|at| serde_json::from_str::<Value>(&line[at..])) {
        return match object["message"].as_str() {
            Some(message) => logged(message),
            None => typed(object["name"].as_str()?, object["type"].as_str()?),
        };
    }
    let listed = line.split('#').next()?.split([' ', '\t', ',', ';']);
    match Vec::from_iter(listed.map(|word| word.trim_matches('"')).filter(|w| !w.is_empty()))[..] {
        [name] => Some((listed_name(name)?, None)),
        [name, qtype] => Some((listed_name(name)?, Some(qtype.parse().ok()?))),
        _ => logged(line),
    }
}

fn listed_name(word: &str) -> Option<NameBuf> {
    let is_plain =
        word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.*\\".contains(&byte));
    match word.parse::<IpAddr>() {
        Ok(address) => Some(NameBuf::reverse(address)),
        Err(_) => word.parse().ok().filter(|_| is_plain),
    }
}

/// Finds `TYPE NAME.` or `TYPE IN NAME.` among the words.
fn logged(line: &str) -> Option<(NameBuf, Option<Type>)> {
    let words = line.split_whitespace().map(|word| word.trim_matches('"'));
    let words = Vec::from_iter(words.filter(|word| *word != "IN"));
    words.array_windows().find_map(|[qtype, name]| {
        let is_query = name.ends_with('.')
            && qtype.starts_with(|first: char| first.is_ascii_uppercase())
            && !qtype.contains(|letter: char| letter.is_ascii_lowercase());
        is_query.then(|| Some((name.parse().ok()?, Some(qtype.parse().ok()?))))?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(text: &str) -> Result<String> {
        let mut questions = Questions::default();
        read_lines(Path::new("list"), &mut text.as_bytes(), &mut questions)?;
        let all = questions.iter().map(|one| format!("{} {}", one.name, one.qtype));
        Ok(Vec::from_iter(all).join(", "))
    }

    #[test]
    fn lists_and_logs_give_their_questions() {
        for (text, expected) in [
            (
                "\u{feff}# names\r\n\r\nWiki.Corp\t# ours\r\nwiki.corp. a",
                "wiki.corp. A, wiki.corp. AAAA",
            ),
            ("a.test,mx\r\"b.test\";\"TXT\"\rc.test ANY", "a.test. MX, b.test. TXT"),
            ("192.0.2.1", "1.2.0.192.in-addr.arpa. PTR"),
            (
                ".:53\n[INFO] plugin/reload: Running configuration SHA512 = 1\nlinux/amd64, go1.25\n\
                 [INFO] [::1]:4 - 7 \"SRV IN _a._tcp.test. udp 30 false 512\" NOERROR qr,rd 58 0.1s",
                "_a._tcp.test. SRV",
            ),
            (r#"[pod/dns-1/dns] {"name":"a.test.","type":"AAAA"}"#, "a.test. AAAA"),
            (r#"{"message":"10.0.0.1:4 - 7 \"A IN a.test. udp 30 false 512\""}"#, "a.test. A"),
            ("09:14:02.511Z  shop/web-0  A  db.test.  NOERROR  21 us  kubernetes", "db.test. A"),
        ] {
            assert_eq!(asked(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn what_is_no_list_is_refused_with_its_cause() {
        let long = "a".repeat(MAX_LINE + 1);
        for (text, cause) in [("http://a.test/", "no query"), ("a\0.\0", "UTF-16"), (&long, "KiB")]
        {
            assert!(asked(text).unwrap_err().to_string().contains(cause));
        }
    }
}

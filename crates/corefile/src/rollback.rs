//! Notes on what Portolan loads and CoreDNS 1.13 does not, since that would spoil a rollback.

use crate::config::Upstream;
use crate::problems::Diagnostics;
use crate::syntax::Node;
use crate::word::Word;

/// Each directive, with those of its options that CoreDNS lacks. `""` stands for the block itself.
#[rustfmt::skip]
const UNKNOWN: &[(&str, &str)] = &[
    ("", "dns_policy k8s_gateway ratelimit"),
    ("auto", "fallthrough"),
    ("autopath", "node_resolv_conf"),
    ("cache", "keep_fresh serve_stale_policy"),
    ("file", "reload_by_mtime"),
    ("forward", "doh_method max_age max_connect_attempts max_idle_conns next_on_nodata read_timeout resolver source_address"),
    ("hosts", "fallthrough_unsupported"),
    ("kubernetes", "apiserver_burst apiserver_max_inflight apiserver_qps isolate zonal"),
    ("local", "localhost_prefix"),
    ("prometheus", "runtime_metrics tls"),
    ("secondary", "fallthrough key"),
    ("template", "expr var"),
    ("timeouts", "maxtcpqueries"),
    ("transfer", "key source"),
    ("tsig", "require_opcode"),
];

/// Directives that CoreDNS takes only once in a block.
const ONCE: &[&str] = &["hosts", "pprof"];

/// The lines whose keywords CoreDNS takes only in lower case.
const LOWER_CASE: &[&str] = &["class", "ignore", "loadbalance", "pods", "policy"];

/// `lines` are those of one server block.
pub(crate) fn note(lines: &[Node], report: &mut Diagnostics) {
    for directive in ONCE {
        if let Some(second) = lines.iter().filter(|line| line.name.text == *directive).nth(1) {
            let word = &second.name;
            report.rollback(word, format!("CoreDNS takes only one {word} in a block; merge them"));
        }
    }
    for line in lines {
        note_line("", line, report);
        line.block.iter().flatten().for_each(|option| note_line(&line.name.text, option, report));
    }
}

fn note_line(parent: &str, line: &Node, report: &mut Diagnostics) {
    let (word, arguments) = (&line.name, &line.arguments[..]);
    let mut lacking = UNKNOWN.iter().filter(|(directive, _)| *directive == parent);
    if lacking.any(|(_, options)| options.split(' ').any(|option| option == word.text)) {
        report.rollback(
            word,
            format!("CoreDNS 1.13 does not have {word}; take it out before a rollback"),
        );
    }
    let texts = Vec::from_iter(arguments.iter().map(|word| word.text.as_str()));
    let newer = match (parent, word.text.as_str(), &texts[..]) {
        ("", "log", [.., "json"]) => Some("the log format `json`, and takes it for a zone"),
        ("", "forward", [_, upstreams @ ..]) if upstreams.iter().any(|text| is_host(text)) => {
            Some("upstreams by host name or over HTTPS")
        }
        ("", "rewrite", _) if texts.windows(3).any(|three| three == ["answer", "name", "auto"]) => {
            Some("`answer name auto`, only `answer auto`")
        }
        ("cache", "serve_stale", [_, _, _, ..]) => {
            Some("durations after the mode of `serve_stale`")
        }
        ("errors", "consolidate", [_, _, .., "show_first"]) => Some("`show_first`"),
        _ => None,
    };
    if let Some(what) = newer {
        report.rollback(
            word,
            format!("CoreDNS 1.13 does not have {what}; change it before a rollback"),
        );
    }

    let (lower, upper): (&[Word], &[Word]) = match (parent, word.text.as_str()) {
        (_, name) if LOWER_CASE.contains(&name) => (arguments, &[]),
        ("cache", "disable") => (&arguments[..arguments.len().min(1)], &[]),
        ("errors", "consolidate") => (arguments.get(2..).unwrap_or_default(), &[]),
        ("", "template") => (&[], &arguments[..arguments.len().min(2)]),
        ("template", "rcode") => (&[], arguments),
        ("acl", _) => (&[], acl_types(arguments)),
        _ => return,
    };
    let lower = lower.iter().take(if word.text == "loadbalance" { 1 } else { usize::MAX });
    let spellings = (lower.map(|word| (word, word.text.to_ascii_lowercase())))
        .chain(upper.iter().map(|word| (word, word.text.to_ascii_uppercase())));
    for (word, spelling) in spellings.filter(|(word, spelling)| word.text != *spelling) {
        report.rollback(
            word,
            format!("CoreDNS does not take {word} in this case; write `{spelling}`"),
        );
    }
}

fn acl_types(arguments: &[Word]) -> &[Word] {
    let is = |word: &Word, heading: &str| word.text.eq_ignore_ascii_case(heading);
    let after = arguments.splitn(2, |word| is(word, "type")).nth(1).unwrap_or_default();
    after.split(|word| is(word, "net") || is(word, "type")).next().unwrap_or_default()
}

fn is_host(upstream: &str) -> bool {
    upstream.starts_with("https://") || matches!(upstream.parse(), Ok(Upstream::Host { .. }))
}

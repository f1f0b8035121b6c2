//! The values that go into every block which the pods ask.

use super::draft::Draft;
use super::lines::{texts, zones_in};
use super::values::{LogFormat, Policy, RateLimit, Values, list_line};
use crate::syntax::Node;

/// Each value that is on, with its directive.
fn directives(values: &Values) -> Vec<(&'static str, String)> {
    let mut all = Vec::new();
    all.extend(values.rate_limit.as_ref().map(|limit| ("rateLimit", rate_limit(limit))));
    all
}

pub(super) fn add(draft: &mut Draft<'_, '_>, values: &Values) {
    let (directives, is_json) = (directives(values), values.log_format == LogFormat::Json);
    // It holds for every block.
    if let Some(policy) = &values.policy {
        for at in draft.root_blocks("policy") {
            draft.add(at, "policy", dns_policy(policy));
        }
    }
    for at in draft.serving() {
        for (value, text) in &directives {
            draft.add(at, value, text);
        }
        if values.query_log {
            log_everything(draft, at, is_json);
        }
        if is_json {
            log_as_json(draft, at);
        }
    }
    if is_json && draft.blocks.iter().any(|block| block.all("log").any(is_json_log)) {
        // With `metadata`, `kubernetes` learns the pods' names even under `pods insecure`.
        for at in draft.serving() {
            let block = &draft.blocks[at];
            if block.first("kubernetes").is_some() && block.first("metadata").is_none() {
                draft.add(at, "logFormat", "metadata");
            }
        }
    }
}

fn rate_limit(RateLimit { qps, burst, except }: &RateLimit) -> String {
    let burst = if *burst == 0 { String::new() } else { format!(" {burst}") };
    format!("ratelimit {qps}{burst} {{\n{}}}", list_line("except", except))
}

fn dns_policy(Policy { lists, search_domains }: &Policy) -> String {
    let lists =
        String::from_iter(lists.iter().map(|(name, source)| format!("list {name} \"{source}\"\n")));
    format!("dns_policy {{\n{lists}{}}}", list_line("search", search_domains))
}

fn is_json_log(line: &Node) -> bool {
    texts(&line.arguments).last() == Some(&"json")
}

fn has_format(line: &Node) -> bool {
    is_json_log(line) || line.arguments.last().is_some_and(|word| word.text.contains('{'))
}

/// The first `log` that covers a name decides, so the Corefile's own lose their classes.
fn log_everything(draft: &mut Draft<'_, '_>, at: usize, is_json: bool) {
    let mut covers_all = false;
    for line in draft.blocks[at].all_mut("log") {
        line.block.iter_mut().for_each(|options| options.retain(|it| it.name.text != "class"));
        let names = &line.arguments[..line.arguments.len() - usize::from(has_format(line))];
        covers_all |= names.is_empty() || zones_in(names).iter().any(|zone| zone.is_root());
    }
    if !covers_all {
        draft.add(at, "queryLog", if is_json { "log . json" } else { "log" });
    }
}

/// A `log` with a format of its own keeps it.
fn log_as_json(draft: &mut Draft<'_, '_>, at: usize) {
    let words = draft.words("logFormat", ". json");
    for line in draft.blocks[at].all_mut("log").filter(|line| !has_format(line)) {
        let has_names = !line.arguments.is_empty();
        line.arguments.extend(words.iter().skip(has_names.into()).cloned());
    }
}

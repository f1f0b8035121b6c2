//! Reads a ClusterDNSPolicy. A manifest has passed no schema, so a mistake is refused here too:
//! a field that was skipped could widen a subject or lose a rule.

use std::sync::Arc;

use portolan_policy::{Action, Mode, Policy, Requirement, Rule, Subject};
use portolan_records::{Key, Object};

use super::gateway_api;
use super::tree::Tree;

/// The definition has the same limits.
const MAX_PRIORITY: u16 = 1000;
const MAX_RULES: usize = 100;
const MAX_NAMES: usize = 500;
const MAX_LISTS: usize = 16;

impl Tree {
    pub fn policy(&self, key: &Key) -> Result<Object, String> {
        let spec = self.get("spec");
        spec.expect_only("`spec`", &["priority", "mode", "subject", "rules"])?;
        let priority = spec.text("priority").parse().ok().filter(|&it| it <= MAX_PRIORITY);
        let priority = priority.ok_or(format!("`priority` must be from 0 to {MAX_PRIORITY}"))?;
        let mode = match spec.text("mode") {
            "Audit" => Mode::Audit,
            mode if mode == "Enforce" || !spec.has("mode") => Mode::Enforce,
            _ => return Err("`mode` must be Enforce or Audit".into()),
        };
        let subject = subject(spec.get("subject"))?;
        if !(1..=MAX_RULES).contains(&spec.list("rules").len()) {
            return Err(format!("`rules` must have 1 to {MAX_RULES} items"));
        }
        let rules = spec.list("rules").iter().zip(1..).map(|(tree, number)| {
            rule(tree).map_err(|problem| format!("in rule {number}, {problem}"))
        });
        let (name, rules) = (key.name.clone(), rules.collect::<Result<_, _>>()?);
        Ok(Object::Policy(Arc::new(Policy { name, priority, mode, subject, rules })))
    }
}

fn subject(tree: &Tree) -> Result<Subject, String> {
    tree.expect_only("`subject`", &["namespaces", "pods"])?;
    match (tree.has("namespaces"), tree.has("pods")) {
        (true, false) => Ok(Subject { namespaces: terms(tree, "namespaces")?, pods: Vec::new() }),
        (false, true) => {
            let both = tree.get("pods");
            both.expect_only("`pods`", &["namespaceSelector", "podSelector"])?;
            let namespaces = terms(both, "namespaceSelector")?;
            Ok(Subject { namespaces, pods: terms(both, "podSelector")? })
        }
        _ => Err("`subject` must have either `namespaces` or `pods`".into()),
    }
}

fn terms(parent: &Tree, key: &str) -> Result<Vec<Requirement>, String> {
    let tree = parent.get(key);
    tree.expect_only(&format!("`{key}`"), &["matchLabels", "matchExpressions"])?;
    if tree.list("matchLabels").iter().any(|label| !label.has("key")) {
        return Err("`matchLabels` must be a map, such as {tier: pci}".into());
    }
    for term in tree.list("matchExpressions") {
        term.expect_only("an item of `matchExpressions`", &["key", "operator", "values"])?;
        let takes_values = matches!(term.text("operator"), "In" | "NotIn");
        if term.text("key").is_empty() || takes_values == term.list("values").is_empty() {
            return Err("each expression needs a `key`, and `values` only for In and NotIn".into());
        }
    }
    gateway_api::terms(tree).ok_or("an `operator` must be In, NotIn, Exists or DoesNotExist".into())
}

fn rule(tree: &Tree) -> Result<Rule, String> {
    tree.expect_only("the item", &["action", "domainNames", "lists"])?;
    let action = match tree.text("action") {
        "Allow" => Action::Allow,
        "Deny" => Action::Deny,
        _ => return Err("`action` must be Allow or Deny".into()),
    };
    let (names, lists) = (tree.texts("domainNames"), tree.texts("lists"));
    if names.len() > MAX_NAMES || lists.len() > MAX_LISTS || names.len() + lists.len() == 0 {
        return Err(format!("give 1 to {MAX_NAMES} `domainNames`, or 1 to {MAX_LISTS} `lists`"));
    }
    let names = names
        .iter()
        .map(|text| text.parse().map_err(|why| format!("{text:?} is not a domain name: {why}")));
    Ok(Rule { action, names: names.collect::<Result<_, _>>()?, lists })
}

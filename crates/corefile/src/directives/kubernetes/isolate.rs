//! `isolate` hides each namespace's names from the pods of others.

use ipnet::IpNet;

use crate::line::{Line, Options};
use crate::values::{parse_label, parse_network, parse_selector};

/// Every pod needs the API server's Service and the cluster's own.
const ALWAYS_SHARED: [&str; 2] = ["default", "kube-system"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Isolate {
    /// Namespaces with the same value of this label see each other.
    pub label: Option<String>,
    /// Every client sees these namespaces: `default`, `kube-system` and the exceptions.
    pub shared: Vec<String>,
    /// A client in these networks that is no pod sees every namespace.
    pub trusted: Vec<IpNet>,
}

const OPTIONS: &Options<Vec<IpNet>> = &[("trust", |trusted, line| {
    trusted.extend(line.each(|line| line.value("an address or a network", parse_network)));
})];

pub(super) fn read(line: &mut Line<'_, '_>) -> Isolate {
    let label = if line.keyword("by") { line.value("a label's key", label_key) } else { None };
    let mut shared = Vec::from(ALWAYS_SHARED.map(String::from));
    if line.keyword("except") {
        if line.rest.iter().any(|word| word.text.eq_ignore_ascii_case("by")) {
            line.conflict("write `by LABEL` ahead of `except`");
        }
        shared.extend(line.each(|line| line.value("a namespace", parse_label)));
    }
    let mut trusted = Vec::new();
    line.options(&mut trusted, OPTIONS);
    Isolate { label, shared, trusted }
}

fn label_key(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains(['=', '!', ',', '(', '<', '>', ' ']) {
        return Err("write the key alone, such as `tenant`".into());
    }
    parse_selector(text).map(|_| text.into())
}

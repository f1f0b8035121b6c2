//! `dns_policy` holds for the whole Corefile, so that no block is a way around it.

use crate::config::{Config, Connection, DnsPolicy, Kubernetes};
use crate::problems::Diagnostics;
use crate::word::Word;

impl Config {
    /// Returns the settings of all `dns_policy` directives together, if there is any.
    pub fn dns_policy(&self) -> Option<DnsPolicy> {
        let mut all = None::<DnsPolicy>;
        for own in self.blocks.iter().filter_map(|block| block.dns_policy.as_ref()) {
            let all = all.get_or_insert_default();
            add_new(&mut all.lists, &own.lists);
            add_new(&mut all.search, &own.search);
        }
        all
    }

    /// The policies come from the server's own cluster, or else from the first.
    pub(crate) fn policy_cluster(&self) -> PolicyCluster<'_> {
        let all = self.blocks.iter().filter_map(|block| block.kubernetes.as_ref());
        let home = all.map(|own| &own.connection).min_by_key(|it| **it != Connection::InCluster);
        PolicyCluster(home.filter(|_| self.blocks.iter().any(|block| block.dns_policy.is_some())))
    }
}

/// The cluster that has the policies, if the Corefile has `dns_policy`.
#[derive(Clone, Copy)]
pub(crate) struct PolicyCluster<'a>(Option<&'a Connection>);

impl PolicyCluster<'_> {
    /// A directive with a selector does not qualify, since the pods that it leaves out would escape.
    pub fn is_read_by(self, directive: &Kubernetes) -> bool {
        self.0 == Some(&directive.connection)
            && directive.labels.is_none()
            && directive.namespace_labels.is_none()
    }
}

/// It stops one past the limit, for [`check`] to refuse.
fn add_new<T: Clone + PartialEq>(all: &mut Vec<T>, items: &[T]) {
    for item in items {
        if all.len() <= DnsPolicy::MAX_ITEMS && !all.contains(item) {
            all.push(item.clone());
        }
    }
}

/// `words` has the first word of each block.
pub(crate) fn check(config: &Config, words: &[&Word], report: &mut Diagnostics) {
    let first = config.blocks.iter().position(|block| block.dns_policy.is_some());
    let Some((first, merged)) = first.zip(config.dns_policy()) else { return };
    let mut clusters = config.blocks.iter().filter_map(|block| block.kubernetes.as_ref());
    let home = config.policy_cluster();
    if !clusters.any(|directive| home.is_read_by(directive)) {
        let message = "`dns_policy` must know every pod, so some block needs a `kubernetes` \
                       directive with neither `labels` nor `namespace_labels`";
        report.problem(words[first], message);
    }
    let most = DnsPolicy::MAX_ITEMS;
    if merged.lists.len().max(merged.search.len()) > most {
        let message = format!("`dns_policy` takes at most {most} lists and {most} search domains");
        return report.problem(words[first], message);
    }
    for (block, word) in config.blocks.iter().zip(words) {
        for list in block.dns_policy.iter().flat_map(|own| &own.lists) {
            if merged.lists.iter().find(|known| known.name == list.name) != Some(list) {
                let message = "differs from the one of that name in an earlier block; rename it";
                report.problem(word, format!("this block's list {:?} {message}", list.name));
            }
        }
    }
}

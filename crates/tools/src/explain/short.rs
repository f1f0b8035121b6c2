//! Tells a short form of a cluster name, such as `web.shop`, from an outside name.

use portolan_wire::{Name, NameBuf, Type};

use super::catalog::Catalog;
use super::finding::{Cause, Finding, label_texts};
use super::zone;
use crate::present::bare;

/// The usual last labels of outside names, beside the countries' two letters.
const TOP_LEVEL: &str = "com net org edu gov mil int arpa info biz app dev cloud tech xyz aws goog \
    example test invalid localhost local localdomain internal intranet private corp home lan consul";

/// The labels ahead of `svc`, if the name is more likely the cluster's than an outside one.
fn cluster_labels(catalog: &Catalog<'_>, name: Name<'_>) -> Option<Vec<String>> {
    let mut labels = label_texts(name.labels());
    let has_svc = labels.pop_if(|last| last == "svc").is_some();
    let last = labels.last()?;
    let is_top_level = last.len() == 2 || TOP_LEVEL.split(' ').any(|known| known == last);
    let is_short =
        has_svc || catalog.all.namespaces.contains(last) || labels.len() <= 2 && !is_top_level;
    is_short.then_some(labels)
}

pub fn is_short(catalog: &Catalog<'_>, name: Name<'_>) -> bool {
    name.labels().count() == 1 || cluster_labels(catalog, name).is_some()
}

/// The finding for a short name whose Service or namespace does not exist.
pub fn missing(catalog: &Catalog<'_>, name: Name<'_>, domain: &str) -> Option<Finding> {
    let labels = cluster_labels(catalog, name)?;
    if let [only] = &labels[..] {
        let reason =
            format!("{only} is a short name, and no namespace has a Service of that name.");
        let cure = "Add -n NAMESPACE or --pod NAME to walk a pod's search path.";
        return Some(Cause::ShortName.because(reason).cure(cure));
    }
    let full: NameBuf = format!("{}.svc.{domain}", labels.join(".")).parse().ok()?;
    let mut finding = zone::explain(catalog, full.as_name(), Type::A)?;
    let (short, full) = (bare(name), bare(full.as_name()));
    finding.reason = format!("As a short name, {short} stands for {full}. {}", finding.reason);
    Some(finding)
}

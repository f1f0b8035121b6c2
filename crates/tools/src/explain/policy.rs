//! What `dns_policy` has to do with an answer.

use portolan_engine::{Decision, PolicyMatch, Ruling};

use super::finding::{Cause, Finding};
use crate::present::bare;

pub fn findings(decisions: &[Decision]) -> impl Iterator<Item = Finding> {
    decisions.iter().filter_map(|decision| match decision {
        Decision::Policy(matched) => Some(finding(matched)),
        Decision::NoSubject => Some(
            Cause::DependsOnClient
                .because("The cluster has ClusterDNSPolicies, so some pods may not get this.")
                .cure("Add -n NAMESPACE or --pod NAME to ask as a pod."),
        ),
        _ => None,
    })
}

/// Whether a policy, and not a missing name, is behind an NXDOMAIN.
pub fn has_denied(decisions: &[Decision]) -> bool {
    findings(decisions).any(|finding| finding.cause == Cause::Denied)
}

fn finding(PolicyMatch { name, policy, rule, ruling }: &PolicyMatch) -> Finding {
    let (name, by) =
        (bare(name.as_name()), format!("Rule {rule} of the ClusterDNSPolicy {policy}"));
    let allow =
        format!("allow the name in an earlier rule: kubectl edit clusterdnspolicy {policy}");
    match ruling {
        Ruling::Allowed => Cause::Allowed.because(format!("{by} allows {name}.")),
        Ruling::Denied => Cause::Denied
            .because(format!("{by} denies {name}."))
            .cure(format!("If that is not meant, {allow}")),
        Ruling::DeniedInPassing => Cause::NoSuchName
            .because(format!("{by} denies {name}, so the resolver tries its next search domain.")),
        Ruling::WouldDeny => Cause::Audited
            .because(format!("{by} would deny {name}, but the policy is in Audit."))
            .cure(format!("Before you enforce it, {allow}")),
        Ruling::Undecided => Cause::ListNotLoaded
            .because(format!("{by} may match {name}, but its list has not loaded on this machine."))
            .cure("The server may have the list. `portolan tail` shows what it answers."),
    }
}

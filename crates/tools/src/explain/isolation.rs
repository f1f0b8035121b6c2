//! What `isolate` has to do with an answer.

use std::net::IpAddr;

use portolan_corefile::config::Directive;
use portolan_engine::{Hop, current_owner};
use portolan_records::AddressOwner;
use portolan_wire::{NameBuf, Rcode};

use super::finding::{Cause, Finding};
use super::nearest::service_name;
use crate::inspect::Served;
use crate::present::bare;

/// The finding for a lookup whose name `isolate` hid, if it did.
pub fn hidden(served: &Served<'_>, hop: &Hop, from: IpAddr) -> Option<Finding> {
    let isolate = served.isolate_for(from)?;
    let reached = matches!(
        hop.directive,
        None | Some(Directive::Kubernetes | Directive::Forward | Directive::Cache)
    );
    let name = bare(hop.name.as_name());
    if hop.directive == Some(Directive::K8sExternal) && hop.rcode == Rcode::NXDOMAIN {
        let reason = format!(
            "{name} is in a zone of `k8s_external`. It does not exist, or `isolate` hides it."
        );
        return Some(
            Cause::Directive.because(reason).cure("To tell which, leave out -n and --pod."),
        );
    }
    if !reached || !served.hides(hop.name.as_name(), from) {
        return None;
    }
    let except = "List its namespace after `isolate except`";
    let (client, other_cure) = match (current_owner(&served.state, from), &isolate.label) {
        (AddressOwner::Contested, _) => (
            format!("{from}, which several pods claim, so that `trust` does not apply"),
            "delete the pod that no longer has that address".into(),
        ),
        (AddressOwner::Node | AddressOwner::Unknown, _) => {
            (format!("{from}, which is no single pod's address"), "`trust` that address".into())
        }
        (AddressOwner::Pod(pod), label) => (
            format!("pods in {}", pod.namespace()),
            label.as_ref().map_or("group namespaces with `isolate by LABEL`".into(), |label| {
                format!("give both namespaces the same value of the label {label}")
            }),
        ),
    };
    let finding =
        Cause::Hidden.because(format!("{name} exists, but `isolate` hides it from {client}."));
    Some(finding.cure(format!("{except}, or {other_cure}.")))
}

/// Adds to a cure that names a Service which the client could not see either.
pub fn qualify(finding: &mut Finding, served: &Served<'_>, from: IpAddr) {
    let is_suggestion =
        matches!(finding.cause, Cause::OtherNamespace | Cause::Typo | Cause::ShortName);
    let is_hidden = |key| {
        let name = service_name(key, &bare(served.zones.cluster_domain()?));
        Some(served.hides(name.parse::<NameBuf>().ok()?.as_name(), from))
    };
    if is_suggestion
        && finding.services.first().and_then(is_hidden) == Some(true)
        && let Some(cure) = &mut finding.cure
    {
        *cure += " But `isolate` hides that name from this client; explain it to see the cure.";
    }
}

/// The note on an answer that was worked out for no client in particular.
pub fn lifted() -> Finding {
    Cause::Isolated
        .because("The Corefile has `isolate`, so some pods may not see this.")
        .cure("Add -n NAMESPACE or --pod NAME to ask as a pod.")
}

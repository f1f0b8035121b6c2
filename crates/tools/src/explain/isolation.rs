//! Puts the decisions of `isolate` in words.

use std::net::IpAddr;

use portolan_engine::{Explainer, Hidden, Outsider};
use portolan_wire::NameBuf;

use super::finding::{Cause, Finding};
use super::nearest::service_name;
use crate::inspect::Served;
use crate::present::bare;

pub fn hidden(hidden: &Hidden, from: IpAddr) -> Finding {
    let (client, other_cure) = match &hidden.client {
        Outsider::Contested => (
            format!("{from}, which several pods claim, so that `trust` does not apply"),
            "delete the pod that no longer has that address".into(),
        ),
        Outsider::NoPod => {
            (format!("{from}, which is no single pod's address"), "`trust` that address".into())
        }
        Outsider::Pod(namespace) => (
            format!("pods in {namespace}"),
            hidden
                .label
                .as_ref()
                .map_or("group namespaces with `isolate by LABEL`".into(), |label| {
                    format!("give both namespaces the same value of the label {label}")
                }),
        ),
    };
    let name = bare(hidden.name.as_name());
    Cause::Hidden
        .because(format!("{name} exists, but `isolate` hides it from {client}."))
        .cure(format!("List its namespace after `isolate except`, or {other_cure}."))
}

/// Adds a warning to a cure that names a Service which the client could not see either.
pub fn qualify(finding: &mut Finding, explainer: &Explainer, served: &Served<'_>, from: IpAddr) {
    let is_suggestion =
        matches!(finding.cause, Cause::OtherNamespace | Cause::Typo | Cause::ShortName);
    let is_hidden = |key| {
        let name = service_name(key, &bare(served.zones.cluster_domain()?));
        Some(explainer.hides(&name.parse::<NameBuf>().ok()?, from))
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

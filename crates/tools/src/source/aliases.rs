//! The ExternalNames that lead to a Service. Their users depend on it too.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use kube::api::ListParams;
use portolan_admin::uses::Service;
use serde_json::Value;

use crate::objects::{self, text};

/// The Service that `object` is an ExternalName for, if any.
pub fn alias_target(object: &Value) -> Option<Service> {
    let labels = Vec::from_iter(text(&object["spec"]["externalName"]).split('.'));
    let found = labels.windows(3).rfind(|labels| labels[2] == "svc")?;
    Some(Service { namespace: found[1].into(), name: found[0].into() })
}

/// Every Service that leads to `service`, directly or through others.
pub async fn leading_to(client: &kube::Client, service: &Service) -> Result<BTreeSet<Service>> {
    let mut links = Vec::new();
    let mut add = |object: Value| {
        let namespace = text(&object["metadata"]["namespace"]).into();
        let alias = Service { namespace, name: objects::name(&object).into() };
        links.extend(alias_target(&object).map(|target| (alias, target)));
    };
    // Older API servers refuse this selector.
    let (path, selected) =
        ("/api/v1/services", ListParams::default().fields("spec.type=ExternalName"));
    if objects::each(client, path, selected, &mut add).await.is_err() {
        let listed = objects::each(client, path, ListParams::default(), &mut add).await;
        listed.context("cannot list the Services")?;
    }
    let (mut aliases, mut targets) = (BTreeSet::new(), vec![service]);
    while let Some(next) = targets.pop() {
        let direct = links.iter().filter(|(_, target)| target == next).map(|(alias, _)| alias);
        targets.extend(direct.filter(|&alias| aliases.insert(alias.clone())));
    }
    Ok(aliases)
}

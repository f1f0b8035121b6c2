//! Explains a name outside the cluster's zones, which is often a cluster name cut short.

use portolan_corefile::config::Block;
use portolan_wire::Name;

use super::catalog::Catalog;
use super::finding::{Cause, Finding, label_texts};
use super::nearest::{self, service_name};
use super::short;
use crate::present::bare;

pub struct OutsideNames<'r, 'a> {
    pub blocks: &'a [Block],
    /// The catalog of the first block with `kubernetes`.
    pub catalog: Option<&'r Catalog<'a>>,
    pub has_corefile: bool,
}

impl OutsideNames<'_, '_> {
    /// Whether the name is a short one of the cluster, and in no stub domain.
    pub fn is_short(&self, name: Name<'_>) -> bool {
        let mut stubs = self.blocks.iter().flat_map(|block| {
            let forwarded = block.forward.iter().map(|forward| forward.from.as_name());
            let files = block.file.iter().flat_map(|file| file.zones.iter());
            let copies = block.secondary.iter().flat_map(|secondary| secondary.zones.iter());
            block
                .keys
                .iter()
                .map(|key| key.zone.as_name())
                .chain(forwarded)
                .chain(files)
                .chain(copies)
        });
        !stubs.any(|zone| !zone.is_root() && name.is_within(zone))
            && self.catalog.is_some_and(|catalog| short::is_short(catalog, name))
    }

    /// Explains a name that nothing in the configuration answers.
    pub fn explain(&self, name: Name<'_>, was_typed: bool) -> Finding {
        self.meant(name, was_typed).unwrap_or_else(|| {
            let outside = format!("{} is outside the cluster's zones", bare(name));
            match self.has_corefile {
                true => Cause::Outside
                    .because(format!("{outside}, and the Corefile does not forward it."))
                    .cure("Add a `forward` directive that covers it."),
                false => {
                    let zone = " If the cluster has another domain, give that with --zone.";
                    Cause::Outside.because(format!("{outside}, so it was not looked up.")).cure(format!(
                        "To follow it, add --upstream ADDRESS, or -conf with the server's Corefile.{}",
                        if was_typed { zone } else { "" }
                    ))
                }
            }
        })
    }

    /// The cluster's name that an outside one was probably meant to be.
    pub fn meant(&self, name: Name<'_>, was_typed: bool) -> Option<Finding> {
        let catalog = self.catalog?;
        let zone = bare(catalog.served.zones.cluster_domain()?);
        let labels = label_texts(name.labels());
        let short = labels.strip_suffix(&["svc".to_owned()]).unwrap_or(&labels);
        let found = catalog.all.services.keys().find_map(|key| match short {
            [name] if *name == key.name => Some((key, &[][..])),
            [ahead @ .., name, namespace] if *name == key.name && *namespace == key.namespace => {
                Some((key, ahead))
            }
            _ => None,
        });
        let Some((key, ahead)) = found else {
            let missing = || {
                short::missing(catalog, name, &zone).filter(|_| was_typed && self.is_short(name))
            };
            return nearest::service(catalog, &labels, &zone).or_else(missing);
        };
        let (short, full) = (bare(name), [ahead, &[service_name(key, &zone)]].concat().join("."));
        let finding = match was_typed {
            true => Cause::ShortName
                .because(format!("{short} is a short name. Only a pod's search path completes it."))
                .cure(format!("Add -n NAMESPACE or --pod NAME to walk that path, or use {full}.")),
            false => Cause::ShortName
                .because(format!(
                    "{short} is a short name, and no search path applies to an alias."
                ))
                .cure(format!("Write the target in full: {full}.")),
        };
        Some(finding.about([key]))
    }
}

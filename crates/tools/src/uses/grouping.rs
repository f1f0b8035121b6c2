//! Puts one wildcard in the place of many names, but never where strangers can have names.

use std::collections::{BTreeMap, BTreeSet};

/// The list has suffixes below some domains that are not in it, such as `s3.amazonaws.com`. The
/// crate cannot search below a domain, so these are tried. `x` finds the list's own wildcards.
const PROBES: [&str; 4] = ["x", "x.s3", "x.blob.core", "x.x.cloudapp"];

/// Each name or wildcard to write, with the number of names that it stands for. A domain gets a
/// wildcard if it has `least` entries below it, and deeper domains are tried first.
pub fn group(names: BTreeSet<&str>, least: usize) -> BTreeMap<String, usize> {
    let deepest = names.iter().map(|name| name.split('.').count()).max().unwrap_or(0);
    let mut entries = BTreeMap::from_iter(names.into_iter().map(|name| (name.to_owned(), 1)));
    for labels in (2..deepest).rev() {
        let mut domains = BTreeMap::<String, Vec<String>>::new();
        for entry in entries.keys() {
            if let Some((dot, _)) = entry.rmatch_indices('.').nth(labels - 1) {
                domains.entry(entry[dot + 1..].to_owned()).or_default().push(entry.clone());
            }
        }
        for (domain, members) in domains {
            if members.len() >= least && has_one_owner(&domain, &members) {
                let count = members.iter().filter_map(|member| entries.remove(member)).sum();
                entries.insert(format!("*.{domain}"), count);
            }
        }
    }
    entries
}

/// Whether `domain` is registered, and no public suffix is known to lie below it.
fn has_one_owner(domain: &str, members: &[String]) -> bool {
    let owner = |name: &str| Some(psl2::lookup(name)?.registrable_domain()?.to_owned());
    let Some(own) = owner(domain) else { return false };
    let probes = PROBES.iter().map(|labels| format!("{labels}.{domain}"));
    let members = members.iter().map(|member| member.replace('*', "x"));
    probes.chain(members).all(|name| owner(&name).as_ref() == Some(&own))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(names: &str) -> String {
        let entries = group(names.split(' ').collect(), 3);
        Vec::from_iter(entries.into_keys()).join(" ")
    }

    #[test]
    fn the_deepest_domain_with_enough_names_gets_the_wildcard() {
        for (names, expected) in [
            ("a.example.com b.example.com", "a.example.com b.example.com"),
            ("a.example.com b.example.com c.example.com example.com", "*.example.com example.com"),
            ("a.cdn.x.co.uk b.cdn.x.co.uk c.d.cdn.x.co.uk w.x.co.uk", "*.cdn.x.co.uk w.x.co.uk"),
            ("a.me.github.io b.me.github.io c.me.github.io", "*.me.github.io"),
        ] {
            assert_eq!(grouped(names), expected);
        }
    }

    #[test]
    fn no_wildcard_covers_names_that_anyone_can_register() {
        for domain in [
            "com",
            "co.uk",
            "github.io",
            "cloudfront.net",
            "s3.amazonaws.com",
            "amazonaws.com",
            "eu-west-1.amazonaws.com",
            "compute.amazonaws.com",
            "windows.net",
            "kawasaki.jp",
            "in-addr.arpa",
        ] {
            let names = format!("a.{domain} b.{domain} c.{domain}");
            assert_eq!(grouped(&names), names);
        }
    }
}

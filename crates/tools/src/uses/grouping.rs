//! Puts one wildcard in the place of many names, but never where strangers can register names.

use std::collections::{BTreeMap, BTreeSet};

/// The Public Suffix List has entries below some domains that are not entries themselves, such as
/// `s3.amazonaws.com`. The crate cannot search below a domain, so these labels are tried. `x` finds the
/// list's own wildcards.
const PROBES: [&str; 2] = ["x", "x.s3"];

/// Hosting providers whose customers have names below these domains, in places that the probes or
/// the list miss.
const PROVIDERS: &str = "amazonaws.com amazonaws.com.cn amazoncognito.com amazonlightsail.com \
    on.aws sagemaker.aws azure.com azure.net windows.net usgovcloudapi.net fastly.net linode.com \
    linodeusercontent.com ovh.net scw.cloud clever-cloud.com platform.sh railway.app render.com \
    salesforce.com databricksapps.com cdn77.net cdn77.org";

/// The wildcards for `names`. A domain gets one if it has `least` names or wildcards below it, and
/// deeper domains are tried first.
pub fn wildcards<'a>(names: impl Iterator<Item = &'a str>, least: usize) -> BTreeSet<String> {
    let mut entries = BTreeSet::from_iter(names.map(String::from));
    let deepest = entries.iter().map(|name| name.split('.').count()).max().unwrap_or(0);
    for labels in (2..deepest).rev() {
        let mut domains = BTreeMap::<String, Vec<String>>::new();
        for entry in &entries {
            if let Some((dot, _)) = entry.rmatch_indices('.').nth(labels - 1) {
                domains.entry(entry[dot + 1..].to_owned()).or_default().push(entry.clone());
            }
        }
        for (domain, members) in domains {
            if members.len() >= least && has_one_owner(&domain, &members) {
                members.iter().for_each(|member| _ = entries.remove(member));
                entries.insert(format!("*.{domain}"));
            }
        }
    }
    entries.retain(|entry| entry.starts_with("*."));
    entries
}

/// The wildcard that covers `name`, or else the name itself.
pub fn entry<'a>(name: &'a str, wildcards: &'a BTreeSet<String>) -> &'a str {
    let covering = |(dot, _)| wildcards.get(&format!("*{}", &name[dot..]));
    name.match_indices('.').find_map(covering).map_or(name, String::as_str)
}

/// Whether `domain` is registered, and no public suffix is known to lie below it.
fn has_one_owner(domain: &str, members: &[String]) -> bool {
    let dotted = format!(".{domain}");
    if PROVIDERS.split(' ').any(|provider| dotted.ends_with(&format!(".{provider}"))) {
        return false;
    }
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
        let wildcards = wildcards(names.split(' '), 3);
        let entries = BTreeSet::from_iter(names.split(' ').map(|name| entry(name, &wildcards)));
        Vec::from_iter(entries).join(" ")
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
            "core.windows.net",
            "rds.amazonaws.com",
            "dkr.ecr.us-east-1.amazonaws.com",
            "on.aws",
            "fastly.net",
            "kawasaki.jp",
            "in-addr.arpa",
        ] {
            let names = format!("a.{domain} b.{domain} c.{domain}");
            assert_eq!(grouped(&names), names);
        }
    }
}

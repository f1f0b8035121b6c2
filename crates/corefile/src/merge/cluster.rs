//! The values that change `kubernetes`.

use portolan_wire::Name;

use super::draft::Draft;
use super::lines::{self, is_same, option, texts};
use super::values::{Domain, Isolate, Values, list_line, spaced};
use crate::syntax::Node;

const CLUSTERSET: &str = "clusterset.local";

/// The blocks whose `kubernetes` follows this cluster, and not one that a `kubeconfig` names.
/// Those that the pods ask come first.
fn own_cluster(draft: &Draft<'_, '_>) -> Vec<usize> {
    let connection = |at: usize| {
        let line = draft.blocks[at].first("kubernetes")?;
        Some(option(line, "kubeconfig").or(option(line, "endpoint")).map(|it| texts(&it.arguments)))
    };
    let (serving, mut all) = (draft.serving(), Vec::from_iter(0..draft.blocks.len()));
    all.sort_by_key(|at| serving.binary_search(at).is_err());
    let own = all.iter().filter_map(|&at| connection(at)).min_by_key(Option::is_some);
    all.retain(|&at| own.is_some() && connection(at) == own);
    all
}

/// The blocks that `value` applies to. It is refused if there is none.
fn blocks_for(draft: &mut Draft<'_, '_>, value: &str) -> Vec<usize> {
    let blocks = own_cluster(draft);
    if blocks.is_empty() {
        draft.refuse(value, "needs a `kubernetes` directive in the Corefile");
    }
    blocks
}

/// The first block whose `kubernetes` has a zone for which `is_wanted` holds.
pub(super) fn find(draft: &Draft<'_, '_>, is_wanted: impl Fn(Name<'_>) -> bool) -> Option<usize> {
    draft.serving().into_iter().find(|&at| {
        let block = &draft.blocks[at];
        block.all("kubernetes").any(|line| block.zones_of(line).iter().any(&is_wanted))
    })
}

/// Gives the block `to` the `kubernetes` of `from`, since a query never changes blocks. It answers
/// reverse names only in `reverse`, and passes on those that it does not know.
pub(super) fn copy(
    draft: &mut Draft<'_, '_>,
    value: &str,
    from: usize,
    to: usize,
    reverse: Option<&Domain>,
) {
    let source = &draft.blocks[from];
    let Some(line) = source.first("kubernetes") else { return };
    let zones = source.zones_of(line).0.into_iter().filter(|zone| !zone.as_name().is_reverse());
    let zones = Vec::from_iter(zones.map(Domain).chain(reverse.cloned()).map(|it| it.to_string()));
    // These decide what is watched, and two directives share their watches only if that is equal.
    let is_needed = |line: &&Node| {
        ["kubernetes", "metadata", "autopath"].contains(&line.name.text.as_str())
            && draft.blocks[to].first(&line.name.text).is_none()
    };
    let needed = Vec::from_iter(source.lines.iter().filter(is_needed).cloned());
    let mut copies = draft.importer.copy(&needed, 1);
    for line in copies.iter_mut().filter(|line| line.name.text == "kubernetes") {
        line.arguments = draft.words(value, zones.join(" "));
        if let Some(zone) = reverse {
            lines::set_options(line, draft.parse(value, format!("fallthrough {zone}")));
        }
    }
    draft.blocks[to].lines.extend(copies);
}

pub(super) fn add_clusterset(draft: &mut Draft<'_, '_>, values: &Values) {
    const VALUE: &str = "multicluster";
    let mut directives = draft.blocks.iter().filter_map(|block| block.first("kubernetes"));
    if !values.multicluster || directives.any(|line| option(line, VALUE).is_some()) {
        return;
    }
    let zone = Domain(CLUSTERSET.parse().expect("it is a valid name"));
    let blocks = blocks_for(draft, VALUE);
    for &at in &blocks {
        let block = &draft.blocks[at];
        let zones = block.all("kubernetes").flat_map(|line| block.zones_of(line).0).map(Domain);
        let zones = zones.filter(|own| *own != zone).chain([zone.clone()]);
        let arguments = draft.words(VALUE, spaced(zones));
        let added = draft.parse(VALUE, format!("multicluster {zone}"));
        for line in draft.blocks[at].all_mut("kubernetes") {
            line.arguments = arguments.clone();
            lines::set_options(line, added.clone());
        }
    }
    let Some(&from) = blocks.first() else { return };
    for to in draft.receivers_or_new(VALUE, &zone).into_iter().filter(|at| !blocks.contains(at)) {
        match draft.blocks[to].first("kubernetes").map(|line| line.name.clone()) {
            Some(theirs) => draft.conflict(&theirs, VALUE, format!("which needs it for {zone}")),
            None => copy(draft, VALUE, from, to, None),
        }
    }
}

pub(super) fn set_options(draft: &mut Draft<'_, '_>, values: &Values) {
    if let Some(domain) = &values.cluster_domain
        && find(draft, |zone| zone == domain.name()).is_none()
        && let Some(&at) = blocks_for(draft, "clusterDomain").first()
        && let Some(theirs) = draft.blocks[at].first("kubernetes").map(|line| line.name.clone())
    {
        draft.conflict(&theirs, "clusterDomain", format!("which is {domain}"));
    }
    let settings = [("pods", values.pods.clone()), ("ttl", values.ttl.map(|ttl| ttl.to_string()))];
    for (name, setting) in settings {
        let Some(setting) = setting else { continue };
        for at in blocks_for(draft, name) {
            set_option(draft, at, name, format!("{name} {setting}"));
        }
    }
    if let Some(isolate) = &values.isolate {
        for at in blocks_for(draft, "isolate") {
            add_isolate(draft, at, isolate);
        }
    }
    if values.autopath {
        for at in blocks_for(draft, "autopath") {
            // The Corefile's own may have zones and options.
            let is_there = (draft.blocks[at].all("autopath"))
                .any(|line| line.arguments.last().is_some_and(|word| word.text == "@kubernetes"));
            if !is_there {
                draft.add(at, "autopath", "autopath @kubernetes");
            }
        }
    }
}

pub(super) fn set_option(draft: &mut Draft<'_, '_>, at: usize, value: &str, text: String) {
    let option = draft.parse(value, text);
    draft.blocks[at].all_mut("kubernetes").for_each(|it| lines::set_options(it, option.clone()));
}

fn add_isolate(draft: &mut Draft<'_, '_>, at: usize, Isolate { by, except, trust }: &Isolate) {
    let by = if by.is_empty() { String::new() } else { format!(" by {by}") };
    let (except, trust) = (list_line(" except", except), list_line("trust", trust));
    let text = format!("isolate{by}{} {{\n{trust}}}", except.trim_end());
    let theirs = draft.blocks[at].first("kubernetes").and_then(|line| option(line, "isolate"));
    match theirs.cloned() {
        None => set_option(draft, at, "isolate", text),
        Some(theirs) if draft.parse("isolate", text).iter().all(|it| is_same(it, &theirs)) => {}
        Some(theirs) => draft.conflict(&theirs.name, "isolate", "which has other settings"),
    }
}

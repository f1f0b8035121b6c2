//! Finds the few rules of a long list that could match a name, so that a query does not try them all.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::fast::RandomState;
use portolan_corefile::config::Pattern;
use portolan_wire::Name;
use portolan_wire::text::NameText;
use regex_syntax::hir::{Hir, HirKind};
use smallvec::SmallVec;

/// Up to this many rules, trying each is as quick.
const FEW: usize = 8;

/// A condition that a name must meet to match a rule.
pub enum Needs<'a> {
    Nothing,
    /// The name is this one, or below it.
    Zone(Name<'a>),
    /// The name's [`NameText`], in lower case, holds each of these.
    Texts(Vec<Vec<u8>>),
}

impl Needs<'_> {
    pub fn text(text: &str) -> Self {
        Self::Texts(vec![text.into()])
    }

    pub fn of_pattern(pattern: &Pattern) -> Self {
        let mut texts = Vec::new();
        if let Ok(syntax) = regex_syntax::parse(pattern.regex.as_str()) {
            literals(&syntax, &mut texts);
        }
        Self::Texts(texts)
    }
}

/// Collects the literals that every match holds.
fn literals(syntax: &Hir, texts: &mut Vec<Vec<u8>>) {
    match syntax.kind() {
        HirKind::Literal(literal) => texts.push(literal.0.to_vec()),
        HirKind::Capture(group) => literals(&group.sub, texts),
        HirKind::Concat(parts) => parts.iter().for_each(|part| literals(part, texts)),
        _ => {}
    }
}

/// Each list holds places of rules, in rising order.
#[derive(Default)]
pub struct RuleIndex {
    always: Vec<u32>,
    keyed: Option<Box<Keyed>>,
}

#[derive(Default)]
struct Keyed {
    /// By the zone's wire form, in lower case.
    zones: HashMap<Box<[u8]>, Vec<u32>, RandomState>,
    searcher: Option<AhoCorasick>,
    /// One list for each of the searcher's texts.
    texts: Vec<Vec<u32>>,
}

impl RuleIndex {
    /// Takes the rules in order. Each is a list of alternatives, one of which a name must meet.
    pub fn new<'a>(rules: impl IntoIterator<Item: IntoIterator<Item = Needs<'a>>>) -> Self {
        let mut all = Vec::new();
        let mut count = 0;
        for (place, needs) in (0..).zip(rules) {
            all.extend(needs.into_iter().map(|needs| (place, needs)));
            count = place + 1;
        }
        let indexed = (count as usize > FEW).then(|| Self::keyed(&all)).flatten();
        indexed.unwrap_or_else(|| Self { always: (0..count).collect(), keyed: None })
    }

    fn keyed(all: &[(u32, Needs<'_>)]) -> Option<Self> {
        let mut uses = HashMap::<&[u8], usize, RandomState>::default();
        for (_, needs) in all {
            if let Needs::Texts(texts) = needs {
                texts.iter().for_each(|text| *uses.entry(text).or_default() += 1);
            }
        }
        let (mut always, mut keyed) = (Vec::new(), Keyed::default());
        let mut by_text = HashMap::<&[u8], Vec<u32>, RandomState>::default();
        for (place, needs) in all {
            let list = match needs {
                Needs::Nothing => &mut always,
                Needs::Zone(zone) => {
                    keyed.zones.entry(zone.as_bytes().to_ascii_lowercase().into()).or_default()
                }
                // The text that the fewest rules share tells them apart best.
                Needs::Texts(texts) => {
                    let rank = |text: &&Vec<u8>| (uses[&text[..]], usize::MAX - text.len());
                    let rarest = texts.iter().filter(|text| !text.is_empty()).min_by_key(rank);
                    rarest.map_or(&mut always, |text| by_text.entry(text).or_default())
                }
            };
            list.extend((list.last() != Some(place)).then_some(place));
        }
        if !by_text.is_empty() {
            let texts: Vec<&[u8]>;
            (texts, keyed.texts) = by_text.into_iter().unzip();
            let kind = Some(AhoCorasickKind::ContiguousNFA);
            keyed.searcher = Some(AhoCorasick::builder().kind(kind).build(texts).ok()?);
        }
        Some(Self { always, keyed: Some(Box::new(keyed)) })
    }

    /// The places of all rules that match `name`, and perhaps of others, in rising order.
    #[inline]
    pub fn candidates(&self, name: Name<'_>) -> Candidates<'_> {
        let mut candidates = Candidates { always: &self.always, found: SmallVec::new() };
        if let Some(keyed) = &self.keyed {
            keyed.find(name, &mut candidates.found);
        }
        candidates
    }
}

type Lists<'a> = SmallVec<[&'a [u32]; 8]>;

impl Keyed {
    #[inline(never)]
    fn find<'a>(&'a self, name: Name<'_>, found: &mut Lists<'a>) {
        if !self.zones.is_empty() {
            let name = name.to_lowercase();
            let parents =
                std::iter::successors(Some(name.as_name()), |at| Some(at.split_first()?.1));
            found.extend(parents.filter_map(|zone| Some(&self.zones.get(zone.as_bytes())?[..])));
        }
        if let Some(searcher) = &self.searcher {
            for hit in searcher.find_overlapping_iter(&*NameText::lowercase(name)) {
                let list = &self.texts[hit.pattern().as_usize()][..];
                if !found.iter().any(|&known| std::ptr::eq(known, list)) {
                    found.push(list);
                }
            }
        }
    }
}

/// Merges lists of places.
pub struct Candidates<'a> {
    always: &'a [u32],
    found: Lists<'a>,
}

impl Candidates<'_> {
    /// Leaves out `place` and those before it.
    pub fn after(mut self, place: usize) -> Self {
        for list in self.found.iter_mut().chain([&mut self.always]) {
            *list = &list[list.partition_point(|&other| other as usize <= place)..];
        }
        self
    }
}

impl Iterator for Candidates<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.found.is_empty() {
            return self.always.split_off_first().map(|&place| place as usize);
        }
        let place =
            *self.found.iter().chain([&self.always]).filter_map(|list| list.first()).min()?;
        for list in self.found.iter_mut().chain([&mut self.always]) {
            *list = list.strip_prefix(&[place]).unwrap_or(list);
        }
        Some(place as usize)
    }
}

#[cfg(test)]
mod tests {
    use portolan_wire::NameBuf;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAME: &str = "([abAB]{1,2}[.]){1,4}";
    const PATTERN: &str = r"(\(\?i\)|\^)?([abA]|\\\.|\.\*|\(ab\)|\(a\|b\)|\(ba\)\?|b\*|\|){0,5}\$?";

    fn pattern(text: &str) -> Pattern {
        Pattern { text: text.into(), regex: regex::Regex::new(text).unwrap() }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn every_rule_that_matches_is_a_candidate_once_and_in_order(
            rules in vec((NAME, PATTERN), 0..24),
            names in vec(NAME, 16),
        ) {
            let rules = rules.iter().map(|(zone, text)| (zone.parse().unwrap(), pattern(text)));
            let rules: Vec<(NameBuf, _)> = rules.collect();
            let index = RuleIndex::new(
                rules.iter().map(|(zone, text)| [Needs::Zone(zone.as_name()), Needs::of_pattern(text)]),
            );
            for name in names.iter().map(|name| name.parse::<NameBuf>().unwrap()) {
                let found = Vec::from_iter(index.candidates(name.as_name()));
                prop_assert!(found.is_sorted_by(|a, b| a < b));
                let later = found.iter().copied().filter(|&place| place > 5);
                prop_assert!(index.candidates(name.as_name()).after(5).eq(later));
                for (place, (zone, pattern)) in rules.iter().enumerate() {
                    let matches = name.as_name().is_within(zone.as_name())
                        || pattern.regex.is_match(&NameText::lowercase(name.as_name()));
                    prop_assert!(!matches || found.contains(&place), "{name} {zone} {}", pattern.text);
                }
            }
        }
    }

    #[test]
    fn patterns_are_told_apart_by_the_text_that_they_do_not_share() {
        let patterns =
            Vec::from_iter((0..50).map(|n| pattern(&format!(r"^t{n}-(.*)\.svc\.example"))));
        let index = RuleIndex::new(patterns.iter().map(|one| [Needs::of_pattern(one)]));
        let name: NameBuf = "T17-web.svc.example".parse().unwrap();
        assert_eq!(Vec::from_iter(index.candidates(name.as_name())), [17]);
    }
}

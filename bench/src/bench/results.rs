//! The samples of a run, and their Markdown tables.

use indicatif::HumanCount;

use super::bound::{Bound, decimals};
use super::node_servers::Setup;
use super::servers::{Contender, Kind};
use super::targets::{Against, LOOKUP_TARGETS, Measure, TARGETS};
use crate::rig::markdown;

/// Below this share of its core, something other than the server held the rate down.
const FULL_CORE: f64 = 0.9;

#[derive(Default)]
pub struct Results {
    samples: Vec<(Measure, String, Sample)>,
    notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub value: f64,
    /// How much of its core the server used, where it was meant to use all.
    pub core: Option<f64>,
}

impl From<f64> for Sample {
    fn from(value: f64) -> Self {
        Self { value, core: None }
    }
}

impl Results {
    pub fn add(&mut self, measure: Measure, who: &Contender, sample: impl Into<Sample>) {
        let sample = sample.into();
        let core = sample.core.map(|share| format!(", {:.0}% of the core", share * 100.0));
        let (Measure { title, unit }, value) = (measure, number(sample.value));
        eprintln!("  {title}, {}: {value} {unit}{}", who.label, core.unwrap_or_default());
        self.samples.push((measure, who.label.clone(), sample));
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn median(&self, measure: Measure, who: &Contender) -> Option<f64> {
        median(self.of(measure, who).map(|sample| sample.value))
    }

    /// The targets, the figures and the notes.
    pub fn markdown(&self, targets: &str, contenders: &[Contender]) -> String {
        let mut legend =
            "Each ratio is the median of the rounds' own ratios. Each figure is a median, \
            with half the range of its rounds after ±,\nor their whole range if that is wide."
                .to_owned();
        if self.samples.iter().any(|(.., sample)| sample.core.is_some()) {
            legend += &format!(
                " In brackets is how much of its core the server used. † marks under {:.0}%, where \
                 the server was not the limit.",
                FULL_CORE * 100.0
            );
        }
        format!("{targets}\n{}\n{legend}\n\n{}", self.figures(contenders), self.notes())
    }

    pub fn notes(&self) -> String {
        self.notes.iter().map(|note| format!("- {note}\n")).collect()
    }

    fn of(&self, measure: Measure, who: &Contender) -> impl Iterator<Item = Sample> + Clone {
        let matching = self.samples.iter().filter(move |s| s.0 == measure && s.1 == who.label);
        matching.map(|&(_, _, sample)| sample)
    }

    fn ratio(&self, ours: (Measure, &Contender), base: (Measure, &Contender)) -> Option<f64> {
        let rounds = self.of(ours.0, ours.1).zip(self.of(base.0, base.1));
        median(rounds.map(|(ours, base)| ours.value / base.value))
    }

    /// `setups` has a contender for each set-up that was measured.
    pub fn lookup_ratios(&self, setups: &[Contender]) -> String {
        let find = |setup: Setup| setups.iter().find(|who| who.label == setup.label());
        let row = |&(measure, ours, base, bound): &(Measure, Setup, Option<Setup>, Bound)| {
            let who = find(ours)?;
            let (divisor, result) = match base {
                Some(base) => {
                    (base.label().to_owned(), self.ratio((measure, who), (measure, find(base)?))?)
                }
                None => (format!("1 {}", measure.unit), self.median(measure, who)?),
            };
            let names = [measure.title, ours.label(), &divisor].map(String::from);
            Some([&names[..], &[bound.to_string(), bound.judge(result)]].concat())
        };
        let header = ["Measure", "Of", "Divided by", "Target", "Result"];
        markdown::table(header, LOOKUP_TARGETS.iter().filter_map(row))
    }

    pub fn ratios(&self, contenders: &[Contender]) -> String {
        let ours: Vec<_> = contenders.iter().filter(|who| who.kind == Kind::Portolan).collect();
        let row = |&(measure, against, bound): &(Measure, Against, Bound)| {
            let (name, peer) = match against {
                Against::Peers(kinds) => {
                    let peers = contenders.iter().filter(|who| kinds.contains(&who.kind));
                    let figures = peers.filter_map(|who| Some((who, self.median(measure, who)?)));
                    let (best, _) = figures.max_by(|a, b| a.1.total_cmp(&b.1))?;
                    (best.label.clone(), Some(best))
                }
                Against::Itself(other) => (format!("Its own \"{}\"", other.title), None),
            };
            let mut cells = vec![measure.title.to_owned(), name, bound.to_string()];
            for who in &ours {
                let other = if let Against::Itself(other) = against { other } else { measure };
                cells.push(bound.judge(self.ratio((measure, who), (other, peer.unwrap_or(who)))?));
            }
            (!ours.is_empty()).then_some(cells)
        };
        let header = ["Measure", "Divided by", "Target"].into_iter();
        markdown::table(
            header.chain(ours.iter().map(|who| &*who.label)),
            TARGETS.iter().filter_map(row),
        )
    }

    pub fn figures(&self, contenders: &[Contender]) -> String {
        let mut measures = Vec::new();
        for (measure, ..) in &self.samples {
            if !measures.contains(measure) {
                measures.push(*measure);
            }
        }
        let has_figures =
            |who: &&Contender| self.samples.iter().any(|sample| sample.1 == who.label);
        let contenders = Vec::from_iter(contenders.iter().filter(has_figures));
        let row = |measure: Measure| {
            let cells = contenders.iter().map(|who| self.cell(measure, who).unwrap_or_default());
            [format!("{}, {}", measure.title, measure.unit)].into_iter().chain(cells).collect()
        };
        let header = ["Measure"].into_iter().chain(contenders.iter().map(|who| &*who.label));
        markdown::table(header, measures.into_iter().map(row))
    }

    fn cell(&self, measure: Measure, who: &Contender) -> Option<String> {
        let values = self.of(measure, who).map(|sample| sample.value);
        let middle = median(values.clone())?;
        let (least, most) = (values.clone().reduce(f64::min)?, values.reduce(f64::max)?);
        let mut cell = number(middle);
        match (most - least) / middle * 50.0 {
            50.0.. => cell += &format!(", {} to {}", number(least), number(most)),
            percent @ 1.0.. => cell += &format!(" ±{percent:.0}%"),
            _ => {}
        }
        if let Some(core) = median(self.of(measure, who).filter_map(|sample| sample.core)) {
            let mark = if core < FULL_CORE { " †" } else { "" };
            cell += &format!(" ({:.0}%{mark})", core * 100.0);
        }
        Some(cell)
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// Three significant digits.
pub fn number(value: f64) -> String {
    match value {
        ..100.0 => format!("{value:.*}", decimals(value)),
        _ => {
            let step = 10f64.powi(value.log10() as i32 - 2);
            HumanCount(((value / step).round() * step) as u64).to_string()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::targets::MISSES;
    use super::*;

    #[test]
    fn a_ratio_is_the_median_round_against_the_better_peer_and_a_miss_is_marked() {
        let contenders =
            [("Portolan", Kind::Portolan), ("Old", Kind::CoreDns), ("New", Kind::CoreDns)]
                .map(|(label, kind)| Contender::new(label, kind, "unused".into()));
        let rounds = [[1050.0, 10.0, 2000.0], [500.0; 3], [1000.0, 1200.0, 1100.0]];
        let mut results = Results::default();
        for (who, values) in contenders.iter().zip(rounds) {
            for value in values {
                results.add(MISSES, who, Sample { value, core: Some(0.5) });
            }
        }
        let text = results.markdown(&results.ratios(&contenders), &contenders);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains("| Cache misses | New | ≥ 4 | 1.05 **missed** |"), "{text}");
        assert!(text.contains("| 1,050, 10.0 to 2,000 (50% †) | 500 (50% †) |"), "{text}");
    }
}

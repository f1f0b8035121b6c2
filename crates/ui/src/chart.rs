//! Lookups, failures and waits over time.

use maud::{Markup, html};
use portolan_admin::uses::Use;

use crate::words::{amount, clock, duration};

const SLOTS: usize = 36;

/// A record that has only just begun is not stretched over the whole width.
const SHORTEST: u64 = 900;

#[derive(Clone, Copy, Default)]
struct Slot {
    lookups: f64,
    failed: f64,
    waits: f64,
    waited_seconds: f64,
}

pub struct Timeline {
    start: u64,
    /// The seconds of each slot.
    step: u64,
    slots: [Slot; SLOTS],
}

impl Timeline {
    /// Spreads each period evenly over the slots in which its name was in use.
    pub fn new(uses: &[Use], since: u64, end: u64) -> Self {
        // The record counts whole periods, so the chart goes back as far as the table's counts do.
        let opening = |used: &Use| Some(used.periods.first()?.start.max(used.first));
        let since = uses.iter().filter_map(opening).fold(since, u64::min);
        let length = end.saturating_add(1).saturating_sub(since).max(SHORTEST);
        let step = length.div_ceil(SLOTS as u64);
        let start = end.saturating_add(1).saturating_sub(step.saturating_mul(SLOTS as u64));
        let mut slots = [Slot::default(); SLOTS];
        for (used, period) in uses.iter().flat_map(|it| it.periods.iter().map(move |p| (it, p))) {
            let from = period.start.max(used.first).min(end);
            let to = period.end().min(used.last.min(end).saturating_add(1)).max(from + 1);
            let lookups = period.counts.lookups();
            let skipped = from.saturating_sub(start) / step;
            for (slot, place) in slots.iter_mut().zip(0..).skip(skipped as usize) {
                let opens = start + place * step;
                let overlap = to.min(opens + step).saturating_sub(from.max(opens));
                if overlap == 0 {
                    break;
                }
                let share = overlap as f64 / (to - from) as f64;
                slot.lookups += share * lookups.total as f64;
                slot.failed += share * lookups.failed() as f64;
                slot.waits += share * period.wait.queries as f64;
                slot.waited_seconds += share * period.wait.micros as f64 / 1e6;
            }
        }
        Self { start, step, slots }
    }

    pub fn draw(&self) -> Markup {
        let mean = |seconds: f64, waits: f64| if waits > 0.0 { seconds / waits } else { 0.0 };
        let wait = mean(self.total(|slot| slot.waited_seconds), self.total(|slot| slot.waits));
        let each = |slot: &Slot| mean(slot.waited_seconds, slot.waits);
        html! {
            (self.counts("Lookups", "all", |slot| slot.lookups))
            (self.draw_failures())
            (self.bars("Mean wait for upstreams", "outside", &duration(wait), &each, &duration))
        }
    }

    pub fn draw_failures(&self) -> Markup {
        self.counts("Failed", "failing", |slot| slot.failed)
    }

    fn total(&self, value: fn(&Slot) -> f64) -> f64 {
        self.slots.iter().map(value).sum()
    }

    fn counts(&self, title: &str, class: &str, value: fn(&Slot) -> f64) -> Markup {
        let whole = amount(self.total(value).round() as u64);
        self.bars(title, class, &whole, &value, &|count| amount(count.ceil() as u64))
    }

    fn bars(
        &self,
        title: &str,
        class: &str,
        whole: &str,
        value: &dyn Fn(&Slot) -> f64,
        text: &dyn Fn(f64) -> String,
    ) -> Markup {
        let peak = self.slots.iter().map(value).fold(0.0, f64::max);
        if peak == 0.0 {
            return html! { figure.chart { figcaption { h2 { (title) } span { "none" } } } };
        }
        let time = |place: usize| clock(self.start + place as u64 * self.step);
        html! {
            figure.chart {
                figcaption { h2 { (title) } span { (whole) } }
                svg viewBox={ "0 0 " (SLOTS * 10) " 100" } preserveAspectRatio="none" role="img"
                    aria-label={ (title) " over time, at most " (text(peak)) } {
                    @for (place, slot) in self.slots.iter().enumerate() {
                        @let own = value(slot);
                        @if own > 0.0 {
                            // One failure among millions still shows.
                            @let height = (100.0 * own / peak).max(3.0) as u32;
                            rect class=(class) x=(place * 10 + 1) y=(100 - height)
                                width="8" height=(height) {}
                        }
                        rect.slot x=(place * 10) width="10" height="100" {
                            title { (time(place)) " to " (time(place + 1)) " UTC: " (text(own)) }
                        }
                    }
                }
                p.faint { span { (time(0)) } span { (time(SLOTS / 2)) } span { (time(SLOTS)) " UTC" } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use portolan_admin::uses::{Counts, Outcomes, Period};

    use super::*;

    #[test]
    fn a_long_period_is_spread_over_the_time_in_which_the_name_was_used() {
        let counts =
            Counts { a: Outcomes { errors: 8, ..Outcomes::default() }, ..Counts::default() };
        let periods = vec![Period { start: 0, seconds: 3600, counts, ..Period::default() }];
        let used = Use { first: 3200, last: 3599, periods, ..Use::default() };
        let uses = [used];
        let late = Timeline::new(&uses, 3590, 4500);
        assert_eq!(late.total(|slot| slot.failed).round(), 8.0);
        let timeline = Timeline::new(&uses, 0, 3599);
        let failed: Vec<_> = timeline.slots.iter().map(|slot| slot.failed).collect();
        assert_eq!(failed[..32], [0.0; 32]);
        assert_eq!(failed[32..], [2.0; 4]);
    }
}

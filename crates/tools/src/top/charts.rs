//! The live view's charts: rate, latency and response codes through the last minute.

use portolan_admin::top::WINDOW;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use ratatui::widgets::Sparkline;

use super::summary::Moment;
use super::words::{self, CODES};
use crate::present::time;

/// The number of charts, which is also the number of lines that they take when stacked.
pub const COUNT: u16 = 6;

const CODE_COLOURS: [Color; 4] = [Color::Green, Color::Yellow, Color::Red, Color::Magenta];

struct Chart {
    label: &'static str,
    colour: Color,
    values: Vec<f64>,
    text: fn(f64) -> String,
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, timeline: &[Moment], columns: usize) {
    let per_second = |rate: f64| format!("{}/s", words::amount(rate as u64));
    let rate = |label, colour, count: &dyn Fn(&Moment) -> u64| Chart {
        label,
        colour,
        values: timeline.iter().map(|at| count(at) as f64).collect(),
        text: per_second,
    };
    let latency = Chart {
        label: "p99",
        colour: Color::Blue,
        values: timeline.iter().map(|at| at.latency_seconds.p99.unwrap_or(0.0)).collect(),
        text: |seconds| time((seconds > 0.0).then_some(seconds)),
    };
    let mut charts = vec![rate("rate", Color::Cyan, &|at| at.replies.total()), latency];
    charts.extend((0..4).map(|n| rate(CODES[n], CODE_COLOURS[n], &|at| at.replies.counts()[n])));

    let strips = Layout::horizontal(vec![Fill(1); columns]).spacing(2).split(area);
    for (strip, charts) in strips.iter().zip(charts.chunks(charts.len() / columns)) {
        let places = Layout::vertical(vec![Fill(1); charts.len()]).split(*strip);
        places.iter().zip(charts).for_each(|(place, chart)| chart.draw(frame, *place));
    }
}

impl Chart {
    /// From left to right, between the label and the latest and highest values.
    fn draw(&self, frame: &mut Frame<'_>, area: Rect) {
        let Self { label, colour, ref values, text } = *self;
        let peak = values.iter().copied().fold(0.0, f64::max);
        let latest = text(values.last().copied().unwrap_or(0.0));
        let mut figures = Line::from(format!("{latest:>9}").bold());
        if area.width >= 60 {
            figures.push_span(format!(" max {:9}", text(peak)).dim());
        }
        let columns = [Length(9), Fill(1), Length(figures.width() as u16)];
        let [left, plot, right] = Layout::horizontal(columns).areas(area);
        let base = |area: Rect| area.rows().next_back().unwrap_or_default();
        frame.render_widget(label.fg(colour), base(left));
        frame.render_widget(figures, base(right));

        let (seconds, columns) = (WINDOW as usize - 1, usize::from(plot.width));
        // Bars stop short of the top, so that one chart does not run into the one above.
        let steps = u64::from(plot.height) * 8;
        let tallest = steps.saturating_sub(1) as f64;
        let at = |second: usize| values.get((second + values.len()).checked_sub(seconds)?).copied();
        let bars = (0..columns).map(|column| {
            let first = column * seconds / columns;
            let covered = first..((column + 1) * seconds / columns).max(first + 1);
            // Rounded up, so that a lone query shows beside a flood.
            (covered.filter_map(at).fold(0.0, f64::max) / peak * tallest).ceil() as u64
        });
        frame.render_widget(Sparkline::default().data(bars).max(steps).fg(colour), plot);
    }
}

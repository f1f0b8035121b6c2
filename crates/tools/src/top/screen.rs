//! Draws the live view, at any size.

use anyhow::Result;
use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Borders};

use super::charts;
use super::summary::Summary;
use super::words::{self, Table};
use crate::present::escape;

/// From this width there is room for two columns of names.
const WIDE: u16 = 130;

/// The most lines of the screen that trouble may take.
const TROUBLE_LINES: usize = 4;

pub struct Screen {
    summary: Summary,
    /// Why the last reading failed. The one before it stays on show.
    failure: Option<String>,
    /// The table that is zoomed to fill the screen, if any.
    zoom: Option<usize>,
    pub paused: bool,
}

impl Screen {
    pub fn new(summary: Summary) -> Self {
        Self { summary, failure: None, zoom: None, paused: false }
    }

    pub fn update(&mut self, reading: Result<Summary>) {
        match reading {
            Ok(summary) => (self.summary, self.failure) = (summary, None),
            Err(error) => self.failure = Some(format!("Out of date: {error:#}")),
        }
    }

    pub fn press(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(digit @ '1'..='6') => {
                let table = digit as usize - '1' as usize;
                self.zoom = (self.zoom != Some(table)).then_some(table);
            }
            KeyCode::Esc | KeyCode::Char('0') => self.zoom = None,
            KeyCode::Char('p' | ' ') => self.paused = !self.paused,
            _ => {}
        }
    }

    pub fn draw(&self, frame: &mut Frame<'_>) {
        let Rect { width, height, .. } = frame.area();
        let (wide, heading) = (width >= WIDE, self.heading(width >= WIDE));
        let (chart_columns, chart_lines) = match (width, height) {
            (_, ..18) => (1, 0),
            (WIDE.., 36..) => (2, charts::COUNT),
            (WIDE.., _) | (70.., ..36) => (2, charts::COUNT / 2),
            _ => (1, charts::COUNT),
        };
        let rows = [Length(heading.height() as u16), Length(chart_lines), Fill(1), Length(1)];
        let [top, middle, tables, footer] = Layout::vertical(rows).areas(frame.area());
        frame.render_widget(heading, top);
        charts::draw(frame, middle, &self.summary.timeline, chart_columns);
        self.draw_tables(frame, tables, wide);
        let pause = if self.paused { "p resume (PAUSED)" } else { "p pause" };
        frame.render_widget(format!("q quit  {pause}  1-6 one table  0 all").dim(), footer);
    }

    fn heading(&self, wide: bool) -> Text<'static> {
        let mut trouble = words::trouble(&self.summary);
        if trouble.len() > TROUBLE_LINES {
            let more = trouble.drain(TROUBLE_LINES - 1..).count();
            trouble.push(format!("And {more} more, which --once lists"));
        }
        let mut lines =
            Vec::from_iter(trouble.iter().map(|text| Line::from(escape(text)).red().bold()));
        lines.push(Line::from(escape(words::title(&self.summary))).bold());
        let problems = self.failure.iter().chain(&self.summary.problems).take(2);
        lines.extend(problems.map(|problem| Line::from(escape(problem)).red()));
        let totals = words::totals(&self.summary);
        for group in totals.chunks(if wide { 2 } else { 1 }) {
            let spans = group
                .iter()
                .map(|(label, text)| [format!("{label:9}").dim(), format!("{text:58}").into()]);
            lines.push(Line::from_iter(spans.flatten()));
        }
        lines.into()
    }

    fn draw_tables(&self, frame: &mut Frame<'_>, area: Rect, wide: bool) {
        let tables = words::tables(&self.summary);
        if let Some(index) = self.zoom {
            return draw_table(frame, area, index, &tables[index], true);
        }
        let roomy = area.height >= if wide { 14 } else { 24 };
        let upstreams = match tables[4].rows.len() as u16 {
            0 => 0,
            rows if roomy => rows.min(4) + 2,
            _ => 1,
        };
        let slowest = match tables[5].rows.len() as u16 {
            0 => 0,
            rows => (rows + 1 + u16::from(roomy)).min(area.height / if wide { 4 } else { 5 }),
        };
        let [rest, last, bottom] =
            Layout::vertical([Fill(1), Length(upstreams), Length(slowest)]).areas(area);
        draw_table(frame, bottom, 5, &tables[5], roomy);
        let places: [Rect; 4] = if wide {
            let halves: [Rect; 2] = Layout::vertical([Fill(1); 2]).areas(rest);
            let split = |half| Layout::horizontal([Fill(1); 2]).spacing(2).areas(half);
            let [[a, b], [c, d]] = halves.map(split);
            [a, b, c, d]
        } else {
            Layout::vertical([Fill(1); 4]).areas(rest)
        };
        for (index, place) in places.into_iter().enumerate() {
            draw_table(frame, place, index, &tables[index], roomy);
        }
        if roomy {
            return draw_table(frame, last, 4, &tables[4], true);
        }
        let mut rows: Vec<_> = tables[4].rows.iter().collect();
        rows.sort_by_key(|cells| !is_unwell(cells));
        let states = rows.into_iter().map(|cells| {
            let text = escape(format!(" {} {} ", cells[cells.len() - 1], cells[0]));
            if is_unwell(cells) { text.red() } else { text.into() }
        });
        frame
            .render_widget(Line::from_iter(["5 Upstreams".bold()].into_iter().chain(states)), last);
    }
}

fn is_unwell(upstream: &[String]) -> bool {
    ["down", "looping"].iter().any(|state| upstream[0].starts_with(state))
}

/// Where room is short, the header moves into the title.
fn draw_table(frame: &mut Frame<'_>, area: Rect, index: usize, table: &Table, header: bool) {
    let mut title = Line::from(format!("{} {} ", index + 1, table.title).bold().not_dim());
    if !header {
        title.push_span(format!("({}) ", table.header.join(", ").to_lowercase()));
    }
    let block = Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(title);
    let inside = block.inner(area);
    frame.render_widget(block, area);
    if table.rows.is_empty() {
        return frame.render_widget("none".dim(), inside);
    }
    let lines = table.lines().into_iter().enumerate().skip(usize::from(!header));
    let lines = lines.map(|(row, text)| {
        let mut text = escape(text);
        if text.len() > inside.width.into() {
            text.truncate(usize::from(inside.width).saturating_sub(1));
            text.push('…');
        }
        match row.checked_sub(1) {
            None => Line::from(text).dim(),
            Some(row) if is_unwell(&table.rows[row]) => Line::from(text).red(),
            Some(_) => Line::from(text),
        }
    });
    frame.render_widget(Text::from_iter(lines), inside);
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;
    use portolan_admin::top::{Replies, Row, Second, Server, Slow, TopReport, Trouble, Upstream};

    fn screen() -> Screen {
        let replies = Replies { noerror: 90, servfail: 1, ..Replies::default() };
        let row = |key: &str| vec![Row { key: key.into(), queries: 7, ..Row::default() }];
        let report = TopReport {
            servers: vec![Server { trouble: vec![Trouble::new("", "Amiss")], ..Server::default() }],
            slowest: vec![Slow { name: "sluggish".into(), qtype: "A".into(), seconds: 2.0 }],
            seconds: vec![Second { replies, ..Second::default() }; 20],
            clients: row("10.0.0.1"),
            names: row("\u{1b}[2Jbusy"),
            failures: row("failing"),
            searches: row("searched"),
            upstreams: vec![Upstream { servers: 2, down: 1, ..Upstream::default() }],
            ..TopReport::default()
        };
        Screen::new(Summary::new(report, 50))
    }

    fn drawn(screen: &Screen, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| screen.draw(frame)).unwrap();
        terminal.backend().buffer().content().iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn everything_shows_wide_and_narrow_and_no_size_panics() {
        let screen = screen();
        for (width, height) in [(200, 50), (130, 24), (80, 24), (50, 40)] {
            let text = drawn(&screen, width, height);
            assert!(text.starts_with("Amiss") && text.contains("sluggish"), "{width}x{height}");
            for part in
                ["91/s", "10.0.0.1", "\\u{1b}[2Jbusy", "failing", "searched", "down for 1/2"]
            {
                assert!(text.contains(part), "{part} at {width}x{height}");
            }
        }
        for (width, height) in [(0, 0), (1, 1), (3, 60), (300, 2), (12, 18)] {
            assert_eq!(drawn(&screen, width, height).chars().count(), usize::from(width * height));
        }
    }

    #[test]
    fn a_digit_gives_one_table_all_the_room() {
        let mut screen = screen();
        screen.press(KeyCode::Char('3'));
        let text = drawn(&screen, 80, 24);
        assert!(text.contains("failing") && !text.contains("searched"));
    }
}

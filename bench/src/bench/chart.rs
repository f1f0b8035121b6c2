//! Draws the headline figures as bars.

use super::results::{Results, number};
use super::servers::{Contender, Kind};
use super::targets::{NEW_SERVICE, OUTSIDE};

const WIDTH: u32 = 720;
const MARGIN: u32 = 16;
const LINE: u32 = 22;
const BARS_START: u32 = 190;
const LONGEST_BAR: f64 = 440.0;

pub fn draw(results: &Results, contenders: &[Contender]) -> String {
    let (mut shapes, mut y) = (String::new(), 0);
    for measure in [OUTSIDE.idle[0], OUTSIDE.idle[1], OUTSIDE.busy[2], NEW_SERVICE] {
        let bars = contenders.iter().filter_map(|who| Some((who, results.median(measure, who)?)));
        let Some(longest) = bars.clone().map(|(_, value)| value).reduce(f64::max) else { continue };
        y += LINE + MARGIN;
        shapes += &format!(
            "<text x='{MARGIN}' y='{y}'><tspan font-weight='bold'>{}, {}</tspan> \
             (less is better)</text>\n",
            measure.title, measure.unit,
        );
        for (who, value) in bars {
            y += LINE;
            let width = (value / longest * LONGEST_BAR).ceil() as u32;
            let colour = if who.kind == Kind::Portolan { "#0b6bcb" } else { "#9aa4af" };
            shapes += &format!(
                "<text x='{}' y='{y}' text-anchor='end'>{}</text>\
                 <rect x='{BARS_START}' y='{}' width='{width}' height='16' fill='{colour}'/>\
                 <text x='{}' y='{y}'>{}</text>\n",
                BARS_START - 8,
                who.label,
                y - 13,
                BARS_START + width + 8,
                number(value),
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' \
         font-family='sans-serif' font-size='14' fill='#1f2328'>\n\
         <rect width='100%' height='100%' rx='6' fill='white'/>\n{shapes}</svg>\n",
        y + LINE,
    )
}

//! A tree back to text.

use super::{Node, Word};

/// Words are as they were written, so no variable's value is shown.
/// A comment names the chart's value that a line comes from.
pub(crate) fn print(blocks: &[Node]) -> String {
    let mut text = String::new();
    print_lines(blocks, 0, None, &mut text);
    text
}

fn print_lines(lines: &[Node], depth: usize, outer_value: Option<&str>, text: &mut String) {
    let indent = "    ".repeat(depth);
    for line in lines {
        *text += &indent;
        *text += &Vec::from_iter(line.words().map(Word::as_written)).join(" ");
        let inner = line.block.as_deref().filter(|inner| depth == 0 || !inner.is_empty());
        if inner.is_some() {
            *text += " {";
        }
        if let Some(value) = line.words().find_map(Word::chart_value)
            && outer_value != Some(value)
        {
            *text += &format!("  # {value}");
        }
        text.push('\n');
        if let Some(inner) = inner {
            print_lines(inner, depth + 1, line.name.chart_value(), text);
            *text += &format!("{indent}}}\n");
        }
    }
}

//! `$GENERATE`, BIND's way to write a record for each number of a range.

/// As in CoreDNS, one range has at most this many numbers.
const MAX_COUNT: usize = 65_536;

/// No label is longer.
const MAX_WIDTH: usize = 63;

/// Reads `START-STOP[/STEP]`.
pub(super) fn range(text: &str) -> Option<impl Iterator<Item = u32> + use<>> {
    let (ends, step) = text.split_once('/').unwrap_or((text, "1"));
    let (start, stop) = ends.split_once('-')?;
    let step = step.parse().ok().filter(|&step| step > 0)?;
    let numbers = (start.parse::<u32>().ok()?..=stop.parse().ok()?).step_by(step);
    (1..=MAX_COUNT).contains(&numbers.size_hint().0).then_some(numbers)
}

/// Puts `number` in place of each `$` and `${OFFSET[,WIDTH[,BASE]]}`. `$$` and `\$` are a dollar.
pub(super) fn expand(mut rest: &str, number: u32) -> Option<String> {
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        out += before;
        rest = after;
        if before.ends_with('\\') {
            out.push('$');
        } else if let Some(after) = after.strip_prefix('$') {
            out.push('$');
            rest = after;
        } else if let Some(after) = after.strip_prefix('{') {
            let modifiers;
            (modifiers, rest) = after.split_once('}')?;
            out += &format(modifiers, number)?;
        } else {
            out += &number.to_string();
        }
    }
    Some(out + rest)
}

fn format(modifiers: &str, number: u32) -> Option<String> {
    let mut parts = modifiers.splitn(3, ',');
    let number = number.checked_add_signed(parts.next()?.parse().ok()?)?;
    let width = parts.next().unwrap_or("0").parse().ok().filter(|&width| width <= MAX_WIDTH)?;
    match parts.next().unwrap_or("d") {
        "d" => Some(format!("{number:0width$}")),
        "o" => Some(format!("{number:0width$o}")),
        "x" => Some(format!("{number:0width$x}")),
        "X" => Some(format!("{number:0width$X}")),
        _ => None,
    }
}

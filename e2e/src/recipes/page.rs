//! Reads recipes out of Markdown.

/// A section of the page.
pub struct Recipe<'a> {
    pub title: &'a str,
    /// Its first block of YAML, if it needs any values.
    pub values: &'a str,
    /// Its other blocks of YAML.
    pub objects: Vec<&'a str>,
    pub steps: Vec<Step<'a>>,
}

/// A part of a `console` block.
pub enum Step<'a> {
    /// `place` is the word ahead of the prompt's `$`. In `output`, `...` stands for any text.
    Command { place: &'a str, line: &'a str, output: String },
    /// A comment, which says that the outside record changes.
    UpstreamChanges,
}

pub fn recipes(page: &str) -> Vec<Recipe<'_>> {
    page.split("\n## ").skip(1).filter_map(recipe).collect()
}

fn recipe(section: &str) -> Option<Recipe<'_>> {
    let mut yaml = blocks(section, "```yaml\n");
    let mut steps = Vec::new();
    for line in blocks(section, "```console\n").flat_map(str::lines) {
        if line.starts_with("# ") {
            steps.push(Step::UpstreamChanges);
        } else if let Some((place, line)) = line.split_once("$ ") {
            steps.push(Step::Command { place, line, output: String::new() });
        } else if let Some(Step::Command { output, .. }) = steps.last_mut() {
            *output += &format!("{line}\n");
        }
    }
    Some(Recipe {
        title: section.lines().next()?,
        values: yaml.next().unwrap_or_default(),
        objects: yaml.collect(),
        steps,
    })
}

fn blocks<'a>(section: &'a str, fence: &'static str) -> impl Iterator<Item = &'a str> {
    section.split(fence).skip(1).filter_map(|rest| rest.split("```").next())
}

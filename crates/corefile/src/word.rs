//! A word of a Corefile, and the file that it came from.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
    pub imported_at: Option<Word>,
}

#[derive(Clone)]
pub(crate) struct Word {
    /// Without quotes, and with variables replaced.
    pub text: String,
    pub source: Rc<Source>,
    pub span: Range<usize>,
    pub line: usize,
}

impl Word {
    pub fn as_written(&self) -> &str {
        &self.source.text[self.span.clone()]
    }

    /// The chart's value that it stands for. The path of such a word ends in `#` and that name.
    pub fn chart_value(&self) -> Option<&str> {
        let (_, name) = self.source.path.to_str()?.rsplit_once('#')?;
        name.bytes().all(|byte| byte.is_ascii_alphabetic()).then_some(name)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.source.path.display(), self.line)
    }
}

/// Shows the word in backticks, cut to 80 characters, with control characters replaced.
impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.text.chars().take(80).map(|c| if c.is_control() { '\u{fffd}' } else { c });
        let cut = if self.text.chars().nth(80).is_some() { "..." } else { "" };
        write!(f, "`{}{cut}`", shown.collect::<String>())
    }
}

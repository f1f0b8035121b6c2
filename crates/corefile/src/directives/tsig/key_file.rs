//! Reads keys as BIND writes them: `key "NAME" { algorithm ALGORITHM; secret "BASE64"; };`.
//!
//! No message quotes the file, since a misplaced word may be the secret.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use portolan_host::read_text;

use super::key::{TsigAlgorithm, TsigKey};
use crate::values::parse_name;

const MAX_BYTES: usize = 1 << 20;

const FORM: &str = r#"write `key "NAME" { algorithm hmac-sha256; secret "BASE64"; };`"#;

/// Why a block's keys cannot be loaded.
#[derive(Debug)]
pub struct KeyError {
    /// Names the place, the cause and the cure.
    pub message: String,
    /// The key file that does not exist, if that is the cause.
    pub missing: Option<PathBuf>,
}

impl std::fmt::Display for KeyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for KeyError {}

/// Adds the file's keys to `keys`.
pub(super) fn read(path: &Path, keys: &mut Vec<TsigKey>) -> Result<(), KeyError> {
    let text = read_text(path, MAX_BYTES).map_err(|error| KeyError {
        message: format!("cannot read the keys in {}: {error}", path.display()),
        missing: (error.kind() == ErrorKind::NotFound).then(|| path.into()),
    })?;
    let mut tokens = Tokens { rest: &text, at: &text };
    parse(&mut tokens, keys).map_err(|reason| {
        let line = 1 + text[..text.len() - tokens.at.len()].matches('\n').count();
        KeyError { message: format!("{}:{line}: {reason}", path.display()), missing: None }
    })
}

fn parse(tokens: &mut Tokens<'_>, keys: &mut Vec<TsigKey>) -> Result<(), &'static str> {
    while let Some(keyword) = tokens.next() {
        let name = keyword.eq_ignore_ascii_case("key").then(|| tokens.next()).flatten();
        let name = name.and_then(|name| parse_name(name).ok()).ok_or(FORM)?;
        if keys.iter().any(|key| key.name == name) {
            return Err("this key is already defined");
        }
        tokens.next().filter(|&token| token == "{").ok_or(FORM)?;
        let (mut key, mut algorithm) = (None, TsigAlgorithm::default());
        loop {
            match tokens.next().ok_or(FORM)?.to_ascii_lowercase().as_str() {
                "}" => break,
                "algorithm" => {
                    algorithm = tokens.next().and_then(TsigAlgorithm::named).ok_or(
                        "the algorithm must be hmac-sha1, hmac-sha256, hmac-sha384 or hmac-sha512",
                    )?;
                }
                "secret" => {
                    // `dnssec-keygen` puts a blank into a long secret.
                    let secret = String::from_iter(tokens.next().ok_or(FORM)?.split_whitespace());
                    key = Some(
                        TsigKey::new(name.as_name(), &secret).ok_or("the secret is not Base64")?,
                    );
                }
                _ => return Err(FORM),
            }
        }
        keys.push(TsigKey { algorithm, ..key.ok_or("the key has no `secret`")? });
    }
    Ok(())
}

/// Gives braces, words and the insides of quotes. It skips comments and semicolons.
struct Tokens<'a> {
    rest: &'a str,
    /// The text from the last token on.
    at: &'a str,
}

impl<'a> Tokens<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let is_blank = |c: char| c.is_whitespace() || c == ';';
        let split = |text: &'a str, end| text.split_once(end).unwrap_or((text, ""));
        let mut text = self.rest.trim_start_matches(is_blank);
        let comments = [("#", "\n"), ("//", "\n"), ("/*", "*/")];
        while let Some(&(_, end)) = comments.iter().find(|(start, _)| text.starts_with(start)) {
            text = split(text, end).1.trim_start_matches(is_blank);
        }
        let token;
        (token, self.rest) = match text.as_bytes().first()? {
            b'"' => split(&text[1..], "\""),
            b'{' | b'}' => text.split_at(1),
            _ => text
                .split_at(text.find(|c| is_blank(c) || "{}\"".contains(c)).unwrap_or(text.len())),
        };
        self.at = text;
        Some(token)
    }
}

//! RE2's syntax on the `regex` crate.
//!
//! The two differ in small ways that would silently change what matches: here `\<` is a word
//! boundary, `[a&&b]` an intersection, `[[a]]` a nested class and `\w` all of Unicode, and `\Q`,
//! octal escapes and a literal `{` are errors. So a pattern is written out again first.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};

/// A compiled regular expression. Two are equal if they were written alike.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// The pattern as the Corefile has it, in RE2's syntax.
    pub text: String,
    /// Its translation, compiled.
    pub regex: Regex,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// CoreDNS's own limit.
const MAX_LEN: usize = 10_000;

/// Size limits that are tried in turn. A pattern is charged the smallest that it fits in.
const SIZES: [usize; 3] = [16 << 10, 128 << 10, 1 << 20];

const MAX_TOTAL: usize = 64 << 20;

/// What each worker may spend on a pattern's lazily built automaton.
const SEARCH_CACHE: usize = 64 << 10;

/// Bounds the memory that all patterns of one Corefile take.
#[derive(Default)]
pub struct PatternBudget {
    spent: usize,
}

impl PatternBudget {
    /// The error is the reason, for a person to read.
    pub fn compile(&mut self, text: &str) -> Result<Pattern, String> {
        if text.len() > MAX_LEN {
            return Err(format!("it is longer than {MAX_LEN} characters"));
        }
        if self.spent >= MAX_TOTAL {
            return Err(format!("the Corefile's patterns take more than {} MiB", MAX_TOTAL >> 20));
        }
        let mut builder = RegexBuilder::new(&translate(text)?);
        for size in SIZES {
            match builder.size_limit(size).dfa_size_limit(SEARCH_CACHE).build() {
                Ok(regex) => {
                    self.spent += size;
                    return Ok(Pattern { text: text.into(), regex });
                }
                Err(regex::Error::CompiledTooBig(_)) => {}
                // The rest of the message quotes the translation, which the user never wrote.
                Err(error) => {
                    let error = error.to_string();
                    return Err(error.rsplit("error: ").next().unwrap_or_default().into());
                }
            }
        }
        self.spent += SIZES[2];
        Err("it compiles to more than 1 MiB; lower its repeat counts".into())
    }
}

enum Atom {
    Char(char),
    /// Already translated.
    Syntax(String),
}

impl Atom {
    fn write(&self, out: &mut String) {
        match self {
            Self::Char(c) if c.is_ascii_alphanumeric() => out.push(*c),
            Self::Char(c) => _ = write!(out, r"\x{{{:x}}}", u32::from(*c)),
            Self::Syntax(text) => *out += text,
        }
    }
}

fn translate(mut rest: &str) -> Result<String, String> {
    let mut out = String::new();
    while let Some(c) = take(&mut rest) {
        match c {
            '\\' if rest.starts_with('Q') => {
                let (literal, after) = rest[1..].split_once(r"\E").unwrap_or((&rest[1..], ""));
                out += &regex::escape(literal);
                rest = after;
            }
            '\\' => escape(&mut rest)?.write(&mut out),
            '[' => class(&mut rest, &mut out)?,
            '{' if !starts_repeat(rest) => out += r"\{",
            _ => out.push(c),
        }
    }
    Ok(out)
}

fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn starts_repeat(rest: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    rest.split_once('}').is_some_and(|(counts, _)| {
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        !least.is_empty() && digits(least) && digits(most)
    })
}

/// Reads what follows a backslash.
fn escape(rest: &mut &str) -> Result<Atom, String> {
    let start = *rest;
    let c = take(rest).ok_or("it ends in a backslash")?;
    let is_octal = |byte: &u8| (b'0'..=b'7').contains(byte);
    let syntax = |text: &str| Ok(Atom::Syntax(text.into()));
    match c {
        'd' => syntax("[0-9]"),
        'D' => syntax("[^0-9]"),
        'w' => syntax("[0-9A-Za-z_]"),
        'W' => syntax("[^0-9A-Za-z_]"),
        's' => syntax(r"[\t\n\f\r ]"),
        'S' => syntax(r"[^\t\n\f\r ]"),
        'b' => syntax(r"(?-u:\b)"),
        'B' => syntax(r"(?-u:\B)"),
        'A' | 'z' | 'a' | 'f' | 'n' | 'r' | 't' | 'v' => syntax(&format!(r"\{c}")),
        'p' | 'P' => {
            let name = braced(rest, 1)?;
            let negated = (c == 'P') != name.starts_with('^');
            let letter = if negated { 'P' } else { 'p' };
            syntax(&format!(r"\{letter}{{{}}}", name.trim_start_matches('^')))
        }
        'x' => code_point(braced(rest, 2)?, 16),
        '0'..='7' if c == '0' || rest.as_bytes().first().is_some_and(is_octal) => {
            let digits;
            (digits, *rest) = start.split_at(start.bytes().take(3).take_while(is_octal).count());
            code_point(digits, 8)
        }
        '1'..='9' => Err("RE2 has no backreferences".into()),
        _ if c.is_ascii() && !c.is_ascii_alphanumeric() => Ok(Atom::Char(c)),
        _ => Err(format!(r"`\{c}` is not an escape in RE2")),
    }
}

/// An escape's argument: what is in braces, or else `len` characters.
fn braced<'a>(rest: &mut &'a str, len: usize) -> Result<&'a str, String> {
    let split = match rest.strip_prefix('{') {
        Some(inside) => inside.split_once('}'),
        None => rest.split_at_checked(len),
    };
    let argument;
    (argument, *rest) = split.ok_or("an escape is cut short")?;
    Ok(argument)
}

fn code_point(digits: &str, radix: u32) -> Result<Atom, String> {
    let c = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    c.map(Atom::Char).ok_or("an escape does not name a character".into())
}

/// Reads what follows `[`.
fn class(rest: &mut &str, out: &mut String) -> Result<(), String> {
    out.push('[');
    if rest.starts_with('^') {
        out.extend(take(rest));
    }
    let mut first = true;
    while std::mem::take(&mut first) || !rest.starts_with(']') {
        let low = class_atom(rest)?;
        low.write(out);
        if matches!(low, Atom::Char(_)) && rest.starts_with('-') && !rest.starts_with("-]") {
            out.extend(take(rest));
            class_atom(rest)?.write(out);
        }
    }
    out.extend(take(rest));
    Ok(())
}

fn class_atom(rest: &mut &str) -> Result<Atom, String> {
    const NAMED: &str =
        "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
    if let Some((name, after)) = rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
        if !NAMED.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
            return Err("it names an unknown character class".into());
        }
        *rest = after;
        return Ok(Atom::Syntax(format!("[:{name}:]")));
    }
    match take(rest).ok_or("a `[` is never closed")? {
        '\\' if rest.starts_with(['b', 'B']) => Err("a class cannot hold a word boundary".into()),
        '\\' => escape(rest),
        c => Ok(Atom::Char(c)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_re2_does() {
        for (pattern, matching, other) in [
            (r"^\Qa.b\E+$", "a.bb", "axb"),
            (r"^a{,2}{x}$", "a{,2}{x}", "aa"),
            (r"^a{2,3}$", "aaa", "a{2,3}"),
            (r"^\<a\>$", "<a>", "a"),
            (r"^[a&&b]$", "&", "c"),
            (r"^[[a]]$", "[]", "a"),
            (r"^[]a~~-]+$", "]~-", "b"),
            (r"^[\w-.]+$", "a-b.c", "\u{e9}"),
            (r"^[+--]$", ",", "."),
            (r"^[^[:alpha:].]\d$", "11", "a1"),
            (r"^\101\x42\x{43}\_$", "ABC_", "abc_"),
            (r"(?i)\bWEB\b", "a.web.b", "webs"),
            (r"^\p{^L}\pL$", "1a", "aa"),
            (r"^(?P<n>\w{1,63})\.$", "a.", "."),
        ] {
            let regex = PatternBudget::default().compile(pattern).expect(pattern).regex;
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn refusals_name_the_cause() {
        for (pattern, cause) in [
            ("(a", "unclosed group"),
            ("[a", "never closed"),
            ("*.example", "repetition"),
            (r"(a)\1", "backreferences"),
            ("(?=a)", "look-around"),
            (r"\y", "not an escape"),
            ("((a{1000}){1000}){1000}", "1 MiB"),
        ] {
            let error = PatternBudget::default().compile(pattern).unwrap_err();
            assert!(error.contains(cause) && !error.contains('\n'), "{pattern}: {error}");
        }
    }

    #[test]
    fn all_patterns_share_one_budget() {
        let mut budget = PatternBudget { spent: MAX_TOTAL - 1 };
        assert!(budget.compile("a").is_ok());
        assert!(budget.compile("a").unwrap_err().contains("64 MiB"));
    }
}

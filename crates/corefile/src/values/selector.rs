//! Checks Kubernetes label selectors, which the API server would refuse only once it is reached.

use std::sync::LazyLock;

use regex::Regex;

static SELECTOR: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?";
    let label = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
    let key = format!(r"(?:{label}(?:\.{label})*/)?{name}");
    let value = format!(" *(?:{name})? *");
    let test = format!(r" *(?:==?|!=){value}| +(?:in|notin) *\({value}(?:,{value})*\)");
    let requirement = format!(" *(?:! *{key}|{key}(?:{test})?) *");
    Regex::new(&format!("^{requirement}(?:,{requirement})*$")).expect("the grammar is valid")
});

pub(crate) fn check_selector(text: &str) -> Result<(), String> {
    if !SELECTOR.is_match(text) {
        return Err("write `key=value`, `key!=value`, `key in (a, b)`, `key notin (a, b)`, `key` \
                    or `!key`, with commas between them"
            .into());
    }
    let too_long = |word: &str| {
        let (prefix, name) = word.split_once('/').unwrap_or(("", word));
        prefix.len() > 253 || name.len() > 63
    };
    if text.split([' ', ',', '=', '!', '(', ')']).any(too_long) {
        return Err("a name or value has at most 63 characters, and a prefix 253".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_grammar_of_kubernetes() {
        for good in ["a", "!a", "a=", "a == b", "k8s.io/app!=x_1", "env in (qa, live),b notin(c)"] {
            assert_eq!(check_selector(good), Ok(()), "{good}");
        }
        let long = format!("a={}", "x".repeat(64));
        for bad in ["", "a b", "a=b,", "a in b", "a in (b", "a=b=c", "-a", "A/b", "a>1", &long] {
            assert!(check_selector(bad).is_err(), "{bad}");
        }
    }
}

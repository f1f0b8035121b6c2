//! A rough reading of a Corefile: enough to know where it listens, and what to ask it.
//!
//! It is deliberately not Portolan's parser, whose reading is what is being checked. It takes one
//! directive a line, and follows no import.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

pub struct Block<'a> {
    keys: Vec<&'a str>,
    directives: Vec<Vec<&'a str>>,
}

pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut depth = 0;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let code = line.split('#').next().unwrap_or_default();
        let mut words: Vec<_> =
            code.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        let opens = words.pop_if(|word| *word == "{").is_some();
        let closes = words.pop_if(|word| *word == "}").is_some();
        match (depth, blocks.last_mut()) {
            (0, _) if opens => blocks.push(Block { keys: words, directives: Vec::new() }),
            (1, Some(Block { directives, .. })) if !words.is_empty() => directives.push(words),
            _ => {}
        }
        depth += i32::from(opens) - i32::from(closes);
    }
    blocks.retain(|block| block.keys.first().is_some_and(|key| !key.starts_with('(')));
    blocks
}

impl<'a> Block<'a> {
    /// The arguments of the first directive of this name.
    pub fn arguments(&self, name: &str) -> Option<&[&'a str]> {
        self.directives.iter().find(|words| words[0] == name).map(|words| &words[1..])
    }

    /// The first key's zone, with no final dot, and its port.
    pub fn key(&self) -> (&'a str, u16) {
        let key = self.keys[0].trim_start_matches("dns://");
        let (zone, port) = key.split_once(':').unwrap_or((key, "53"));
        (zone.trim_end_matches('.'), port.parse().unwrap_or(53))
    }

    pub fn listeners(&self) -> Vec<SocketAddr> {
        let bound = self.arguments("bind").unwrap_or(&["0.0.0.0"]);
        bound.iter().filter_map(|word| address(word, self.key().1)).collect()
    }
}

/// Reads `address`, `address:port` or `:port`. All addresses become 127.0.0.1.
pub fn address(word: &str, default_port: u16) -> Option<SocketAddr> {
    let word = word.trim_start_matches("dns://").trim_start_matches("localhost");
    let any = IpAddr::from(Ipv4Addr::UNSPECIFIED);
    let (ip, port) = match (word.parse::<SocketAddr>(), word.parse::<IpAddr>()) {
        (Ok(address), _) => (address.ip(), address.port()),
        (_, Ok(ip)) => (ip, default_port),
        _ => (any, word.strip_prefix(':')?.parse().ok()?),
    };
    Some(SocketAddr::new(if ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { ip }, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_blocks_and_their_own_directives() {
        let text = "\u{feff}(common) {\r\n errors\r\n}\r\nlab.test.:54, other {\r\n\tcache {\r\n bind 192.0.2.9\r\n }\r\n\
                    bind 192.0.2.1 :: # both\r\n}\r\nimport more/*\r\n";
        let [block] = &blocks(text)[..] else { panic!("one block expected") };
        assert_eq!(block.key(), ("lab.test", 54));
        assert_eq!(block.arguments("cache"), Some(&[][..]));
        assert_eq!(
            block.listeners(),
            ["192.0.2.1:54", "127.0.0.1:54"].map(|text| text.parse().unwrap())
        );
    }
}

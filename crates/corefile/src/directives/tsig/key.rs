//! One shared key.

use std::fmt;

use data_encoding::BASE64;
use portolan_wire::{Name, NameBuf};

/// The hash function of a signature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TsigAlgorithm {
    Sha1,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

impl TsigAlgorithm {
    pub(super) const NAMES: [(&str, Self); 4] = [
        ("hmac-sha1", Self::Sha1),
        ("hmac-sha256", Self::Sha256),
        ("hmac-sha384", Self::Sha384),
        ("hmac-sha512", Self::Sha512),
    ];

    /// Reads a name, in any case and with or without its final dot.
    pub fn named(text: &str) -> Option<Self> {
        let text = text.strip_suffix('.').unwrap_or(text);
        Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, one)| one)
    }

    /// Returns the name that messages and files use.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// A key, whose `Debug` form leaves out the secret.
#[derive(Clone, PartialEq, Eq)]
pub struct TsigKey {
    /// The name is in lower case.
    pub name: NameBuf,
    /// Both servers know these bytes.
    pub secret: Box<[u8]>,
    /// Signs our own requests. Other servers' requests may use any algorithm.
    pub algorithm: TsigAlgorithm,
}

impl TsigKey {
    /// Returns `None` if `secret` is empty, or is not Base64.
    pub fn new(name: Name<'_>, secret: &str) -> Option<Self> {
        let secret =
            BASE64.decode(secret.as_bytes()).ok().filter(|bytes| !bytes.is_empty())?.into();
        Some(Self { name: name.to_lowercase(), secret, algorithm: TsigAlgorithm::default() })
    }
}

impl fmt::Debug for TsigKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TsigKey").field("name", &self.name).finish_non_exhaustive()
    }
}

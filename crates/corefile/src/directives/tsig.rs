//! `tsig` holds shared keys, with which requests and their replies are signed.

mod key;
mod key_file;

use std::path::PathBuf;

use portolan_wire::{NameBuf, Query, Type};

pub use self::key::{TsigAlgorithm, TsigKey};
pub use self::key_file::KeyError;
use super::Block;
use crate::line::{Line, Options};
use crate::values::Zones;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tsig {
    /// A request for a name in these zones is rejected if its signature is bad.
    pub zones: Zones,
    /// These keys are written in the Corefile.
    pub secrets: Vec<TsigKey>,
    /// These files hold more keys.
    pub files: Vec<PathBuf>,
    /// Requests of these types must be signed.
    pub types: Required<Type>,
    /// Requests with these opcodes must be signed.
    pub opcodes: Required<u8>,
}

/// The requests that must be signed. The default is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Required<T> {
    /// Every request must be signed.
    All,
    /// Only these must be signed.
    Only(Vec<T>),
}

impl<T> Default for Required<T> {
    fn default() -> Self {
        Self::Only(Vec::new())
    }
}

impl<T: PartialEq> Required<T> {
    /// Tells whether `value` is one of them.
    pub fn contains(&self, value: T) -> bool {
        match self {
            Self::All => true,
            Self::Only(listed) => listed.contains(&value),
        }
    }

    fn read(line: &mut Line<'_, '_>, one: fn(&mut Line<'_, '_>) -> Option<T>) -> Self {
        if line.keyword("all") {
            Self::All
        } else if line.keyword("none") {
            Self::default()
        } else {
            Self::Only(line.each(one))
        }
    }
}

/// The `key` option of `transfer` and `secondary`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyChoice {
    /// Names a key of the block's `tsig`.
    pub name: NameBuf,
    /// Overrides the key's own algorithm.
    pub algorithm: Option<TsigAlgorithm>,
}

impl KeyChoice {
    pub(super) fn read(line: &mut Line<'_, '_>) -> Option<Self> {
        let name = line.domain()?;
        let algorithm = line.has_more().then(|| line.choice(&TsigAlgorithm::NAMES)).flatten();
        Some(Self { name, algorithm })
    }
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Tsig> = &[
        ("secret", |tsig, line| {
            let (Some(name), Some(text)) = (line.domain(), line.word("its secret")) else { return };
            if has(&tsig.secrets, &name) {
                return line.conflict(format!("the key {name} is defined twice"));
            }
            match TsigKey::new(name.as_name(), &text.text) {
                Some(key) => tsig.secrets.push(key),
                None => line.conflict(format!("the secret of {name} is not Base64")),
            }
        }),
        ("secrets", |tsig, line| tsig.files.push(line.path_as_written())),
        ("require", |tsig, line| {
            tsig.types = Required::read(line, |line| line.parsed("a record type, `all` or `none`"));
        }),
        ("require_opcode", |tsig, line| {
            const OPCODES: &[(&str, u8)] = &[
                ("QUERY", 0),
                ("IQUERY", 1),
                ("STATUS", 2),
                ("NOTIFY", Query::NOTIFY),
                ("UPDATE", 5),
            ];
            tsig.opcodes = Required::read(line, |line| line.choice(OPCODES));
        }),
    ];
    let mut tsig = Tsig { zones: line.zones_or_block(), ..Tsig::default() };
    line.options(&mut tsig, OPTIONS);
    block.tsig = Some(tsig);
}

fn has(keys: &[TsigKey], name: &NameBuf) -> bool {
    keys.iter().any(|key| key.name == *name)
}

/// The keys of one block.
#[derive(Clone, Debug, Default)]
pub struct TsigKeys(pub Vec<TsigKey>);

impl TsigKeys {
    /// Reads the block's key files. It also fails if a `key` option names a key that the block lacks.
    pub fn load(block: &Block) -> Result<Self, KeyError> {
        let mut keys = Vec::from_iter(block.tsig.iter().flat_map(|tsig| tsig.secrets.clone()));
        for path in block.tsig.iter().flat_map(|tsig| &tsig.files) {
            key_file::read(path, &mut keys)?;
        }
        let keys = Self(keys);
        let outgoing = block.transfer.iter().map(|transfer| &transfer.key);
        let mut choices = outgoing.chain(block.secondary.iter().map(|one| &one.key)).flatten();
        match choices.find(|choice| keys.chosen(choice).is_none()) {
            Some(KeyChoice { name, .. }) => Err(KeyError {
                message: format!("`key {name}` names no key of its block; define it under `tsig`"),
                missing: None,
            }),
            None => Ok(keys),
        }
    }

    /// Returns the key that an option names, with the algorithm to sign with.
    pub fn chosen(&self, choice: &KeyChoice) -> Option<TsigKey> {
        let key = self.0.iter().find(|key| key.name == choice.name)?;
        Some(TsigKey { algorithm: choice.algorithm.unwrap_or(key.algorithm), ..key.clone() })
    }
}

//! Names as a zone file writes them.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::{MAX_LABEL, Name, NameBuf, NameError};

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() {
            return f.write_char('.');
        }
        for label in self.labels() {
            for &byte in label {
                match byte {
                    b'.' | b'\\' | b'"' | b'(' | b')' | b';' | b'@' | b'$' | b'\'' => {
                        write!(f, "\\{}", char::from(byte))?;
                    }
                    _ if byte.is_ascii_graphic() => f.write_char(char::from(byte))?,
                    _ => write!(f, "\\{byte:03}")?,
                }
            }
            f.write_char('.')?;
        }
        Ok(())
    }
}

impl fmt::Debug for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for NameBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.as_name(), f)
    }
}

impl fmt::Debug for NameBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads zone-file text. The final dot is optional, and letter case is kept.
impl FromStr for NameBuf {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let mut name = Self::ROOT;
        if text == "." {
            return Ok(name);
        }
        let (mut label, mut len) = ([0; MAX_LABEL], 0);
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            if byte == b'.' {
                name.push(&label[..std::mem::take(&mut len)])?;
                continue;
            }
            let byte = if byte == b'\\' { unescape(&mut bytes) } else { Some(byte) };
            *label.get_mut(len).ok_or(NameError::LongLabel)? = byte.ok_or(NameError::Escape)?;
            len += 1;
        }
        if len > 0 || name.len == 1 {
            name.push(&label[..len])?;
        }
        Ok(name)
    }
}

fn unescape(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    let first = bytes.next()?;
    if !first.is_ascii_digit() {
        return Some(first);
    }
    str::from_utf8(&[first, bytes.next()?, bytes.next()?]).ok()?.parse().ok()
}

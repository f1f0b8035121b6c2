//! `nsid` tells clients that ask which server this is (RFC 5001).

use super::Block;
use crate::line::Line;

const MAX_LEN: usize = 255;

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let words: Vec<_> = std::mem::take(&mut line.rest).iter().map(|word| &*word.text).collect();
    let text = words.join(" ");
    if text.len() > MAX_LEN {
        line.conflict(format!("the identifier is longer than {MAX_LEN} bytes"));
    }
    block.nsid = Some(Nsid { text: (!words.is_empty()).then_some(text) });
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nsid {
    /// Identifies the server. With none, the host's name does.
    pub text: Option<String>,
}

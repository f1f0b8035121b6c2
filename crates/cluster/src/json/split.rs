//! Finds the objects in a stream of JSON, without parsing them.

use crate::protobuf::{LARGEST_OBJECT, Malformed};

/// The most bytes that a list may have outside its items, for its kind, its version and a token.
const LARGEST_REST: usize = 64 << 10;

/// An object, or its length if that is over the limit.
type Piece<'a> = Result<&'a [u8], usize>;

/// Cuts out each object that starts at one depth of nesting.
#[derive(Default)]
pub(super) struct Splitter {
    /// 0 for the events of a watch, and 2 for the items of a list.
    item_depth: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// Whether the innermost bracket around the items is a square one.
    is_in_array: bool,
    /// The object that is being read, and its length so far. Past the size limit, only the length
    /// grows.
    item: Option<(Vec<u8>, usize)>,
    /// All that is outside the objects.
    rest: Vec<u8>,
}

impl Splitter {
    pub fn at_depth(item_depth: usize) -> Self {
        Self { item_depth, ..Self::default() }
    }

    /// Passes on each object that `input` completes.
    pub fn feed(
        &mut self,
        input: &[u8],
        each: &mut dyn FnMut(Piece<'_>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        for &byte in input {
            let is_between = !self.is_in_string
                && self.depth == self.item_depth
                && (self.depth == 0 || self.is_in_array);
            if is_between && byte == b'{' {
                self.item = Some((Vec::new(), 0));
            }
            self.track(byte)?;
            match &mut self.item {
                Some((bytes, length)) => {
                    *length += 1;
                    if *length <= LARGEST_OBJECT {
                        bytes.push(byte);
                    }
                    if self.depth == self.item_depth {
                        each(if *length <= LARGEST_OBJECT { Ok(bytes) } else { Err(*length) })?;
                        self.item = None;
                    }
                }
                None if is_between && (byte == b',' || byte.is_ascii_whitespace()) => {}
                None if self.item_depth == 0 || self.rest.len() == LARGEST_REST => {
                    return Err(Malformed("it holds something other than objects"));
                }
                None => self.rest.push(byte),
            }
        }
        Ok(())
    }

    /// Returns all that was outside the objects, unless the stream broke off.
    pub fn finish(self) -> Result<Vec<u8>, Malformed> {
        if self.depth == 0 { Ok(self.rest) } else { Err(Malformed("it ends early")) }
    }

    fn track(&mut self, byte: u8) -> Result<(), Malformed> {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            b'{' | b'[' => {
                self.depth += 1;
                if self.depth == self.item_depth {
                    self.is_in_array = byte == b'[';
                }
            }
            b'}' | b']' => {
                self.depth =
                    self.depth.checked_sub(1).ok_or(Malformed("a bracket closes nothing"))?;
            }
            _ => {}
        }
        Ok(())
    }
}

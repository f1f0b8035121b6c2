//! A fault at one line of a manifest.

pub(super) struct Mistake {
    pub line: usize,
    pub problem: String,
}

//! Where each form puts its rules.

use crate::builder::Builder;
use crate::rule::{Effect, Scope, rules};
use crate::set::Key;

#[derive(Default)]
pub struct Names(pub Builder);

impl Names {
    /// Returns `None` if the text is no name. Lists of names often hold IPv4 addresses too.
    pub fn add(&mut self, name: &str, effect: Effect, scope: Scope) -> Option<()> {
        let name = name.strip_suffix('.').unwrap_or(name);
        let mut last_label = name.bytes().rev().take_while(|&byte| byte != b'.');
        if last_label.all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        self.0.add(&Key::of(name)?, rules(effect, scope));
        Some(())
    }
}

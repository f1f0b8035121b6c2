//! What a list says about one name and the names below it.

/// The names that a rule covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Name = 1,
    Below = 2,
    NameAndBelow = 3,
}

/// What a rule does to the names that it covers. The value is its place in [`Rules`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    List = 0,
    /// Takes them off the list, unless a rule for a longer name lists them, as in RPZ.
    Pass = 2,
    /// Adblock's `@@`. It takes them off the list, unless an important rule lists them.
    Except = 4,
    /// Adblock's `$important`.
    Important = 6,
}

/// All the rules for one name: a [`Scope`] for each [`Effect`].
pub type Rules = u8;

pub fn rules(effect: Effect, scope: Scope) -> Rules {
    (scope as u8) << effect as u8
}

/// The rules that cover one name, gathered from its shortest suffix to the name itself.
#[derive(Default)]
pub struct Verdict {
    closest_lists: bool,
    is_excepted: bool,
    is_important: bool,
}

impl Verdict {
    /// `scope` is where the name stands, seen from the suffix that has these rules.
    pub fn add(&mut self, found: Rules, scope: Scope) {
        let has = |effect| found & rules(effect, scope) != 0;
        self.closest_lists = (self.closest_lists || has(Effect::List)) && !has(Effect::Pass);
        self.is_excepted |= has(Effect::Except);
        self.is_important |= has(Effect::Important);
    }

    pub fn is_listed(&self) -> bool {
        self.is_important || (self.closest_lists && !self.is_excepted)
    }
}

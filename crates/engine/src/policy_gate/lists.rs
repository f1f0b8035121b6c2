//! The lists that the rules of policies can name.

use portolan_corefile::config::PolicyList;
use portolan_policy::NameLists;
use portolan_wire::Name;

pub struct OpenLists(Vec<String>);

pub fn open_lists(lists: &[PolicyList]) -> OpenLists {
    OpenLists(lists.iter().map(|list| list.name.clone()).collect())
}

impl OpenLists {
    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|name| name == list)
    }
}

/// A list that the Corefile lacks is empty, so that a mistyped name cuts no one off.
impl NameLists for OpenLists {
    fn contains(&self, list: &str, _: Name<'_>) -> Option<bool> {
        (!self.has(list)).then_some(false)
    }
}

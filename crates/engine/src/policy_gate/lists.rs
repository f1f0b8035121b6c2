//! The lists that the rules of policies can name.

use std::sync::Arc;

use portolan_corefile::config::{ListSource, PolicyList};
use portolan_lists::{Followed, Lists, Source, Spec};
use portolan_policy::NameLists;
use portolan_wire::Name;
use tokio::runtime::Handle;

/// Each declared list, by name.
pub struct OpenLists(Vec<(String, Option<Arc<Followed>>)>);

/// With no `lists` to open them, they never load.
pub fn open_lists(declared: &[PolicyList], lists: Option<&Lists>, runtime: &Handle) -> OpenLists {
    let open = |PolicyList { name, source, refresh }| {
        let source = match source {
            ListSource::File(path) => Source::File(path),
            ListSource::Https(url) => Source::Https(url),
        };
        let spec = Spec { name, source, refresh };
        let list = lists.map(|lists| lists.open(&spec, runtime));
        (spec.name, list)
    };
    OpenLists(declared.iter().cloned().map(open).collect())
}

impl OpenLists {
    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|(name, _)| name == list)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Followed>> {
        self.0.iter().filter_map(|(_, list)| list.as_ref())
    }
}

/// A list that the Corefile lacks is empty, so that a mistyped name cuts no one off.
impl NameLists for OpenLists {
    #[inline]
    fn contains(&self, list: &str, name: Name<'_>) -> Option<bool> {
        match self.0.iter().find(|(declared, _)| declared == list) {
            Some((_, open)) => open.as_ref()?.list.contains(name),
            None => Some(false),
        }
    }
}

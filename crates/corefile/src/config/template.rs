//! The `template` directive.

use portolan_wire::{Class, Rcode, Type};

use super::{Pattern, Zones};

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub class: Class,
    pub rtype: Type,
    pub zones: Zones,
    /// With none, every name matches.
    pub patterns: Vec<Pattern>,
    pub rcode: Rcode,
    pub fallthrough: Zones,
}

//! The languages of `view` and `template`: the parts of expr and of Go's templates that CoreDNS's
//! users write, and patterns in RE2's syntax.
//!
//! Each is parsed and has its types checked when the Corefile loads. [`Facts`] then gives an
//! expression its value for one query, and [`template::Match`] fills in a record.

mod evaluate;
mod meta_label;
mod parser;
mod pattern;
pub mod template;
mod tokens;
mod tree;

pub use evaluate::{Facts, Labels, Request, Value};
pub use meta_label::{MetaLabel, NamePart};
pub use parser::{Scope, parse};
pub use pattern::{Pattern, PatternBudget};
pub use tree::{Comparison, Condition, Expression, NumberValue, Operator, TextTest, TextValue};

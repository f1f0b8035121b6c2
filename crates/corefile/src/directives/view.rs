//! `view` makes a block take only the queries that pass its expressions.

use portolan_expression::{Condition, Expression, Scope};

use super::Block;
use crate::line::{Line, Options};
use crate::values::MetaLabel;

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// The `view` label of the block's metrics.
    pub name: String,
    /// The block takes a query if all of these hold.
    pub conditions: Vec<Condition>,
    /// They read these metadata labels.
    pub labels: Vec<MetaLabel>,
}

const OPTIONS: &Options<(Vec<Condition>, Scope)> =
    &[("expr", |(conditions, scope), line| conditions.extend(condition(line, scope)))];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let name = line.text("the view's name").unwrap_or_default();
    let mut draft = Default::default();
    line.options(&mut draft, OPTIONS);
    let (conditions, Scope { labels, .. }) = draft;
    block.view = Some(View { name, conditions, labels });
}

/// Reads the rest of the line as an expression that is true or false.
pub(super) fn condition(line: &mut Line<'_, '_>, scope: &mut Scope) -> Option<Condition> {
    typed(line, scope, Expression::truth)
}

/// Reads the rest of the line as an expression.
pub(super) fn expression(line: &mut Line<'_, '_>, scope: &mut Scope) -> Option<Expression> {
    typed(line, scope, Ok)
}

fn typed<T>(
    line: &mut Line<'_, '_>,
    scope: &mut Scope,
    check: fn(Expression) -> Result<T, String>,
) -> Option<T> {
    let words = line.each(|line| line.word("an expression"));
    let text = Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" ");
    let parsed =
        portolan_expression::parse(&text, scope, &mut line.context.patterns).and_then(check);
    parsed.map_err(|reason| line.conflict(format!("the expression is not valid: {reason}"))).ok()
}

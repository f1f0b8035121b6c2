//! `view`: whether a query passes a block's expressions.

use portolan_expression::Facts;
use portolan_wire::Question;

use crate::Block;
use crate::asker::{Asker, LabelledAsker};
use crate::identity::Identifier;
use crate::lookup::Interrupt;

/// Whether `block`, on `port`, takes the question. The error is a wait that must come first.
pub(crate) fn takes(
    block: &Block,
    port: u16,
    question: Question<'_>,
    asker: Asker<'_>,
) -> Result<bool, Interrupt> {
    let Some(view) = &block.config.view else { return Ok(true) };
    let labeller = block.labeller.as_deref().map(|own| (own, question.name));
    let labelled = LabelledAsker::new(asker, port, labeller);
    let facts = Facts { request: labelled.request(question), groups: None, variables: &[] };
    let takes = facts.all_hold(&view.conditions) == Some(true);
    let labeller = block.labeller.as_ref().filter(|_| labelled.read_client() && asker.may_wait);
    let identifier = labeller.and_then(|labeller| labeller.identifier(question.name));
    identifier.map(|own| asker.relay_if_foreign(own)).transpose()?;
    let wait =
        identifier.and_then(|own| own.wait_for(asker.pods, asker.client.address.ip(), asker.now));
    wait.map_or(Ok(takes), |wait| Err(Interrupt::Identify(Box::new(wait))))
}

/// What identifies the client for the block's view, if that reads a label of the client's pod.
pub(crate) fn clients(block: &Block) -> Option<Identifier> {
    block.config.view.as_ref()?.labels.iter().find(|label| label.is_of_client())?;
    block.labeller.as_ref()?.clients().cloned()
}

//! The YAML parser's limits, and the wording of its errors.

use std::cell::Cell;
use std::rc::Rc;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{
    DuplicateKeyPolicy, Localizer, Location, MergeKeyPolicy, RenderOptions, UserMessageFormatter,
};

use super::split::Span;

const MOST_DEPTH: usize = 64;

/// What anchors may hold in one document. The parser keeps about 100 bytes for each event, and a
/// value is one event or two.
const MOST_ANCHORED_EVENTS: usize = 1_000_000;

/// What aliases add to the written text.
#[derive(Clone, Copy, Default)]
pub(super) struct Expansion {
    values: usize,
    bytes: usize,
}

impl Expansion {
    /// The limit for all manifests together. It lets 20,000 Services each repeat a hundred values.
    const MOST: Self = Self { values: 2_000_000, bytes: 64 << 20 };

    pub fn add(&mut self, more: Self) {
        self.values += more.values;
        self.bytes += more.bytes;
    }
}

/// The options for the document at `span`, after others have expanded by `earlier`. A parse with
/// them sets `own`.
pub(super) fn options(
    span: &Span,
    earlier: Expansion,
    own: Rc<Cell<Expansion>>,
) -> serde_saphyr::Options {
    // The parser counts written and repeated values together. The text's length bounds the written
    // ones.
    let written = (span.range.end - span.range.start) as usize;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: written + Expansion::MOST.values.saturating_sub(earlier.values),
            max_total_scalar_bytes: written + Expansion::MOST.bytes.saturating_sub(earlier.bytes),
            max_recorded_anchor_events: MOST_ANCHORED_EVENTS,
            max_recorded_anchor_bytes: Expansion::MOST.bytes,
            max_depth: MOST_DEPTH,
            max_events: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: usize::MAX },
        // Any other policy buffers whole maps, unknown keys included.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        // To merge, the parser remembers every key of each map that it is in.
        merge_keys: if span.may_merge { MergeKeyPolicy::Merge } else { MergeKeyPolicy::AsOrdinary },
        emit_comments: false,
        with_snippet: false,
    };
    options.with_budget_report(move |report| {
        own.set(Expansion {
            values: report.nodes.saturating_sub(written),
            bytes: report.total_scalar_bytes.saturating_sub(written),
        });
    })
}

/// Says what is wrong, without a place: the parser counts lines from the document's start.
pub(super) fn describe(error: &serde_saphyr::Error) -> String {
    let Expansion { values, bytes } = Expansion::MOST;
    let mebibytes = bytes >> 20;
    match breach(error) {
        Some(BudgetBreach::Nodes { .. } | BudgetBreach::ScalarBytes { .. }) => format!(
            "YAML aliases expand the manifests by more than the limit of {values} values or \
             {mebibytes} MiB; repeat less with `*`"
        ),
        Some(
            BudgetBreach::RecordedAnchorEvents { .. } | BudgetBreach::RecordedAnchorBytes { .. },
        ) => format!(
            "with their aliases expanded, this document's YAML anchors pass the limit of \
             {MOST_ANCHORED_EVENTS} values or {mebibytes} MiB; put `&` on smaller parts"
        ),
        Some(BudgetBreach::Depth { .. }) => {
            format!("this is nested deeper than the limit of {MOST_DEPTH} levels")
        }
        _ => {
            let formatter = UserMessageFormatter.with_localizer(&Nowhere);
            error.render_with_options(RenderOptions::new(&formatter))
        }
    }
}

fn breach(error: &serde_saphyr::Error) -> Option<&BudgetBreach> {
    match error {
        serde_saphyr::Error::Budget { breach, .. } => Some(breach),
        serde_saphyr::Error::AliasError { error, .. } => breach(error),
        _ => None,
    }
}

struct Nowhere;

impl Localizer for Nowhere {
    fn attach_location<'a>(
        &self,
        message: std::borrow::Cow<'a, str>,
        _: Location,
    ) -> std::borrow::Cow<'a, str> {
        message
    }
}

//! What one thread keeps from each query to the next, so that none allocates.

use portolan_wire::Answer;
use rand::rngs::SmallRng;

use crate::Occurrence;
use crate::source::PinnedCluster;

/// The buffers and the observer of one thread.
pub struct Worker<O = ()> {
    pub(super) answer: Answer,
    pub(super) spare: Answer,
    pub(super) options: Vec<u8>,
    pub(super) events: Vec<Occurrence>,
    pub(super) random: SmallRng,
    /// Filled for the length of a batch.
    pub(super) clusters: Vec<PinnedCluster>,
    pub(super) observer: O,
}

impl<O: Default> Default for Worker<O> {
    fn default() -> Self {
        Self {
            answer: Answer::default(),
            spare: Answer::default(),
            options: Vec::new(),
            events: Vec::new(),
            random: rand::make_rng(),
            clusters: Vec::new(),
            observer: O::default(),
        }
    }
}

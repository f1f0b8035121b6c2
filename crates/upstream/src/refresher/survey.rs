//! Finds the entries that are in use, and chooses those that the upstreams' budgets have room for.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use foldhash::HashMap;
use portolan_wire::Name;

use super::budget::PLANNED_RATE;
use crate::Cache;
use crate::entry::{ClientId, Entry, Millis, Origin};

/// The least time between two surveys.
const MIN_PERIOD: Millis = 1000;

/// The period grows by a millisecond for this many entries, so that surveys take a fixed, small
/// share of a core.
const ENTRIES_PER_MILLISECOND: usize = 20;

/// The budget is dealt out in rounds, each of which gives every client this many refreshes a
/// second. In the round that exhausts it, the entries that save most waits come first.
const ROUND: f32 = 1.0;

/// A cache, and where its names are forwarded. Tests on simulated time have one with no sockets.
pub(super) trait Source {
    fn cache(&self) -> &Cache;
    fn origin(&self, name: Name<'_>) -> Origin;
    /// Every upstream that a lookup of `name` could reach.
    fn upstreams(&self, name: Name<'_>) -> Vec<SocketAddr>;
    /// Whether `client` may still have `name` sent upstream.
    fn permits(&self, _name: Name<'_>, _client: IpAddr) -> bool {
        true
    }
}

/// Where the entries of one [`Origin`] are cached and fetched.
pub(super) struct Route<S> {
    pub source: Arc<S>,
    pub upstreams: Vec<SocketAddr>,
}

pub(super) struct Candidate {
    pub entry: Arc<Entry>,
    /// The client whose share pays for it.
    pub client: ClientId,
    /// The chance that a refresh saves a wait.
    benefit: f32,
    round: u32,
}

pub(super) struct Survey<S> {
    /// By [`Origin::upstreams`].
    pub routes: HashMap<u64, Arc<Route<S>>>,
    pub chosen: Vec<Candidate>,
    /// No other survey is to begin within this time.
    pub period: Millis,
    /// When the first entry falls due that is in use, or that a hit could still put in use.
    pub first_due: Option<Millis>,
}

impl<S: Source> Survey<S> {
    pub fn new(sources: &[Arc<S>], now: Millis) -> Self {
        let entries: usize = sources.iter().map(|source| source.cache().len()).sum();
        let period = MIN_PERIOD.max((entries / ENTRIES_PER_MILLISECOND) as Millis);
        let mut survey =
            Self { routes: HashMap::default(), chosen: Vec::new(), period, first_due: None };
        for source in sources {
            source.cache().for_each(|entry| survey.consider(source, entry, now));
        }
        rank(&mut survey.chosen);
        let left_out = survey.fit_budgets();
        for source in sources {
            let count = left_out.get(&Arc::as_ptr(source));
            source.cache().set_over_budget(count.copied().unwrap_or(0));
        }
        survey
    }

    fn consider(&mut self, source: &Arc<S>, entry: &Arc<Entry>, now: Millis) {
        let Some(due) = entry.schedule.due() else { return };
        let benefit = source.cache().benefit(entry, now).filter(|_| is_served(&**source, entry));
        if benefit.is_some() || now < entry.expiry() {
            self.first_due = Some(self.first_due.map_or(due, |first| first.min(due)));
        }
        let Some(benefit) = benefit else { return };
        self.routes.entry(entry.upstreams).or_insert_with(|| {
            let upstreams = source.upstreams(entry.packed.name());
            Arc::new(Route { source: Arc::clone(source), upstreams })
        });
        self.chosen.push(Candidate { entry: Arc::clone(entry), client: 0, benefit, round: 0 });
    }

    /// Keeps the entries that fit, in order. Returns how many each source has lost.
    fn fit_budgets(&mut self) -> HashMap<*const S, u64> {
        let (mut spent, mut left_out) = (HashMap::<_, f32>::default(), HashMap::default());
        self.chosen.retain(|Candidate { entry, .. }| {
            let (Route { source, upstreams }, cost) =
                (&*self.routes[&entry.upstreams], cost(entry));
            let fits =
                upstreams.iter().all(|to| spent.get(to).unwrap_or(&0.0) + cost <= PLANNED_RATE);
            if fits {
                upstreams.iter().for_each(|&to| *spent.entry(to).or_default() += cost);
            } else {
                *left_out.entry(Arc::as_ptr(source)).or_default() += 1;
            }
            fits
        });
        left_out
    }
}

/// False once a reload or a changed resolv.conf has sent the entry's name to other upstreams,
/// or a policy has denied it to the client that used it.
pub(super) fn is_served(source: &impl Source, entry: &Entry) -> bool {
    let name = entry.packed.name();
    source.origin(name).upstreams == entry.upstreams && source.permits(name, entry.demand.sponsor())
}

/// In refreshes a second.
fn cost(entry: &Entry) -> f32 {
    1.0 / entry.ttl.max(1) as f32
}

/// Puts the candidates in the order in which they get the budget, which is max-min fair among
/// clients. An entry that two clients use is charged to the one that wants less in all.
fn rank(candidates: &mut [Candidate]) {
    let mut wanted = HashMap::<ClientId, f32>::default();
    for Candidate { entry, .. } in &*candidates {
        for client in entry.demand.clients() {
            *wanted.entry(client).or_default() += cost(entry);
        }
    }
    candidates.sort_unstable_by(|a, b| b.benefit.total_cmp(&a.benefit));
    let mut charged = HashMap::<ClientId, f32>::default();
    for candidate in &mut *candidates {
        let [latest, earlier] = candidate.entry.demand.clients();
        let is_lighter = wanted.get(&latest) < wanted.get(&earlier);
        candidate.client = if is_lighter { latest } else { earlier };
        let charged = charged.entry(candidate.client).or_default();
        candidate.round = (*charged / ROUND) as u32;
        *charged += cost(&candidate.entry);
    }
    candidates.sort_by_key(|candidate| candidate.round);
}

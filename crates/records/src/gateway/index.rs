//! Keeps the table of one `k8s_gateway` current, at a cost that follows each change.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::budget::Budget;
use super::claim::{Bid, Claim, Standing};
use super::contest::Ruling;
use super::holding::Holding;
use super::hostname::parsed;
use super::judge::Judge;
use super::objects::{Affected, ByAge, Objects};
use super::rules::GatewayRules;
use super::table::Table;

/// The most refused claims that one update reports, and that one object has reported.
pub(crate) const MOST_REFUSALS: usize = 100;

pub(super) struct Index {
    rules: GatewayRules,
    /// By namespace.
    budgets: HashMap<String, Budget>,
    entrants: BTreeMap<ByAge, Entrant>,
    /// By name.
    contests: HashMap<Arc<str>, Contest>,
    /// How many times an object has been judged.
    judgements: u64,
    pub table: Table,
}

/// What the index holds for one object, from the last time that it was judged.
#[derive(Default)]
struct Entrant {
    judgement: u64,
    names: Box<[Arc<str>]>,
    reported: Reported,
}

#[derive(Default)]
struct Contest {
    /// Each with the judgement that made it.
    bids: Vec<(u64, Bid)>,
    conflicts: usize,
    reported: Reported,
}

/// The hashes of the refusals that have been reported and still hold.
#[derive(Default)]
struct Reported(Box<[u64]>);

/// The work of one update.
struct Round<'a> {
    /// The names whose claims must be settled again.
    names: BTreeSet<Arc<str>>,
    /// The bids of these judgements no longer count.
    withdrawn: HashSet<u64>,
    /// It is `None` while nothing is to be reported.
    refusals: Option<&'a mut Vec<String>>,
}

impl Index {
    pub fn new(rules: GatewayRules) -> Self {
        let (budgets, entrants, contests) = Default::default();
        Self { table: Table::new(&rules), rules, budgets, entrants, contests, judgements: 0 }
    }

    /// Adds a sentence to `refusals` for each claim that is newly refused.
    pub fn update(
        &mut self,
        objects: &Objects,
        affected: &Affected,
        refusals: Option<&mut Vec<String>>,
    ) {
        let mut round = Round { names: BTreeSet::new(), withdrawn: HashSet::default(), refusals };
        let moved = self.charge(objects, affected);
        for object in &affected.deleted {
            self.withdraw(object, &mut round);
        }
        for object in affected.changed.union(&moved) {
            self.enter(objects, object, &mut round);
        }
        for name in std::mem::take(&mut round.names) {
            self.settle(&name, &mut round);
        }
    }

    /// Updates the budgets. Returns the objects that this admitted or left out.
    fn charge(&mut self, objects: &Objects, affected: &Affected) -> BTreeSet<ByAge> {
        let judge = Judge { rules: &self.rules, objects };
        let costs = affected.changed.iter().map(|object| (object, judge.cost(object)));
        let mut namespaces = BTreeSet::new();
        for (object, cost) in affected.deleted.iter().map(|object| (object, 0)).chain(costs) {
            self.budgets.entry(object.key.namespace.clone()).or_default().set(object, cost);
            namespaces.insert(&object.key.namespace);
        }
        let mut moved = BTreeSet::new();
        for namespace in namespaces {
            let Some(budget) = self.budgets.get_mut(namespace) else { continue };
            moved.extend(budget.balance());
            if budget.is_empty() {
                self.budgets.remove(namespace);
            }
        }
        moved
    }

    fn withdraw(&mut self, object: &ByAge, round: &mut Round<'_>) -> Reported {
        let old = self.entrants.remove(object).unwrap_or_default();
        round.withdrawn.insert(old.judgement);
        round.names.extend(old.names);
        old.reported
    }

    fn enter(&mut self, objects: &Objects, object: &ByAge, round: &mut Round<'_>) {
        let mut reported = self.withdraw(object, round);
        let budget = self.budgets.get(&object.key.namespace);
        let is_left_out = budget.is_some_and(|budget| budget.leaves_out(object));
        let claims = Judge { rules: &self.rules, objects }.claims(object, is_left_out);
        // One line says that an object is past the budget, however many names it has.
        let refused = claims.iter().filter(|claim| claim.is_refused());
        let refused = refused.take(if is_left_out { 1 } else { usize::MAX });
        reported.replace(refused.map(Claim::to_string), round);

        self.judgements += 1;
        let mut names = Vec::new();
        for claim in claims.iter().filter(|claim| claim.standing == Standing::Served) {
            let entry = self.contests.entry(claim.name.as_str().into());
            names.push(entry.key().clone());
            let bids = &mut entry.or_default().bids;
            // Nearly every name has one bid, and a vector would make room for four.
            bids.reserve_exact(usize::from(bids.len() < 2));
            bids.push((self.judgements, claim.bid()));
        }
        round.names.extend(names.iter().cloned());
        if !(names.is_empty() && reported.0.is_empty()) {
            let entrant = Entrant { judgement: self.judgements, names: names.into(), reported };
            self.entrants.insert(object.clone(), entrant);
        }
    }

    fn settle(&mut self, name: &str, round: &mut Round<'_>) {
        let Some((contest, wire)) = self.contests.get_mut(name).zip(parsed(name)) else { return };
        contest.bids.retain(|(judgement, _)| !round.withdrawn.contains(judgement));
        contest.bids.shrink_to_fit();
        let bids = contest.bids.iter().map(|(_, bid)| bid);
        let (mut served, mut lost) = (Vec::new(), Vec::new());
        if let Some(ruling) = Ruling::on(&self.rules, bids.clone()) {
            for bid in bids {
                match ruling.standing(bid) {
                    Standing::Served => served.push(bid),
                    standing @ Standing::Lost(_) => lost.push((&bid.object, standing)),
                    _ => {}
                }
            }
        }
        self.table.set(wire.as_name(), Holding::new(wire.as_name(), &served));
        self.table.conflicts = self.table.conflicts + lost.len() - contest.conflicts;
        contest.conflicts = lost.len();
        lost.sort_by(|a, b| a.0.seniority().cmp(&b.0.seniority()));
        let lost = lost.into_iter().map(|(object, why)| Claim::new(object, name.into()).with(why));
        contest.reported.replace(lost.map(|claim| claim.to_string()), round);
        if contest.bids.is_empty() {
            self.contests.remove(name);
        }
    }
}

impl Reported {
    /// Reports those of the current refusals that are new.
    fn replace(&mut self, current: impl Iterator<Item = String>, round: &mut Round<'_>) {
        let Some(refusals) = &mut round.refusals else { return };
        let mut hashes = Vec::new();
        for refusal in current.take(MOST_REFUSALS) {
            let hash = FixedState::default().hash_one(&refusal);
            if !self.0.contains(&hash) && !hashes.contains(&hash) && refusals.len() < MOST_REFUSALS
            {
                refusals.push(refusal);
            }
            hashes.push(hash);
        }
        self.0 = hashes.into();
    }
}

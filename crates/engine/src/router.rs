//! Picks the server block for a question.

use std::cmp::Reverse;
use std::sync::Arc;

use portolan_corefile::config::Key;
use portolan_wire::{Class, Mark, Name, NameBuf, Question, Rcode, Record, Section, Type};

use crate::asker::Asker;
use crate::identity::Identifier;
use crate::lookup::{
    Dispatch, Flow, Interrupt, Lookup, Next, OptionsSource, Refusal, Step, ZoneTest,
};
use crate::rule_index::{Needs, RuleIndex};
use crate::{Block, Blocks, options, view};

/// One zone of a listener, and the block that serves it.
pub struct Route {
    /// The zone of one of the block's keys.
    pub zone: NameBuf,
    /// That key's port.
    pub port: u16,
    /// The block's place in the configuration.
    pub place: usize,
    pub block: Arc<Block>,
}

pub(crate) struct Router {
    /// Longest zone first, and then in the order written.
    pub routes: Vec<Route>,
    index: RuleIndex,
    has_views: bool,
    /// The clusters whose pods the views tell apart.
    view_clients: Vec<Identifier>,
}

impl Router {
    pub fn new(blocks: &Blocks, listens: impl Fn(usize, &Key) -> bool) -> Self {
        let mut routes = Vec::new();
        for (place, block) in blocks.iter().enumerate() {
            for key in block.config.keys.iter().filter(|key| listens(place, key)) {
                routes.push(Route {
                    zone: key.zone.clone(),
                    port: key.port,
                    place,
                    block: block.clone(),
                });
            }
        }
        routes.sort_by_key(|route| Reverse(route.zone.as_name().as_bytes().len()));
        let view_clients = routes.iter().filter_map(|route| view::clients(&route.block)).collect();
        let has_views = routes.iter().any(|route| route.block.config.view.is_some());
        let index = RuleIndex::new(routes.iter().map(|route| [Needs::Zone(route.zone.as_name())]));
        Self { index, has_views, view_clients, routes }
    }

    /// Gives TTL 0 to a finished answer that may change once its client is known: any denial, and
    /// whatever goes to an address that could be a new pod's.
    #[inline]
    pub fn expire_if_provisional(&self, lookup: &mut Lookup<'_>) {
        self.view_clients.iter().for_each(|identifier| lookup.note_client(identifier));
        let Some(source) = lookup.notes.unknown_in else { return };
        let qtype = lookup.query.question.qtype;
        let is_asked = |record: Record<'_>| record.rtype == qtype || qtype == Type::ANY;
        let has_records = lookup.answer.section(Section::Answer).any(is_asked);
        if !has_records || lookup.cluster(source).0.is_among_pods(lookup.client.address.ip()) {
            lookup.answer.map_ttls(Mark::default(), |_| 0);
        }
    }

    /// The place of the question's route, if any takes it. The error is a wait that must come first.
    #[inline]
    pub fn find(
        &self,
        question: Question<'_>,
        asker: Asker<'_>,
    ) -> Result<Option<usize>, Interrupt> {
        if self.has_views {
            self.find_by_view(question, asker)
        } else {
            Ok(self.find_among(question, |_| true))
        }
    }

    #[inline(never)]
    fn find_by_view(
        &self,
        question: Question<'_>,
        asker: Asker<'_>,
    ) -> Result<Option<usize>, Interrupt> {
        let mut wait = None;
        let route = self.find_among(question, |route| {
            view::takes(&route.block, route.port, question, asker).unwrap_or_else(|interrupt| {
                wait = Some(interrupt);
                true
            })
        });
        wait.map_or(Ok(route), Err)
    }

    #[inline]
    fn find_among(
        &self,
        question: Question<'_>,
        mut takes: impl FnMut(&Route) -> bool,
    ) -> Option<usize> {
        let mut closest = |name: Name<'_>| {
            self.index.candidates(name).find(|&place| {
                let route = &self.routes[place];
                name.is_within(route.zone.as_name()) && takes(route)
            })
        };
        let block = |route: usize| &self.routes[route].block;
        // A zone's DS record belongs to its parent (RFC 4035, 3.1.4.1).
        if question.qtype == Type::DS
            && let Some((_, parent)) = question.name.split_first()
            && let Some(route) = closest(parent).filter(|&route| block(route).resolver.is_some())
            && closest(question.name).is_some_and(|own| block(own).config.kubernetes.is_none())
        {
            return Some(route);
        }
        closest(question.name)
    }

    /// Runs the steps of the route that [`Self::find`] gave.
    #[inline]
    pub fn enter(
        &self,
        route: Option<usize>,
        question: Question<'_>,
        lookup: &mut Lookup<'_>,
    ) -> Flow {
        match route.map(|route| &self.routes[route].block) {
            Some(block) if question.class == Class::IN || block.takes_any_class() => {
                return Next(&block.steps).answer(question, lookup);
            }
            Some(_) => lookup.refuse_class(),
            None if self.has_views => lookup
                .leave_unserved(Rcode::REFUSED, "no zone or view of this server takes the query"),
            None => {
                lookup.leave_unserved(Rcode::REFUSED, "the name is in none of this server's zones")
            }
        }
        Ok(())
    }
}

impl Dispatch for Router {
    fn judge(
        &self,
        question: Question<'_>,
        is_excepted: ZoneTest<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<Option<Refusal>, Interrupt> {
        let route = self.find(question, lookup.asker())?;
        let Some(route) = route.map(|route| &self.routes[route]) else { return Ok(None) };
        // A block's rules reach no further than its own zone, whatever theirs is.
        let own = route.zone.as_name();
        let is_excepted = |zone: Name<'_>, policy: &dyn Step| match zone.is_within(own) {
            true => is_excepted(zone, policy),
            false => is_excepted(own, policy),
        };
        Ok(Next(&route.block.steps).judge(question, lookup.client, &is_excepted))
    }

    fn allows(&self, question: Question<'_>, lookup: &Lookup<'_>) -> bool {
        let Ok(Some(route)) = self.find(question, lookup.asker()) else { return false };
        self.routes[route].block.steps.iter().any(|step| step.allows(question, lookup.client))
    }

    fn dispatch(
        &self,
        question: Question<'_>,
        options_source: OptionsSource,
        lookup: &mut Lookup<'_>,
    ) -> Flow {
        let asker = lookup.asker();
        let route = self.find(question, asker)?;
        let has_options = !lookup.options.is_empty() || !lookup.query.options.is_empty();
        let enter = |lookup: &mut Lookup<'_>| self.enter(route, question, lookup);
        let reads_labels = route.is_some_and(|route| {
            self.routes[route].block.config.template.iter().any(|one| !one.labels.is_empty())
        });
        let name = reads_labels.then(|| Box::new(question.name.to_buf()));
        let outer = std::mem::replace(&mut lookup.notes.inner_name, name);
        let flow = match route.filter(|_| options_source == OptionsSource::Client && has_options) {
            Some(route) => options::with_client_options(&self.routes[route].block, lookup, enter),
            None => enter(lookup),
        };
        lookup.notes.inner_name = outer;
        flow
    }
}

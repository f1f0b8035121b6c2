//! Applies the rules of policy steps, such as `acl`, to every name that an answer leads to.
//!
//! A step's rules see each question that reaches it, and so each target that [`Lookup::follow`]
//! looks up. An upstream, the cache or a zone gives a whole chain at once, which is checked here.

use portolan_wire::{MAX_MESSAGE, Mark, Name, NameBuf, Question, Rcode, Record, Section, Type};

use super::{Flow, Interrupt, Lookup, Next, Refusal, Step, ZoneTest};

impl Lookup<'_> {
    /// Turns the question away.
    pub fn refuse(&mut self, refusal: Refusal) -> Flow {
        self.count(refusal.event);
        let Some(rcode) = refusal.rcode else { return Err(Interrupt::Drop(refusal.directive)) };
        self.fail(rcode, refusal.error.code, refusal.error.text);
        self.answered_by(refusal.directive);
        Ok(())
    }

    /// Lets `next` answer, and cuts its chain of aliases at the first name that a rule turns away.
    /// Returns that rule's refusal, for [`Self::refuse`].
    pub fn answer_within_policy(
        &mut self,
        policy: &dyn Step,
        question: Question<'_>,
        next: Next<'_>,
    ) -> Result<Option<Refusal>, Interrupt> {
        let mark = self.answer.mark();
        self.notes.followed = None;
        next.answer(question, self)?;
        let own = self.notes.followed.map_or(usize::MAX, |followed| {
            self.answer
                .records_since(mark)
                .len()
                .saturating_sub(self.answer.records_since(followed).len())
        });
        let is_plain = |record: Record<'_>| match record.section {
            Section::Answer => record.owner == question.name && record.rtype != Type::CNAME,
            Section::Authority => true,
            Section::Additional => false,
        };
        if self.answer.records_since(mark).take(own).all(is_plain) {
            return Ok(None);
        }
        if let Some((name, refusal)) = self.first_refused(policy, question, mark, own)? {
            self.cut_chain(name.as_name(), mark);
            return Ok(Some(refusal));
        }
        self.drop_refused_additions(policy, question, mark)?;
        Ok(None)
    }

    /// The verdict of the answering block's policy, or else of the block that serves the name.
    fn judge(
        &self,
        policy: &dyn Step,
        question: Question<'_>,
        is_excepted: ZoneTest<'_>,
    ) -> Result<Option<Refusal>, Interrupt> {
        match policy.judge(question, self.client, is_excepted) {
            None => self.router.judge(question, is_excepted, self),
            refusal => Ok(refusal),
        }
    }

    /// Looks at the first `own` records after `mark`. The rest have passed the rules already.
    fn first_refused(
        &self,
        policy: &dyn Step,
        question: Question<'_>,
        mark: Mark,
        own: usize,
    ) -> Result<Option<(NameBuf, Refusal)>, Interrupt> {
        let records = self.answer.records_since(mark).take(own);
        let records = records.filter(|it| it.section == Section::Answer && it.rtype != Type::DNAME);
        // A denial at the end of the chain reveals its last target too, unless our own lookup gave
        // it.
        let ends_here = own == usize::MAX && !matches!(question.qtype, Type::CNAME | Type::ANY);
        let last = records.clone().filter(|it| ends_here && it.rtype == Type::CNAME).last();
        let names = records.map(|it| it.owner).chain(last.and_then(|alias| alias.target()));
        let mut previous = question.name;
        for (place, name) in names.clone().enumerate() {
            if std::mem::replace(&mut previous, name) == name || name == question.name {
                continue;
            }
            let judge = |qtype| {
                let is_excepted = |zone: Name<'_>, owner: &dyn Step| {
                    // A catch-all block's rule for all names is not meant for other blocks' answers.
                    if zone.is_root() && !std::ptr::addr_eq(owner, policy) {
                        return true;
                    }
                    // The aliases of an allowed name are allowed too. Otherwise no allow-list would
                    // work for a name behind a CDN.
                    let earlier = [question.name].into_iter().chain(names.clone().take(place));
                    earlier.filter(|it| it.is_within(zone)).any(|name| {
                        let earlier = Question { name, qtype, ..question };
                        owner.allows(earlier, self.client) || self.router.allows(earlier, self)
                    })
                };
                let target = Question { name, qtype, ..question };
                self.judge(policy, target, &is_excepted)
            };
            let Some(mut refusal) = judge(question.qtype)? else { continue };
            // musl fails a whole lookup if one address family gets an error or no reply.
            let other = match question.qtype {
                Type::A => Some(Type::AAAA),
                Type::AAAA => Some(Type::A),
                _ => None,
            };
            if let Some(other) = other
                && judge(other)?.is_none()
            {
                refusal.rcode = Some(Rcode::NOERROR);
            }
            return Ok(Some((name.to_buf(), refusal)));
        }
        Ok(None)
    }

    /// Keeps only the aliases that lead to `name`, as if its own lookup had given nothing.
    pub fn cut_chain(&mut self, name: Name<'_>, mark: Mark) {
        self.spare.reset(MAX_MESSAGE);
        let is_alias = |it: &Record<'_>| {
            it.section == Section::Answer && matches!(it.rtype, Type::CNAME | Type::DNAME)
        };
        let aliases = self.answer.records_since(mark).filter(is_alias);
        for alias in aliases.take_while(|alias| alias.owner != name) {
            self.spare.push(alias);
        }
        self.undo(mark);
        for alias in self.spare.records() {
            self.answer.push(alias);
        }
    }

    /// An SRV, MX or NS answer comes with its targets' addresses, which the client can do without.
    fn drop_refused_additions(
        &mut self,
        policy: &dyn Step,
        question: Question<'_>,
        mark: Mark,
    ) -> Flow {
        let judge = |lookup: &Self, record: Record<'_>| match record.section {
            Section::Additional => {
                let target = Question { name: record.owner, qtype: record.rtype, ..question };
                lookup.judge(policy, target, &|_, _| false)
            }
            Section::Answer | Section::Authority => Ok(None),
        };
        let mut has_refused = false;
        for record in self.answer.records_since(mark) {
            has_refused |= judge(self, record)?.is_some();
        }
        if has_refused {
            self.spare.reset(MAX_MESSAGE);
            for record in self.answer.records_since(mark) {
                if judge(self, record)?.is_none() {
                    self.spare.push(record);
                }
            }
            self.answer.replace(mark, self.spare);
        }
        Ok(())
    }
}

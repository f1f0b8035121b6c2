//! Follows an alias that a directive has put in the answer.

use portolan_corefile::config::Directive;
use portolan_wire::{Mark, Name, Question, Rcode, Type};

use super::{Flow, Interrupt, Lookup};

impl Lookup<'_> {
    /// Adds the records of `target`, to which the answer's last record is an alias. The code is the
    /// target's (RFC 6604), and AA the alias's own.
    pub fn follow(&mut self, target: Name<'_>, question: Question<'_>) -> Flow {
        if matches!(question.qtype, Type::CNAME | Type::ANY) {
            return Ok(());
        }
        let (mark, authoritative) = (self.answer.mark(), self.answer.authoritative);
        let mut reason = self.resolve(Question { name: target, ..question })?;
        // A client that gets the alias alone does not ask again, as it would after a refusal.
        let is_refused = self.answer.rcode == Rcode::REFUSED && self.notes.upstream.is_some();
        if is_refused && !self.notes.is_retry {
            self.undo(mark);
            self.notes.is_retry = true;
            reason = self.resolve(Question { name: target, ..question })?;
            self.notes.is_retry = false;
        }
        if std::mem::take(&mut self.notes.unserved) {
            self.undo(mark);
        }
        let is_doubtful = match self.answer.rcode {
            Rcode::NOERROR => false,
            // Some load balancers deny a name for the address family that it lacks (RFC 4074, 4.2).
            Rcode::NXDOMAIN => {
                matches!(reason.directive(), Some(Directive::Forward | Directive::Cache))
            }
            _ => true,
        };
        if is_doubtful {
            self.target_failed(Question { name: target, ..question }, mark)?;
        }
        self.notes.followed = Some(mark);
        self.answer.authoritative = authoritative;
        self.answer.authentic_data = false;
        self.answer.recursion_available = self.can_forward;
        Ok(())
    }

    /// musl fails a whole lookup if either address family gets SERVFAIL or NXDOMAIN. So if the
    /// other family may have addresses, the alias is sent alone, with TTL 0 so that no one caches
    /// it as a denial.
    #[cold]
    fn target_failed(&mut self, target: Question<'_>, mark: Mark) -> Flow {
        let is_denied = self.answer.rcode == Rcode::NXDOMAIN;
        let (error, cause) = (self.answer.error, self.notes.cause.take());
        let stands_alone = match target.qtype {
            _ if self.notes.is_exhausted => false,
            Type::AAAA if !is_denied => true,
            Type::AAAA => self.has_records(Question { qtype: Type::A, ..target })?,
            Type::A => self.has_records(Question { qtype: Type::AAAA, ..target })?,
            _ => false,
        };
        if stands_alone {
            self.undo(mark);
            self.answer.map_ttls(Mark::default(), |_| 0);
        } else {
            self.answer.rcode = if is_denied { Rcode::NXDOMAIN } else { Rcode::SERVFAIL };
        }
        (self.answer.error, self.notes.cause) = (error, cause);
        Ok(())
    }

    /// Looks a question up, and leaves its records out of the answer.
    fn has_records(&mut self, question: Question<'_>) -> Result<bool, Interrupt> {
        let mark = self.answer.mark();
        self.resolve(question)?;
        let found = self.answer.records_since(mark).any(|record| record.rtype == question.qtype);
        self.undo(mark);
        Ok(found)
    }
}

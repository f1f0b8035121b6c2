//! `dns_policy`: stands directly ahead of every `forward`, which is the only way to an upstream.
//!
//! So it sees each name as it would be sent, whether a search, a rewrite or an alias led to it, and
//! never a name that the server answers itself.

use std::sync::Arc;

use portolan_cluster::Progress;
use portolan_corefile::config::Directive;
use portolan_policy::{Denial, Verdict};
use portolan_upstream::Resolver;
use portolan_wire::{ExtendedError, Mark, Name, NameBuf, Question, Rcode, Section, Type};

use super::{Built, Parts, built};
use crate::doubt::Doubt;
use crate::event::Gauge;
use crate::lookup::{Flow, Interrupt, Lookup, Next, NotedDenial, Step};
use crate::outcome::PolicyEffect;
use crate::policy_gate::{Governed, Judged, PolicyGate};

/// A client's own cache keeps a denial for this long after the policy has changed.
const DENIAL_TTL: u32 = 5;

/// The server and the contact in a denial's SOA.
const SOA_NAME: &[u8] = b"\x06policy\x08portolan\x08internal\x00";

struct DnsPolicy {
    gate: Arc<PolicyGate>,
    resolver: Arc<Resolver>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let both = parts.policy_gate.clone().zip(parts.resolver.clone());
    built(both.map(|(gate, resolver)| DnsPolicy { gate, resolver }))
}

impl Step for DnsPolicy {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if !self.resolver.covers(question.name) {
            return next.answer(question, lookup);
        }
        let (state, progress) = lookup.cluster(self.gate.identifier.source);
        if progress == Progress::Waiting {
            return not_ready("the policies have not loaded yet; see the server's log", lookup);
        }
        let Some(client) = self.gate.client(state, lookup.client.address.ip()) else {
            return next.answer(question, lookup);
        };
        let mark = lookup.answer.mark();
        let verdict = self.gate.judge(Judged::Question(question.name), &client, lookup)?;
        if verdict.lets_through() {
            next.answer(question, lookup)?;
            if let Some((target, verdict)) = self.judge_aliases(&client, mark, lookup)? {
                if !matches!(verdict, Verdict::WouldDeny(_)) {
                    lookup.cut_chain(target.as_name(), mark);
                }
                self.carry_out(verdict, target.as_name(), &client, mark, lookup)?;
            }
            self.drop_denied_additions(&client, mark, lookup)?;
        }
        self.carry_out(verdict, question.name, &client, mark, lookup)
    }

    fn gauges(&self) -> Vec<Gauge> {
        self.gate.gauges()
    }
}

impl DnsPolicy {
    /// The first target with the strictest verdict, unless all are allowed. A DNAME needs no check
    /// of its own, since it comes with the alias that was made from it (RFC 6672, 3.1).
    #[inline]
    fn judge_aliases(
        &self,
        client: &Governed<'_>,
        mark: Mark,
        lookup: &Lookup<'_>,
    ) -> Result<Option<(NameBuf, Verdict)>, Interrupt> {
        let mut strictest = None::<(NameBuf, Verdict)>;
        let aliases = lookup.answer.records_since(mark).filter(|it| it.rtype == Type::CNAME);
        for target in aliases.filter_map(|alias| alias.target()) {
            match self.gate.judge(Judged::Alias(target), client, lookup)? {
                Verdict::Allowed => {}
                verdict @ Verdict::Denied(_) => return Ok(Some((target.to_buf(), verdict))),
                verdict if strictest.as_ref().is_some_and(|(_, old)| *old >= verdict) => {}
                verdict => strictest = Some((target.to_buf(), verdict)),
            }
        }
        Ok(strictest)
    }

    /// An SRV, MX or NS answer comes with its targets' addresses, which the client can do without.
    #[inline]
    fn drop_denied_additions(
        &self,
        client: &Governed<'_>,
        mark: Mark,
        lookup: &mut Lookup<'_>,
    ) -> Flow {
        let mut has_denied = false;
        let records = lookup.answer.records_since(mark);
        for record in records.filter(|it| it.section == Section::Additional) {
            let verdict = self.gate.judge(Judged::Alias(record.owner), client, lookup)?;
            has_denied |= !verdict.lets_through();
        }
        if has_denied {
            lookup.answer.edit(mark, lookup.spare, |record, answer| {
                if record.section != Section::Additional {
                    answer.push(record);
                }
            });
        }
        Ok(())
    }

    #[inline]
    fn carry_out(
        &self,
        verdict: Verdict,
        name: Name<'_>,
        client: &Governed<'_>,
        mark: Mark,
        lookup: &mut Lookup<'_>,
    ) -> Flow {
        let is_searched_past = lookup.notes.is_searching
            && (lookup.answer.rcode != Rcode::NOERROR || matches!(verdict, Verdict::Denied(_)));
        if !is_searched_past {
            self.gate.record(verdict, name, client, lookup.cluster(self.gate.identifier.source).0);
        }
        match verdict {
            Verdict::Allowed => {}
            Verdict::WouldDeny(denial) => self.note(denial, PolicyEffect::WouldDeny, lookup),
            Verdict::Undecided(Denial { is_notable: true, .. }) => {
                return not_ready(
                    "a list of `dns_policy` has not loaded; see the server's log",
                    lookup,
                );
            }
            Verdict::DependsOnPod(Denial { is_notable: true, .. }) => {
                let text =
                    "a ClusterDNSPolicy may deny this name, and the client's pod is not known yet";
                return not_ready(text, lookup);
            }
            // SERVFAIL for a search candidate would end the search in musl and c-ares.
            Verdict::Undecided(_) | Verdict::DependsOnPod(_) => {
                relay_if_possible(lookup)?;
                deny(name, 0, mark, lookup);
            }
            Verdict::Denied(denial) => {
                let ttl = if matches!(client, Governed::Unknown) { 0 } else { DENIAL_TTL };
                deny(name, ttl, mark, lookup);
                self.note(denial, PolicyEffect::Denied, lookup);
            }
        }
        Ok(())
    }

    /// A candidate that a search merely passes over is not reported. If `autopath` finds nothing,
    /// the client searches for itself, and its own queries are.
    fn note(&self, denial: Denial, effect: PolicyEffect, lookup: &mut Lookup<'_>) {
        let is_passed_over = (!denial.is_notable || lookup.notes.is_searching)
            && lookup.answer.rcode != Rcode::NOERROR;
        if !is_passed_over && lookup.notes.denial.is_none_or(|old| effect <= old.effect) {
            let source = self.gate.identifier.source;
            lookup.notes.denial = Some(NotedDenial { source, rule: denial.rule, effect });
        }
    }
}

/// NXDOMAIN lets every resolver go on to its next search domain.
fn deny(name: Name<'_>, ttl: u32, mark: Mark, lookup: &mut Lookup<'_>) {
    lookup.answer.map_ttls(mark, |own| own.min(ttl));
    // The serial, the three timers of a secondary, and the TTL of a denial (RFC 2308, 4).
    let numbers = [1, 7200, 1800, 86400, ttl].map(u32::to_be_bytes);
    let zone = name.split_first().map_or(Name::ROOT, |(_, parent)| parent);
    let data = [SOA_NAME, SOA_NAME, numbers.as_flattened()];
    lookup.answer.push_data(Section::Authority, zone, Type::SOA, ttl, &data);
    lookup.fail(Rcode::NXDOMAIN, ExtendedError::BLOCKED, "a ClusterDNSPolicy denies this name");
    lookup.answered_by(Directive::DnsPolicy);
}

/// A node leaves the query to the central replicas, which may have what it lacks.
fn relay_if_possible(lookup: &Lookup<'_>) -> Flow {
    if lookup.may_relay { Err(Doubt::new(portolan_relay::Reason::Loading).into()) } else { Ok(()) }
}

fn not_ready(text: &'static str, lookup: &mut Lookup<'_>) -> Flow {
    relay_if_possible(lookup)?;
    lookup.fail(Rcode::SERVFAIL, ExtendedError::NOT_READY, text);
    lookup.answered_by(Directive::DnsPolicy);
    Ok(())
}

/// Credits a finished reply to `dns_policy` if a denial made it, even that of an alias's target.
/// A denial is forgotten if an outer step has found the records elsewhere.
#[inline]
pub fn settle(lookup: &mut Lookup<'_>) {
    if lookup.notes.denial.is_some_and(|denial| denial.effect == PolicyEffect::Denied) {
        let qtype = lookup.query.question.qtype;
        if lookup.answer.rcode == Rcode::NXDOMAIN {
            lookup.answered_by(Directive::DnsPolicy);
        } else if lookup.answer.section(Section::Answer).any(|record| record.rtype == qtype) {
            lookup.notes.denial = None;
        }
    }
}

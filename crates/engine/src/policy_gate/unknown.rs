//! The verdict for a client whose address no one pod is known to have.

use portolan_policy::{Denial, Policies, Verdict};
use portolan_records::ClientPod;
use portolan_wire::{Name, NameBuf};

use super::{Judged, PolicyGate};
use crate::identity::Pods;
use crate::lookup::{Interrupt, Lookup};

impl PolicyGate {
    /// The query waits for its pod's report only if a pod that it could be from would be denied.
    #[inline(never)]
    pub(super) fn judge_for_unknown(
        &self,
        name: Judged<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<Verdict, Interrupt> {
        let (state, _) = lookup.cluster(self.identifier.source);
        let worst = self.at_worst(state.policies(), name);
        if worst == Verdict::Allowed {
            return Ok(worst);
        }
        lookup.asker().relay_if_foreign(&self.identifier)?;
        let address = lookup.client.address.ip();
        let of_pod = |pod: &ClientPod| self.apply(&state.policies_of(pod), name, Some(pod));
        let of_any_pod = || self.for_any_pod(state.policies(), name);
        let possible = self.identifier.possible_pods(Pods(lookup.clusters), address, lookup.now);
        let verdict = match &possible {
            Some(pods) => Verdict::of_any(pods.iter().map(|pod| of_pod(pod))),
            None => of_any_pod(),
        };
        // If no pod accounts for a pod's address, the watch may be about to deliver one.
        let is_unexplained =
            || possible.is_some_and(|pods| pods.is_empty()) && state.may_be_a_pods(address);
        let may_be_denied = !worst.lets_through()
            && (!verdict.lets_through()
                || (is_unexplained() && !of_any_pod().lets_through())
                || state.newcomer(address).may_be_stray(|pod| !of_pod(pod).lets_through()));
        if may_be_denied {
            lookup.pause_for_pod(&self.identifier)?;
        }
        Ok(match (verdict, name) {
            (Verdict::DependsOnPod(by), Judged::Question(name)) => {
                let is_candidate = |domain| name != domain && name.is_within(domain);
                let is_notable = by.is_notable && !self.shared_domains(name).any(is_candidate);
                Verdict::DependsOnPod(Denial { is_notable, ..by })
            }
            _ => verdict,
        })
    }

    /// A quick bound: no pod's verdict is stricter, whatever its labels and its search domains.
    pub(super) fn at_worst(&self, policies: &Policies, name: Judged<'_>) -> Verdict {
        match name {
            Judged::Question(name) => {
                policies.all_denials().judge(name, name.suffixes(), &self.lists)
            }
            Judged::Alias(target) => policies.all_denials().judge_alias(target, &self.lists),
        }
    }

    /// The verdict for a pod that this server has not heard of.
    fn for_any_pod(&self, policies: &Policies, name: Judged<'_>) -> Verdict {
        let verdict =
            Verdict::of_any(policies.each_subject().map(|rules| self.apply(&rules, name, None)));
        let (Judged::Question(name), true) = (name, verdict.lets_through()) else { return verdict };
        // Any ending of the name may be a search domain of that pod's own.
        let carried =
            name.suffixes().skip(1).filter(|domain| !domain.is_root()).find_map(|domain| {
                let stem = NameBuf::join(name.strip_suffix(domain)?, Name::ROOT).ok()?;
                match policies.all_denials().judge_alias(stem.as_name(), &self.lists) {
                    Verdict::Denied(by) => Some(by),
                    _ => None,
                }
            });
        carried.map_or(verdict, Verdict::DependsOnPod)
    }
}

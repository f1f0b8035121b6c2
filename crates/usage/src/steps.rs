//! Makes one use of a search, without remembering any query: its steps may reach other servers.
//!
//! A search that finds a name ends with that name, and one that finds nothing asks the bare name.
//! So the steps on the way need no counting. But some, such as `db.data.svc.cluster.local`, may be
//! what the program asked. These count as missing, and are taken back when the candidate in the
//! cluster's own domain shows that there was a search.

use portolan_records::ClientPod;
use portolan_wire::{Name, NameBuf};

use crate::entry::Conclusion;
use crate::search::{SearchPaths, bare, is_common_ending, split};

/// What a query adds to one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Its own conclusion.
    Use,
    /// Only the time that it waited.
    Step,
    Interrupted,
    Passed,
}

impl SearchPaths {
    /// Tells `add` what a query for `name`, in lower case, means.
    pub(crate) fn interpret(
        &self,
        name: Name<'_>,
        conclusion: Conclusion,
        pod: Option<&ClientPod>,
        mut add: impl FnMut(Name<'_>, Effect),
    ) {
        let is_missing = conclusion == Conclusion::Missing;
        let step = match conclusion {
            _ if conclusion.is_answer() => None,
            // A namespace's own name exists, and has no records.
            Conclusion::Empty if !matches!(self.inside(name).as_deref(), Some([_, b"svc"])) => None,
            _ => self.certain_step(name, pod),
        };
        let Some((stem, domain)) = step else {
            add(name, Effect::Use);
            // The search for `db.data.svc` has counted its full name already.
            if is_missing && name.labels().last() == Some(b"svc") && !self.is_tried_first(name, pod)
            {
                let full =
                    self.zones.first().map(|zone| NameBuf::join(name.labels(), zone.as_name()));
                full.and_then(Result::ok).inspect(|full| add(full.as_name(), Effect::Passed));
            }
            return;
        };
        let stem = stem.as_name();
        let is_first_outside = self.outside_domains(pod).next() == Some(domain);
        let is_interrupted = conclusion == Conclusion::Error && is_first_outside;
        add(stem, if is_interrupted { Effect::Interrupted } else { Effect::Step });
        let Some(labels) = self.inside(name).filter(|_| is_missing) else { return };
        let added = labels.len() - stem.labels().count();
        if added == 2 && self.is_tried_first(stem, pod) {
            add(stem, Effect::Passed);
        }
        if added > 0 {
            return;
        }
        self.doubtful_steps(stem, domain, pod, |step| add(step, Effect::Passed));
        // The Service gave no address after all, so the bare name's failure stands.
        if self.is_tried_first(stem, pod) {
            add(stem, Effect::Use);
        }
        // The program asked a name that looks like a step, such as `db.data.cluster.local`. Its
        // bare query is taken for one, so what that takes back is put back here.
        if let Some((labels, (inner, zone))) = self.inside(stem).zip(self.certain_step(stem, pod)) {
            add(stem, Effect::Use);
            if labels.len() == inner.as_name().labels().count() {
                self.doubtful_steps(inner.as_name(), zone, pod, |step| add(step, Effect::Use));
            }
        }
    }

    /// Whether `pod` tries `stem` as it stands, and then goes on to find a Service by it.
    fn is_tried_first(&self, stem: Name<'_>, pod: Option<&ClientPod>) -> bool {
        let search = pod.and_then(ClientPod::search);
        search.is_some_and(|it| stem.labels().count() > it.ndots.into())
            && self.completes_to_service(stem)
    }

    /// Visits the candidates of a search for `stem` that count as missing if they are.
    fn doubtful_steps(
        &self,
        stem: Name<'_>,
        zone: Name<'_>,
        pod: Option<&ClientPod>,
        mut visit: impl FnMut(Name<'_>),
    ) {
        let own = pod.map(|pod| NameBuf::join([pod.namespace().as_bytes(), b"svc"], zone));
        let inside = [own.and_then(Result::ok), NameBuf::join([&b"svc"[..]], zone).ok()];
        let inside = inside.iter().flatten().map(NameBuf::as_name);
        for domain in inside.chain(self.outside_domains(pod)) {
            if let Ok(candidate) = NameBuf::join(stem.labels(), domain)
                && self.certain_step(candidate.as_name(), pod).is_none()
            {
                visit(candidate.as_name());
            }
        }
    }

    /// If no program would ask for `name`: what it did ask for, and the zone or outside domain.
    fn certain_step<'a>(
        &'a self,
        name: Name<'_>,
        pod: Option<&'a ClientPod>,
    ) -> Option<(NameBuf, Name<'a>)> {
        let Some((labels, zone)) = split(name, self.zones.iter().map(NameBuf::as_name)) else {
            let (labels, domain) = split(name, self.outside_domains(pod))?;
            let stem = bare(&labels).filter(|stem| self.is_whole(stem.as_name(), pod))?;
            return Some((stem, domain));
        };
        let stem = match labels[..] {
            [ref ahead @ .., namespace, b"svc"] if !ahead.is_empty() => {
                let is_own = pod.is_none_or(|pod| pod.namespace().as_bytes() == namespace);
                let stem = bare(ahead)?;
                let leads_on = is_own && self.completes_to_service(stem.as_name());
                match self.stem_length(&labels) {
                    _ if leads_on => stem,
                    // With no namespace known, nothing could take it back.
                    Some(len) if len == ahead.len() => Some(stem)
                        .filter(|stem| pod.is_none() || self.is_whole(stem.as_name(), pod))?,
                    len => bare(&labels[..len?]).filter(|it| self.is_whole(it.as_name(), pod))?,
                }
            }
            _ => bare(&labels[..self.stem_length(&labels)?])?,
        };
        Some((stem, zone))
    }

    /// Whether `stem` is surely a name of its own, and not the start of one in a search domain.
    fn is_whole(&self, stem: Name<'_>, pod: Option<&ClientPod>) -> bool {
        let mut domains = self.zones.iter().map(NameBuf::as_name).chain(self.outside_domains(pod));
        stem.labels().skip(1).last().is_some_and(is_common_ending)
            || domains.any(|domain| stem.is_within(domain))
    }

    /// Whether a search for `stem` will come to a Service of the namespace that it names.
    fn completes_to_service(&self, stem: Name<'_>) -> bool {
        match Vec::from_iter(stem.labels())[..] {
            [.., service, namespace, b"svc"] | [.., service, namespace] => {
                self.has_service(namespace, service)
            }
            _ => false,
        }
    }

    /// The pod's search domains after the cluster's.
    fn outside_domains<'a>(&'a self, pod: Option<&'a ClientPod>) -> impl Iterator<Item = Name<'a>> {
        let search = pod.and_then(ClientPod::search);
        let has_nodes = search.is_none_or(|search| search.cluster_first);
        let of_node = self.node_domains.iter().map(NameBuf::as_name).filter(move |_| has_nodes);
        let all = of_node.chain(pod.into_iter().flat_map(ClientPod::own_domains));
        all.filter(|domain| !self.zones.iter().any(|zone| domain.is_within(zone.as_name())))
    }

    pub(crate) fn is_in_outside_domain(&self, name: Name<'_>, pod: Option<&ClientPod>) -> bool {
        self.outside_domains(pod).any(|domain| name.is_within(domain))
    }

    /// The labels of `name` ahead of the cluster's zone, if it is in one.
    pub(crate) fn inside<'a>(&self, name: Name<'a>) -> Option<Vec<&'a [u8]>> {
        split(name, self.zones.iter().map(NameBuf::as_name)).map(|(labels, _)| labels)
    }

    /// The namespace and name of the Service that `name` is of. A missing name may be a short one.
    pub(crate) fn service_of<'a>(
        &self,
        name: Name<'a>,
        is_missing: bool,
        pod: Option<&'a ClientPod>,
    ) -> Option<[&'a [u8]; 2]> {
        if let Some(labels) = self.inside(name) {
            let [.., service, namespace, b"svc"] = labels[..] else { return None };
            return Some([namespace, service]);
        }
        let labels = is_missing.then(|| Vec::from_iter(name.labels()))?;
        match labels[..] {
            [service] => Some([pod?.namespace().as_bytes(), service]),
            [.., service, namespace, b"svc"] => Some([namespace, service]),
            [service, namespace] | [_, service, namespace]
                if self.states.iter().any(|state| state.has_namespace(namespace)) =>
            {
                Some([namespace, service])
            }
            _ => None,
        }
    }
}

//! Finds the subjects that select a pod, without trying each one.
//!
//! A subject is filed under one of its terms that demands a value, and is tried only for a pod
//! that has that label.

use foldhash::HashMap;

use crate::model::Subject;
use crate::selector::Requirement;

/// An object's labels, each a key and its value.
pub trait Labels<'a>: Iterator<Item = (&'a [u8], &'a [u8])> + Clone {}

impl<'a, T: Iterator<Item = (&'a [u8], &'a [u8])> + Clone> Labels<'a> for T {}

/// The places of subjects, by a label's key and then its value.
type ByLabel = HashMap<Box<[u8]>, HashMap<Box<[u8]>, Vec<usize>>>;

#[derive(Default)]
pub(crate) struct SubjectIndex {
    subjects: Vec<Subject>,
    by_namespace_label: ByLabel,
    by_pod_label: ByLabel,
    /// The subjects that demand no value.
    others: Vec<usize>,
}

impl SubjectIndex {
    pub fn new(subjects: Vec<Subject>) -> Self {
        let mut uses = HashMap::<_, usize>::default();
        for term in subjects.iter().flat_map(terms) {
            *uses.entry(term).or_default() += 1;
        }
        let mut index = Self::default();
        for (place, subject) in subjects.iter().enumerate() {
            let rarest = terms(subject).min_by_key(|term| uses[term]);
            let Some((is_of_pod, key, values)) = rarest else {
                index.others.push(place);
                continue;
            };
            let map =
                if is_of_pod { &mut index.by_pod_label } else { &mut index.by_namespace_label };
            let by_value = map.entry(key.as_bytes().into()).or_default();
            for value in values {
                by_value.entry(value.as_bytes().into()).or_default().push(place);
            }
        }
        Self { subjects, ..index }
    }

    /// Calls `found` with the place of each subject that selects the pod.
    #[inline]
    pub fn select<'a>(
        &self,
        namespace: impl Labels<'a>,
        pod: impl Labels<'a>,
        mut found: impl FnMut(usize),
    ) {
        let mut try_each = |places: &[usize]| {
            for &place in places {
                let Subject { namespaces, pods } = &self.subjects[place];
                if all_hold(namespaces, &namespace) && all_hold(pods, &pod) {
                    found(place);
                }
            }
        };
        try_each(&self.others);
        filed_under(&self.by_namespace_label, namespace.clone(), &mut try_each);
        filed_under(&self.by_pod_label, pod.clone(), &mut try_each);
    }
}

/// The terms that demand a value: whether each is for the pod's labels, its key and its values.
fn terms(subject: &Subject) -> impl Iterator<Item = (bool, &String, Vec<&String>)> {
    let of_namespace = subject.namespaces.iter().map(|term| (false, term));
    let all = of_namespace.chain(subject.pods.iter().map(|term| (true, term)));
    all.filter_map(|(is_of_pod, term)| match term {
        Requirement::Equal(key, value) => Some((is_of_pod, key, vec![value])),
        Requirement::In(key, values) => Some((is_of_pod, key, Vec::from_iter(values))),
        _ => None,
    })
}

#[inline]
fn filed_under<'a>(map: &ByLabel, labels: impl Labels<'a>, visit: &mut impl FnMut(&[usize])) {
    if !map.is_empty() {
        labels.filter_map(|(key, value)| map.get(key)?.get(value)).for_each(|places| visit(places));
    }
}

#[inline]
fn all_hold<'a>(terms: &[Requirement], labels: &impl Labels<'a>) -> bool {
    let value_of =
        |key: &str| str::from_utf8(labels.clone().find(|label| label.0 == key.as_bytes())?.1).ok();
    terms.iter().all(|term| term.holds(&value_of))
}

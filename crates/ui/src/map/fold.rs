//! Fits any number of things into one column, with the troubled and the busy in sight.

use std::collections::BTreeMap;

use crate::health::Sum;
use crate::view::Subject;

/// The most rows that a column has.
pub const ROWS: usize = 28;

/// When not all fits, at most this many groups get a card: fewer if one of them is the subject.
const GROUPS: usize = 12;
const GROUPS_BESIDE_FOCUS: usize = 7;

/// How many troubled members a group shows before the next group has its turn.
const TROUBLED_MEMBERS: usize = 3;

pub type Members = Vec<(Subject, Sum)>;

pub enum Role {
    /// The head of a card. It stands for any members that have no row.
    Group(Subject),
    Member(Subject),
    /// Those members of this group that have no row of their own.
    OtherMembers(Subject),
    /// This many groups that have no card.
    OtherGroups(usize),
}

pub struct Row {
    pub role: Role,
    /// Their edges end here.
    pub members: Members,
}

impl Row {
    pub fn sum(&self) -> Sum {
        sum(&self.members)
    }
}

pub struct Folded {
    pub cards: Vec<Vec<Row>>,
    /// If the cards hide anything that no other page of theirs shows: what to list below the map.
    pub index: Members,
}

struct Group {
    subject: Subject,
    members: Members,
    /// How many rows it gets below its head.
    rows: usize,
}

fn sum(members: &[(Subject, Sum)]) -> Sum {
    let mut whole = Sum::default();
    members.iter().for_each(|(_, own)| whole.add(own));
    whole
}

pub fn fold(members: BTreeMap<Subject, Sum>, focus: &Subject) -> Folded {
    let mut grouped = BTreeMap::<_, Members>::new();
    for (subject, sum) in members {
        grouped.entry(subject.group()).or_default().push((subject, sum));
    }
    let mut groups: Vec<_> =
        grouped.into_iter().map(|(subject, members)| Group { subject, members, rows: 0 }).collect();
    let heads: Members = groups.iter().map(|it| (it.subject.clone(), sum(&it.members))).collect();
    groups.sort_by_cached_key(|group| (group.subject != *focus, sum(&group.members).rank()));

    let has_focus = groups.first().is_some_and(|group| group.subject == *focus);
    let most = match groups.iter().map(|group| 1 + group.wants()).sum() {
        ..=ROWS => ROWS,
        _ if has_focus => GROUPS_BESIDE_FOCUS,
        _ => GROUPS,
    };
    let others = groups.split_off(if groups.len() > most + 1 { most } else { groups.len() });
    let spare = ROWS - groups.len() - usize::from(!others.is_empty());
    share_rows(&mut groups, spare, has_focus);

    let focused = groups.first().filter(|group| has_focus && group.rows < group.wants());
    let mut index = focused.map(|group| group.members.clone()).unwrap_or_default();
    let mut cards: Vec<_> = groups.into_iter().map(Group::card).collect();
    if !others.is_empty() {
        index.extend(heads);
        let role = Role::OtherGroups(others.len());
        cards.push(vec![Row {
            role,
            members: others.into_iter().flat_map(|it| it.members).collect(),
        }]);
    }
    Folded { cards, index }
}

/// Gives rows to the subject's own group, then to trouble, then to whole groups, then to all.
fn share_rows(groups: &mut [Group], mut spare: usize, has_focus: bool) {
    let count = groups.len();
    for round in 0..4 {
        let even_share = spare / count.max(1);
        for (place, group) in groups.iter_mut().enumerate() {
            let troubled = group.members.iter().filter(|(_, sum)| sum.health.is_trouble()).count();
            let asked = match round {
                0 if has_focus && place == 0 => spare,
                1 if troubled > 0 => troubled.min(TROUBLED_MEMBERS) + 1,
                2 if group.wants() <= group.rows + spare => group.wants(),
                3 => group.rows + even_share,
                _ => 0,
            };
            let rows = asked.min(group.wants()).min(group.rows + spare);
            // A lone row for "the others" would only repeat the head.
            if rows > group.rows && (rows > 1 || rows == group.wants()) {
                spare -= rows - group.rows;
                group.rows = rows;
            }
        }
    }
}

impl Group {
    /// A domain with one name is shown as that name, with no head.
    fn is_single_name(&self) -> bool {
        matches!(self.members[..], [(Subject::Name(_), _)])
    }

    fn wants(&self) -> usize {
        if self.is_single_name() { 0 } else { self.members.len() }
    }

    fn card(mut self) -> Vec<Row> {
        let own_row = |member: (Subject, Sum)| Row {
            role: Role::Member(member.0.clone()),
            members: vec![member],
        };
        if self.is_single_name() {
            return self.members.into_iter().map(own_row).collect();
        }
        let role = Role::Group(self.subject.clone());
        if self.rows == 0 {
            return vec![Row { role, members: self.members }];
        }
        self.members.sort_by_key(|(_, sum)| sum.rank());
        let shown = if self.rows == self.members.len() { self.rows } else { self.rows - 1 };
        let others = self.members.split_off(shown);
        let others = (!others.is_empty())
            .then_some(Row { role: Role::OtherMembers(self.subject), members: others });
        let head = Row { role, members: Vec::new() };
        [head].into_iter().chain(self.members.into_iter().map(own_row)).chain(others).collect()
    }
}

#[cfg(test)]
mod tests {
    use portolan_admin::uses::Workload;

    use super::*;
    use crate::health::Health;

    #[test]
    fn any_number_fits_with_none_lost_and_the_failing_one_in_sight() {
        for namespaces in [1, 2, 7, 8, 9, 12, 13, 14, 15, 29, 200] {
            for each in [1, 2, 3, 20, 27, 28, 50] {
                let workload = |n: usize| {
                    let namespace = format!("n{}", n % namespaces);
                    Subject::Workload(Workload::new(&namespace, "Deployment", &format!("w{n}")))
                };
                let count = namespaces * each;
                let mut members: BTreeMap<_, _> =
                    (0..count).map(|n| (workload(n), Sum::default())).collect();
                let failing = workload(count - 1);
                members.insert(failing.clone(), Sum { health: Health::Failing, ..Sum::default() });
                for focus in [Subject::Cluster, failing.group()] {
                    let Folded { cards, index } = fold(members.clone(), &focus);
                    let rows = || cards.iter().flatten();
                    assert!(rows().count() <= ROWS, "{namespaces} of {each}");
                    assert_eq!(rows().map(|row| row.members.len()).sum::<usize>(), count);
                    assert!(
                        rows().any(|row| matches!(&row.role, Role::Member(it) if *it == failing))
                    );
                    let heads = rows().filter(|row| matches!(row.role, Role::Group(_))).count();
                    assert!(heads == namespaces || index.len() >= namespaces);
                }
            }
        }
    }
}

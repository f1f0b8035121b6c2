//! The indexes give what a plain walk through the rules gives.

use std::sync::Arc;

use portolan_policy::{
    Action, DomainPattern, Labels, Mode, NameLists, Policies, Policy, Requirement, Rule, Subject,
    Verdict,
};
use portolan_wire::{Name, NameBuf};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// `bad` has one name, `late` has never loaded, and any other list is empty.
struct Lists;

impl NameLists for Lists {
    fn contains(&self, list: &str, name: Name<'_>) -> Option<bool> {
        (list != "late").then(|| list == "bad" && name.to_lowercase().to_string() == "b.a.")
    }
}

/// A rule is `+` or `-`, and then patterns and `@LIST`s. Rules are separated by commas.
fn policy(name: &str, priority: u16, mode: Mode, subject: Subject, rules: &str) -> Arc<Policy> {
    let rule = |text: &str| {
        let (sign, items) = text.trim().split_at(1);
        let (lists, names): (Vec<_>, Vec<_>) = items.split(' ').partition(|it| it.starts_with('@'));
        Rule {
            action: if sign == "+" { Action::Allow } else { Action::Deny },
            names: names.iter().map(|text| text.parse().unwrap()).collect(),
            lists: lists.iter().map(|text| text[1..].to_owned()).collect(),
        }
    };
    let rules = rules.split(',').map(rule).collect();
    Arc::new(Policy { name: name.into(), priority, mode, subject, rules })
}

fn labels<'a>(pairs: &'a [(&str, &str)]) -> impl Labels<'a> {
    pairs.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes()))
}

fn words(policies: &Policies, verdict: Verdict) -> String {
    let (word, denial) = match verdict {
        Verdict::Allowed => return "allowed".into(),
        Verdict::WouldDeny(denial) => ("audited", denial),
        Verdict::Undecided(denial) => ("undecided", denial),
        Verdict::DependsOnPod(denial) => ("depends", denial),
        Verdict::Denied(denial) => ("denied", denial),
    };
    let (policy, rule) = policies.locate(denial.rule);
    format!("{word} {}/{rule}{}", policy.name, if denial.is_notable { "" } else { " in passing" })
}

#[test]
fn names_aliases_and_search_candidates() {
    for (rules, name, expected) in [
        ("-*.pay.example", "pay.example", "allowed"),
        ("-*.pay.example", "A.b.PAY.example", "denied p/1"),
        ("-*.pay.example", "repay.example", "allowed"),
        ("-Pay.Example.", "pay.example", "denied p/1"),
        ("-pay.example", "a.pay.example", "allowed"),
        ("-pay.example", r"pay\.example", "allowed"),
        ("-*", ".", "denied p/1"),
        ("+x.y, -*", "alias cdn.z", "allowed"),
        ("+x.y, -*, -@bad", "alias b.a", "denied p/3"),
        ("+*, -@bad", "alias b.a", "allowed"),
        ("-* cdn.z", "alias cdn.z", "denied p/1"),
        ("-@bad", "b.a.corp", "denied p/1"),
        ("-@bad", "b.a.other", "allowed"),
        ("-@bad, +*.corp", "b.a.corp", "denied p/1"),
        ("+*.corp, -@bad", "b.a.corp", "allowed"),
        ("+db.corp, -*", "db.corp", "allowed"),
        ("+x.y, -*", "x.y.corp", "denied p/2 in passing"),
        ("+x.y, -*", "z.y.corp", "denied p/2"),
        ("-*.corp", "db.corp", "denied p/1"),
        ("-@missing", "b.a", "allowed"),
        ("-@late", "x.y", "undecided p/1"),
        ("-@late, -*", "x.y", "denied p/2"),
        ("+@late, -*", "x.y", "undecided p/1"),
        ("+x.y, -@late", "x.y", "allowed"),
        ("+x.y, -@late", "x.y.corp", "undecided p/2 in passing"),
    ] {
        let policies = Policies::new([policy("p", 0, Mode::Enforce, Subject::default(), rules)]);
        let selection = policies.select(labels(&[]), labels(&[]));
        let target = name.strip_prefix("alias ");
        let [asked, corp] =
            [target.unwrap_or(name), "corp"].map(|it| it.parse::<NameBuf>().unwrap());
        let verdict = match target {
            Some(_) => selection.judge_alias(asked.as_name(), &Lists),
            None => selection.judge(asked.as_name(), [corp.as_name()].into_iter(), &Lists),
        };
        assert_eq!(words(&policies, verdict), expected, "{name} under {rules}");
    }
}

#[test]
fn one_audit_hides_nothing_that_another_would_deny() {
    let audit = |name, rules| policy(name, 0, Mode::Audit, Subject::default(), rules);
    let policies = Policies::new([audit("a", "+*.x, -*"), audit("b", "-bad.x")]);
    let selection = policies.select(labels(&[]), labels(&[]));
    let [bad, searched, corp] =
        ["bad.x", "bad.x.corp", "corp"].map(|it| it.parse::<NameBuf>().unwrap());
    let judge =
        |name: &NameBuf| selection.judge(name.as_name(), [corp.as_name()].into_iter(), &Lists);
    for verdict in [judge(&bad), judge(&searched), selection.judge_alias(bad.as_name(), &Lists)] {
        assert_eq!(words(&policies, verdict), "audited b/1");
    }
}

#[test]
fn patterns_are_read_strictly_and_written_back() {
    for text in ["*", "a", "*.a", "_x-1.example"] {
        assert_eq!(text.parse::<DomainPattern>().unwrap().to_string(), text);
    }
    let long = "a".repeat(64);
    for text in ["", ".", "*.", "a..b", "a.*.b", "*a.b", "**.a", "a b", "é.fr", "a/b", &long] {
        assert!(text.parse::<DomainPattern>().is_err(), "{text}");
    }
}

fn terms() -> impl Strategy<Value = Vec<Requirement>> {
    let term = (0..5, select(&["k", "l"][..]), select(&["1", "2"][..]));
    let term = term.prop_map(|(operator, key, value)| match operator {
        0 => Requirement::Equal(key.into(), value.into()),
        1 => Requirement::In(key.into(), [value.into(), "3".into()].into()),
        2 => Requirement::NotIn(key.into(), [value.into()].into()),
        3 => Requirement::Exists(key.into()),
        _ => Requirement::DoesNotExist(key.into()),
    });
    vec(term, 0..2)
}

fn any_policies() -> impl Strategy<Value = Vec<Arc<Policy>>> {
    let item = select(&["*", "a", "*.a", "b.a", "*.b.a", "c", "@bad"][..]);
    let rule = (select(&["+", "-"][..]), vec(item, 1..3));
    let rules = vec(rule.prop_map(|(sign, items)| sign.to_owned() + &items.join(" ")), 1..4);
    let one = (0..3u16, select(&[Mode::Enforce, Mode::Audit][..]), terms(), terms(), rules);
    vec(one, 0..8).prop_map(|all| {
        let all = all.into_iter().enumerate();
        Vec::from_iter(all.map(|(at, (priority, mode, namespaces, pods, rules))| {
            let subject = Subject { namespaces, pods };
            policy(&format!("p{}", 9 - at), priority, mode, subject, &rules.join(","))
        }))
    })
}

fn any_labels() -> impl Strategy<Value = Vec<(&'static str, &'static str)>> {
    let value = || select(&[None, Some("1"), Some("2"), Some("3")][..]);
    (value(), value())
        .prop_map(|(k, l)| Vec::from_iter(Some("k").zip(k).into_iter().chain(Some("l").zip(l))))
}

/// The policy and rule of the first match, if that denies.
fn walk<'a>(policies: impl Iterator<Item = &'a Arc<Policy>>, name: &str) -> Option<String> {
    let matches = |pattern: &DomainPattern| match pattern.to_string().strip_prefix('*') {
        Some(suffix) => name.ends_with(suffix),
        None => pattern.to_string() == name,
    };
    let mut rules = policies.flat_map(|own| own.rules.iter().zip(1..).map(move |rule| (own, rule)));
    let (policy, (rule, number)) = rules.find(|(_, (rule, _))| {
        rule.names.iter().any(matches) || (!rule.lists.is_empty() && name == "b.a")
    })?;
    (rule.action == Action::Deny).then(|| format!("{}/{number}", policy.name))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(28), ..ProptestConfig::default() })]

    #[test]
    fn the_first_matching_rule_decides(
        mut all in any_policies(),
        namespace in any_labels(),
        pod in any_labels(),
    ) {
        let policies = Policies::new(all.clone());
        let holds = |terms: &[Requirement], labels: &[(&str, &'static str)]| {
            terms.iter().all(|term| term.holds(&|key| Some(labels.iter().find(|it| it.0 == key)?.1)))
        };
        all.retain(|own| holds(&own.subject.namespaces, &namespace) && holds(&own.subject.pods, &pod));
        all.sort_by_key(|own| (own.priority, own.name.clone()));
        for text in ["a", "b.a", "c.a", "c.b.a", "c", "a.c"] {
            let denied = walk(all.iter().filter(|own| own.mode == Mode::Enforce), text);
            let on_trial = |trial: &Arc<Policy>| {
                walk(all.iter().filter(|own| own.mode == Mode::Enforce || own.name == trial.name), text)
            };
            let audited = || all.iter().find_map(on_trial).map(|by| format!("audited {by}"));
            let expected = denied.map(|by| format!("denied {by}")).or_else(audited);

            let name = text.parse::<NameBuf>().unwrap();
            let judge = |rules: portolan_policy::Selection<'_>| {
                rules.judge(name.as_name(), std::iter::empty(), &Lists)
            };
            let verdict = judge(policies.select(labels(&namespace), labels(&pod)));
            prop_assert_eq!(words(&policies, verdict), expected.unwrap_or("allowed".into()));
            if let Verdict::Denied(_) = verdict {
                prop_assert!(matches!(judge(policies.all_denials()), Verdict::Denied(_)));
            }
            match Verdict::of_any(policies.each_subject().map(judge)) {
                Verdict::DependsOnPod(_) => {}
                of_all => prop_assert_eq!(of_all.lets_through(), verdict.lets_through()),
            }
        }
    }
}

//! What a view shows, and the link that leads to it.

use std::net::IpAddr;

use anyhow::{Context, Result};
use portolan_admin::uses::{OTHER_NAMES, Question, Service, Target, Use, Workload};

/// How far back a view may look: each span's name, and its seconds.
pub const SPANS: [(&str, u64); 4] = [("15m", 900), ("1h", 3600), ("6h", 21_600), ("24h", 86_400)];

/// The query of a link.
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// A form sends its blank fields too, and they count as missing.
    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(own, _)| own == key)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }
}

/// A link with those of `parameters` that have a value.
pub fn link(path: &str, parameters: &[(&str, Option<&str>)]) -> String {
    let given = parameters.iter().filter_map(|(key, value)| Some((key, (*value)?)));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    match query.is_empty() {
        true => path.to_owned(),
        false => format!("{path}?{}", query.replace("%2F", "/")),
    }
}

/// Anything that has a page.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Cluster,
    /// The empty one holds the clients that are not known pods.
    Namespace(String),
    Workload(Workload),
    Service(Service),
    /// A name and all below it.
    Domain(String),
    Name(String),
    Address(IpAddr),
}

impl Subject {
    /// What a workload used: a Service, or else the name.
    pub fn used_in(used: &Use) -> Self {
        used.service.clone().map_or_else(|| Self::Name(used.name.clone()), Self::Service)
    }

    /// The namespace or the domain that holds it.
    pub fn group(&self) -> Self {
        match self {
            Self::Workload(Workload { namespace, .. })
            | Self::Service(Service { namespace, .. }) => Self::Namespace(namespace.clone()),
            Self::Name(name) => Self::Domain(domain_of(name).into()),
            _ => self.clone(),
        }
    }

    pub fn kind(&self) -> &str {
        match self {
            Self::Cluster => "Cluster",
            Self::Namespace(_) => "Namespace",
            Self::Workload(workload) => &workload.kind,
            Self::Service(_) => "Service",
            Self::Domain(_) => "Domain",
            Self::Name(_) => "Name",
            Self::Address(_) => "Address",
        }
    }

    /// What it is called within its group.
    pub fn name(&self) -> String {
        match self {
            Self::Cluster => "Who uses what".into(),
            Self::Namespace(name) if name.is_empty() => "Not known pods".into(),
            Self::Domain(name) | Self::Name(name) if name.is_empty() => ".".into(),
            Self::Namespace(name) | Self::Domain(name) | Self::Name(name) => name.clone(),
            Self::Workload(Workload { name, .. }) | Self::Service(Service { name, .. }) => {
                name.clone()
            }
            Self::Address(address) => address.to_string(),
        }
    }

    pub fn full_name(&self) -> String {
        match self.namespace().filter(|_| !matches!(self, Self::Namespace(_))) {
            Some(namespace) => format!("{namespace}/{}", self.name()),
            None => self.name(),
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Namespace(namespace)
            | Self::Workload(Workload { namespace, .. })
            | Self::Service(Service { namespace, .. }) => Some(namespace.as_str()),
            _ => None,
        }
        .filter(|namespace| !namespace.is_empty())
    }

    fn parameter(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Cluster => return None,
            Self::Namespace(name) => ("namespace", name.clone()),
            Self::Workload(it) => ("workload", format!("{}/{}/{}", it.namespace, it.kind, it.name)),
            Self::Service(service) => ("service", service.to_string()),
            Self::Domain(name) => ("domain", name.clone()),
            Self::Name(name) => ("name", name.clone()),
            Self::Address(address) => ("address", address.to_string()),
        })
    }

    fn parse(key: &str, value: &str) -> Option<Result<Self>> {
        // A namespace becomes part of a path on the API server, and anyone can write a link.
        let is_label = |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        let subject = match key {
            "namespace" => is_label(value).then(|| Self::Namespace(value.into())),
            "domain" => Some(Self::Domain(value.into())),
            "name" => Some(Self::Name(value.into())),
            "address" => value.parse().ok().map(Self::Address),
            "workload" => match value.splitn(3, '/').collect::<Vec<_>>()[..] {
                [namespace, kind, name] if is_label(namespace) => {
                    Some(Self::Workload(Workload::new(namespace, kind, name)))
                }
                _ => None,
            },
            "service" => value.split_once('/').map(|(namespace, name)| {
                Self::Service(Service { namespace: namespace.into(), name: name.into() })
            }),
            _ => return None,
        };
        Some(subject.with_context(|| format!("This link's {key} is not valid. Try the search.")))
    }
}

/// The last two labels, or three under the likes of `co.uk`. It only groups names on the map.
fn domain_of(name: &str) -> &str {
    const SECOND_LEVELS: [&str; 7] = ["ac", "co", "com", "edu", "gov", "net", "org"];
    let is_escaped = |at: usize| (at - name[..at].trim_end_matches('\\').len()) % 2 == 1;
    let dots = name.rmatch_indices('.').map(|(at, _)| at).filter(|&at| !is_escaped(at));
    let suffixes: Vec<_> = dots.take(3).map(|at| &name[at + 1..]).collect();
    let is_shared = |suffix: &&str| {
        let labels = suffix.split_once('.');
        labels.is_some_and(|(second, top)| top.len() == 2 && SECOND_LEVELS.contains(&second))
    };
    suffixes.get(if suffixes.get(1).is_some_and(is_shared) { 2 } else { 1 }).unwrap_or(&name)
}

/// A subject's page, with the reader's choices.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub subject: Subject,
    /// One of [`SPANS`], or else the whole record.
    pub span: Option<(&'static str, u64)>,
    /// Whether it leaves out what is healthy.
    pub trouble: bool,
    /// How many rows of the table are skipped.
    pub skip: usize,
}

impl View {
    pub fn of(subject: Subject) -> Self {
        Self { subject, span: None, trouble: false, skip: 0 }
    }

    pub fn parse(asked: &Parameters) -> Result<Self> {
        let subject = asked.0.iter().find_map(|(key, value)| Subject::parse(key, value));
        Ok(Self {
            subject: subject.unwrap_or(Ok(Subject::Cluster))?,
            span: SPANS.into_iter().find(|(name, _)| asked.get("since") == Some(name)),
            trouble: asked.get("only") == Some("trouble"),
            skip: asked.get("skip").and_then(|text| text.parse().ok()).unwrap_or(0),
        })
    }

    pub fn link(&self) -> String {
        let (key, value) = self.subject.parameter().unzip();
        let skip = (self.skip > 0).then(|| self.skip.to_string());
        let parameters = [
            (key.unwrap_or_default(), value.as_deref()),
            ("since", self.span.map(|(name, _)| name)),
            ("only", self.trouble.then_some("trouble")),
            ("skip", skip.as_deref()),
        ];
        link("/", &parameters)
    }

    /// The link to all of another subject's uses, over the same span.
    pub fn link_to(&self, subject: &Subject) -> String {
        Self { span: self.span, ..Self::of(subject.clone()) }.link()
    }

    pub fn question(&self, now: u64) -> Question {
        let since = self.span.map(|(_, seconds)| now.saturating_sub(seconds));
        let mut question = Question { since, ..Question::default() };
        match self.subject.clone() {
            Subject::Cluster => {}
            Subject::Namespace(name) => question.namespace = Some(name),
            Subject::Workload(Workload { namespace, kind, name }) => {
                question.namespace = Some(namespace);
                question.workload = Some(format!("{kind}/{name}"));
            }
            Subject::Service(service) => question.target = Some(Target::Service(service)),
            Subject::Domain(name) => question.target = Some(Target::Suffix(name)),
            Subject::Name(name) => question.target = Some(Target::Name(name)),
            Subject::Address(address) => question.target = Some(Target::Address(address)),
        }
        question
    }
}

/// The link that explains a name as its latest pod would resolve it.
pub fn explain_link(used: &Use) -> Option<String> {
    let namespace = Some(used.workload.namespace.as_str()).filter(|name| !name.is_empty());
    let pod = namespace.and(used.pods.first()).map(|pod| pod.name.as_str());
    let parameters = [("name", Some(used.name.as_str())), ("namespace", namespace), ("pod", pod)];
    (used.name != OTHER_NAMES).then(|| link("/explain", &parameters))
}

#[cfg(test)]
mod tests;

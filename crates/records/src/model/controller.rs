//! The workload that a pod belongs to, read from the pod alone.

/// A CronJob's Job is named after its scheduled minute, and starts its pods within this many.
const MAX_JOB_MINUTES: u32 = 30 * 24 * 60;

/// The longest kind and name that the API server takes.
const MAX_KIND: usize = 63;
const MAX_NAME: usize = 253;

/// This is the object that people deploy, such as a Deployment and not its ReplicaSet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Controller {
    /// The kind is such as `Deployment`.
    pub kind: String,
    /// It is in the pod's namespace.
    pub name: String,
}

impl Controller {
    /// Takes the kind and name of a pod's owner, its label `pod-template-hash`, and when the pod
    /// was created. It returns `None` if the pod is a workload by itself.
    pub fn of(
        kind: &str,
        name: &str,
        template_hash: Option<&str>,
        created: Option<u32>,
    ) -> Option<Self> {
        let is_scheduled_minute = |text: &str| {
            let age = |minute| (created.unwrap_or_default() / 60 + 1).checked_sub(minute);
            let is_recent = |minute| age(minute).is_some_and(|age| age <= MAX_JOB_MINUTES);
            text.len() == 8 && text.parse().is_ok_and(|it| created.is_none() || is_recent(it))
        };
        let (kind, name) = match (kind, name.rsplit_once('-')) {
            ("ReplicaSet", Some((stem, hash))) if template_hash == Some(hash) => {
                ("Deployment", stem)
            }
            ("Job", Some((stem, minute))) if is_scheduled_minute(minute) => ("CronJob", stem),
            // A static pod names its node. The other two kinds stand for pods that have no owner.
            ("Node" | "Pod" | "Address", _) => return None,
            _ => (kind, name),
        };
        let is_sound = (1..=MAX_KIND).contains(&kind.len())
            && kind.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && (1..=MAX_NAME).contains(&name.len());
        is_sound.then(|| Self { kind: kind.into(), name: name.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_names_its_workload() {
        let created = Some(29_000_000 * 60 + 5);
        for (kind, name, expected) in [
            ("ReplicaSet", "my-web-5d4f", Some("Deployment/my-web")),
            ("ReplicaSet", "my-web", Some("ReplicaSet/my-web")),
            ("Job", "nightly-29000000", Some("CronJob/nightly")),
            ("Job", "backup-20240101", Some("Job/backup-20240101")),
            ("StatefulSet", "db", Some("StatefulSet/db")),
            ("Node", "a", None),
            ("a/b", "c", None),
        ] {
            let found = Controller::of(kind, name, Some("5d4f"), created);
            assert_eq!(found.map(|it| format!("{}/{}", it.kind, it.name)).as_deref(), expected);
        }
    }
}

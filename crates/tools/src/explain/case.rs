//! One question for the record logic, and the findings that any form of name may need.

use portolan_corefile::config::PodMode;
use portolan_records::{Address, Dashed, Key, Kind};
use portolan_wire::{Name, Section, Type};

use super::catalog::Catalog;
use super::finding::{Cause, Finding, key_text, label_texts, listed};
use super::nearest::{self, service_name};

/// A question for the record logic, and how it went.
pub struct Case<'a> {
    pub catalog: &'a Catalog<'a>,
    pub name: Name<'a>,
    pub qtype: Type,
    pub zone: String,
    pub exists: bool,
    pub answered: bool,
}

impl Case<'_> {
    /// The finding for a name that exists, but has no record of the type.
    pub fn other_types(&self) -> Finding {
        let has = |&qtype: &Type| {
            self.catalog.served.ask(self.name, qtype).1.section(Section::Answer).next().is_some()
        };
        let usual = [Type::A, Type::AAAA, Type::SRV, Type::PTR, Type::TXT, Type::NS, Type::SOA];
        let types: Vec<_> = usual.into_iter().filter(has).collect();
        let (asked, other_family) = match self.qtype {
            Type::A => ("IPv4", Some(("IPv6", Type::AAAA))),
            _ => ("IPv6", (self.qtype == Type::AAAA).then_some(("IPv4", Type::A))),
        };
        match other_family.filter(|(_, other)| types.contains(other)) {
            Some((family, other)) => Cause::WrongFamily
                .because(format!("The name has only {family} addresses, and {} asks for {asked}.", self.qtype))
                .cure(format!(
                    "Ask for {other}; clients that ask for both types are not harmed. For {asked} \
                     too, a Service needs `ipFamilyPolicy: PreferDualStack` in a dual-stack cluster."
                )),
            None if types.is_empty() => Cause::OnlyNamesBelow
                .because("The name has no records. It exists only because there are names below it.")
                .cure(format!("A Service's name is SERVICE.NAMESPACE.svc.{}.", self.zone)),
            None => Cause::WrongType
                .because(format!("The name exists, but has no {} record.", self.qtype))
                .cure(format!("Its types are {}.", listed(types))),
        }
    }

    pub fn no_name(&self) -> Finding {
        Cause::NoSuchName.because("The name has none of the forms that names in this zone have.").cure(
            "Use SERVICE.NAMESPACE.svc and the cluster's domain, with HOSTNAME or _PORT._PROTOCOL \
             ahead of it if you need one.",
        )
    }

    pub fn typo(&self) -> Option<Finding> {
        nearest::service(self.catalog, &label_texts(self.name.labels()), &self.zone)
    }

    pub fn no_service(&self, key: &Key, below: &[&str]) -> Finding {
        let (Self { catalog, zone, .. }, Key { namespace, name }) = (self, key);
        let missing = format!("There is no Service {name} in the namespace {namespace}.");
        if let slices @ [_, ..] = catalog.slices_of(key) {
            let slices = listed(slices.iter().map(|slice| &slice.key.name));
            return Cause::SliceWithoutService
                .because(format!("{missing} Its EndpointSlices ({slices}) give no record alone."))
                .cure(format!("Create the Service {}.", key_text(key)));
        }
        let namesakes: Vec<_> =
            catalog.all.services.keys().filter(|other| other.name == *name).collect();
        if !namesakes.is_empty() && catalog.all.namespaces.contains(namespace) {
            let ahead: String = below.iter().map(|label| format!("{label}.")).collect();
            let homes = listed(namesakes.iter().map(|other| &other.namespace));
            let meant = service_name(namesakes[0], zone);
            return Cause::OtherNamespace
                .because(format!("{missing} There is one in {homes}."))
                .cure(format!("Name its namespace: {ahead}{meant}."))
                .about(namesakes.into_iter().take(1));
        }
        let as_pod = catalog.endpoints().filter(|(service, endpoint)| {
            service.namespace == *namespace && endpoint.pod.as_ref() == Some(name)
        });
        if let Some((service, endpoint)) = as_pod.min_by_key(|(_, found)| found.hostname.is_none())
            && let Some(label) = catalog.label(endpoint)
        {
            return Cause::PodAsService
                .because(format!(
                    "{missing} That is a pod, and a pod has names only below a Service."
                ))
                .cure(format!("Use {label}.{}.", service_name(service, zone)))
                .about([service]);
        }
        self.typo().or_else(|| catalog.no_such_namespace(namespace)).unwrap_or_else(|| {
            let neighbours =
                catalog.all.services.keys().filter(|other| other.namespace == *namespace);
            let cure = match listed(neighbours.map(|other| &other.name)) {
                none if none.is_empty() => "Create it: the namespace has no Services.".to_owned(),
                some => format!("Create it, or use one that is there: {some}."),
            };
            Cause::NoSuchService.because(missing).cure(cure)
        })
    }

    pub fn pod(&self, label: &str, namespace: &str) -> Finding {
        let catalog = self.catalog;
        let address = Dashed::parse(label.as_bytes());
        let by_address = |found: &Address| address.is_some_and(|ip| *found == Address::Ip(ip));
        let mut endpoints = catalog.endpoints().filter(|(service, endpoint)| {
            service.namespace == namespace
                && (by_address(&endpoint.address) || endpoint.pod.as_deref() == Some(label))
        });
        let instead = endpoints.find_map(|(service, endpoint)| {
            let label = catalog.label(endpoint).filter(|_| catalog.is_ready(service, endpoint))?;
            Some(format!(" This pod already has {label}.{}.", service_name(service, &self.zone)))
        });
        let instead = instead.unwrap_or_default();
        let owners = catalog
            .all
            .pods
            .iter()
            .filter(|pod| address.is_some_and(|ip| pod.addresses.contains(&ip)));
        match (catalog.served.directive.pods, address) {
            (PodMode::Disabled, _) => Cause::PodNamesOff
                .because("Names under `pod` are turned off: `pods` is `disabled`, as it is by default.")
                .cure(format!(
                    "Write `pods verified` or `pods insecure` in the `kubernetes` directive, or pass \
                     --pods. If the server has that, as kubeadm's does, give its Corefile with -conf.{instead}"
                )),
            _ if self.exists && !self.answered => self.other_types(),
            (PodMode::Insecure, Some(_)) if self.exists => Cause::Found
                .because("With `pods insecure`, any address resolves, whether or not a pod has it."),
            (_, Some(address)) if self.exists => {
                let owners = owners.filter(|pod| pod.key.namespace == namespace);
                let owners = listed(owners.map(|pod| key_text(&pod.key)));
                Cause::Found.because(format!("{address} is the address of pod {owners}."))
            }
            (_, None) => Cause::NoSuchPod
                .because(format!("{label} is not an address. Names under `pod` do not use pods' names."))
                .cure(format!("Write the pod's address with dashes, as in 10-244-1-7.{instead}")),
            (_, Some(address)) => (catalog.hidden_namespace(namespace))
                .or_else(|| catalog.no_such_namespace(namespace))
                .or_else(|| {
                    let pod = owners.clone().find(|pod| pod.key.namespace == namespace)?;
                    let (selector, pod) = (catalog.hiding_labels(Kind::Pod, &pod.key)?, key_text(&pod.key));
                    let reason = format!("Pod {pod} is filtered out by `labels {selector}`.");
                    let cure = "Label the pod to match, or widen the selector in the Corefile.";
                    Some(Cause::NoSuchPod.because(reason).cure(cure))
                })
                .unwrap_or_else(|| {
                    let reason = format!("No live pod in {namespace} has the address {address}.");
                    Cause::NoSuchPod.because(reason).cure(
                        match listed(owners.map(|pod| key_text(&pod.key))) {
                            none if none.is_empty() => format!("See: kubectl get pods -n {namespace} -o wide"),
                            owners => format!("It belongs to pod {owners}, so use that namespace."),
                        },
                    )
                }),
        }
    }
}

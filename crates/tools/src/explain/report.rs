//! An explanation, as `-o json` prints it.

use portolan_records::{Key, ServiceKind};
use portolan_wire::{Answer, NameBuf, Rcode, Section, Type};
use serde::{Serialize, Serializer};

use super::catalog::Catalog;
use super::finding::{Finding, address_text, port_text};
use crate::present::RecordText;

#[derive(Serialize)]
pub struct ExplainReport {
    /// With a search path, the name that gave the answer or best explains its lack.
    pub name: String,
    #[serde(rename = "type")]
    pub qtype: String,
    pub status: Status,
    pub search: Option<Search>,
    pub records: Vec<RecordText>,
    pub findings: Vec<Finding>,
    pub services: Vec<ServiceReport>,
}

#[derive(Clone, PartialEq)]
pub enum Status {
    Answered,
    NoData,
    Failed(Rcode),
    Dropped,
    /// The name is for another server.
    NotAsked,
}

#[derive(Serialize)]
pub struct Search {
    pub client: String,
    pub domains: Vec<String>,
    pub ndots: usize,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct Step {
    pub name: String,
    pub status: Status,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceReport {
    pub namespace: String,
    pub name: String,
    pub headless: bool,
    #[serde(rename = "clusterIPs")]
    pub cluster_ips: Vec<String>,
    pub external_name: Option<String>,
    pub ports: Vec<String>,
    pub endpoints: Vec<EndpointReport>,
}

#[derive(PartialEq, Serialize)]
pub struct EndpointReport {
    pub address: String,
    pub ready: bool,
    /// Its label below the Service.
    pub name: Option<String>,
    pub pod: Option<String>,
    pub slice: String,
}

impl ExplainReport {
    pub fn unasked(name: &NameBuf, qtype: Type) -> Self {
        Self {
            name: name.to_string(),
            qtype: qtype.to_string(),
            status: Status::NotAsked,
            search: None,
            records: Vec::new(),
            findings: Vec::new(),
            services: Vec::new(),
        }
    }

    /// `served` is whether any directive took the question.
    pub fn new(name: &NameBuf, qtype: Type, answer: Option<&Answer>, served: bool) -> Self {
        let records = answer.iter().flat_map(|answer| answer.section(Section::Answer));
        let records: Vec<_> = records.map(RecordText::from).collect();
        let status = match answer.map(|answer| answer.rcode) {
            None => Status::Dropped,
            Some(_) if !served => Status::NotAsked,
            Some(Rcode::NOERROR) if records.is_empty() => Status::NoData,
            Some(Rcode::NOERROR) => Status::Answered,
            Some(rcode) => Status::Failed(rcode),
        };
        Self { status, records, ..Self::unasked(name, qtype) }
    }

    pub fn add_service(&mut self, service: ServiceReport) {
        if !self.services.contains(&service) {
            self.services.push(service);
        }
    }
}

impl Status {
    pub fn word(&self) -> String {
        match self {
            Self::Answered => "NOERROR".into(),
            Self::NoData => "NODATA".into(),
            Self::Failed(rcode) => rcode.to_string(),
            Self::Dropped => "DROPPED".into(),
            Self::NotAsked => "OUTSIDE".into(),
        }
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.word())
    }
}

impl ServiceReport {
    pub fn new(catalog: &Catalog<'_>, key: &Key) -> Option<Self> {
        let service = catalog.all.services.get(key)?;
        let endpoints = catalog.slices_of(key).iter().flat_map(|slice| {
            slice.endpoints.iter().map(|endpoint| EndpointReport {
                address: address_text(&endpoint.address),
                ready: catalog.is_ready(key, endpoint),
                name: catalog.label(endpoint),
                pod: endpoint.pod.clone(),
                slice: slice.key.name.clone(),
            })
        });
        let (cluster_ips, external_name) = match &service.kind {
            ServiceKind::ClusterIp(ips) => (ips.iter().map(ToString::to_string).collect(), None),
            ServiceKind::Headless => (Vec::new(), None),
            ServiceKind::ExternalName(target) => (Vec::new(), Some(target.clone())),
        };
        Some(Self {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            headless: service.kind == ServiceKind::Headless,
            cluster_ips,
            external_name,
            ports: service.ports.iter().map(port_text).collect(),
            endpoints: endpoints.collect(),
        })
    }
}

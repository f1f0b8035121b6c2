//! Compares a server's answer with what the cluster requires.

use std::collections::HashSet;
use std::fmt;

use portolan_records::Conformance;
use portolan_wire::{Rcode, Record, Section, Type};
use serde::Serialize;

use super::checks::{Check, Data, Wanted};
use crate::asker::{Asker, Heard};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Difference {
    pub name: String,
    #[serde(rename = "type")]
    pub rtype: String,
    /// What is wrong other than the records: the response code, or that there was no reply.
    pub problem: Option<String>,
    pub missing: Vec<String>,
    pub unexpected: Vec<String>,
}

impl Check {
    pub async fn run(&self, asker: &Asker) -> Option<Difference> {
        let mut found = match asker.ask(self.name.as_name(), self.qtype).await {
            Ok(heard) => {
                let mut found = self.compare(&heard);
                if found.problem.is_none() {
                    found.problem = self.follow_chosen_names(&heard, asker).await;
                }
                found
            }
            Err(problem) => Difference { problem: Some(problem), ..Difference::default() },
        };
        (found.name, found.rtype) = (self.name.to_string(), self.qtype.to_string());
        let differs = found.problem.is_some() || found.missing.len() + found.unexpected.len() > 0;
        differs.then_some(found)
    }

    fn compare(&self, heard: &Heard) -> Difference {
        let rcode = heard.answer.rcode;
        let expected = if self.records.is_some() { Rcode::NOERROR } else { Rcode::NXDOMAIN };
        // An alias has the code of its target (RFC 6604).
        let is_alias = self.qtype == Type::CNAME && self.given(heard).next().is_some();
        let problem =
            (rcode != expected && !is_alias).then(|| format!("expected {expected}, got {rcode}"));
        let wanted = self.records.as_deref().unwrap_or_default();
        let (mut missing, mut spare) =
            pair_off(wanted, self.given(heard).map(Data::from).collect());
        if heard.partial {
            missing.clear();
        }
        // An extra address or alias misleads a client. An extra name for a right address does not.
        spare.retain(|data| match self.qtype {
            Type::PTR | Type::TXT => false,
            Type::SRV => self.records.is_none() || is_stale_target(data, wanted),
            _ => true,
        });
        let mut unexpected: Vec<_> = spare.iter().map(Data::to_string).collect();
        unexpected.sort();
        let missing = missing.iter().map(|wanted| wanted.to_string()).collect();
        Difference { problem, missing, unexpected, ..Difference::default() }
    }

    /// The server names an endpoint that has no hostname, and that name must lead back to it.
    async fn follow_chosen_names(&self, heard: &Heard, asker: &Asker) -> Option<String> {
        let address = self.name.as_name().reverse_address()?;
        let qtype = if address.is_ipv4() { Type::A } else { Type::AAAA };
        for wanted in self
            .records
            .iter()
            .flatten()
            .filter(|w| w.conformance == Conformance::RequiredWithAnyHost)
        {
            let chosen = self.given(heard).find(|&record| wanted.accepts_any_host(&record.into()));
            let Some(target) = chosen.and_then(|record| record.target()) else { continue };
            let leads_back = asker.ask(target, qtype).await.is_ok_and(|heard| {
                heard
                    .answer
                    .section(Section::Answer)
                    .any(|record| record.address() == Some(address))
            });
            if !leads_back {
                return Some(format!("its target {target} does not resolve to {address}"));
            }
        }
        None
    }

    fn given<'a>(&self, heard: &'a Heard) -> impl Iterator<Item = Record<'a>> {
        let is_asked =
            |record: &Record<'_>| record.rtype == self.qtype && record.owner == self.name.as_name();
        heard.answer.section(Section::Answer).filter(is_asked)
    }
}

/// Gives the required records that were not given, and the given ones that nothing accounts for.
fn pair_off(wanted: &[Wanted], given: HashSet<Data>) -> (Vec<&Wanted>, Vec<Data>) {
    let known: HashSet<_> = wanted.iter().flat_map(Wanted::readings).collect();
    let mut spare: Vec<_> = given.difference(&known).cloned().collect();
    let mut missing: Vec<_> =
        wanted.iter().filter(|one| one.conformance != Conformance::Extra).collect();
    missing.retain(|one| !one.readings().any(|data| given.contains(&data)));
    missing.retain(|one| {
        let stand_in = spare.iter().position(|data| one.accepts_any_host(data));
        stand_in.map(|index| spare.swap_remove(index)).is_none()
    });
    (missing, spare)
}

/// Whether a spare SRV record has a wrong port for a right target, or names one endpoint too many.
fn is_stale_target(data: &Data, wanted: &[Wanted]) -> bool {
    wanted.iter().any(|one| one.data.parent() == data.parent())
}

impl Wanted {
    fn readings(&self) -> impl Iterator<Item = Data> {
        let other = self.service_port.map(|port| Data { port: Some(port), ..self.data.clone() });
        std::iter::once(self.data.clone()).chain(other)
    }

    fn accepts_any_host(&self, data: &Data) -> bool {
        self.conformance == Conformance::RequiredWithAnyHost
            && self.data.parent() == data.parent()
            && (data.port == self.data.port || data.port == self.service_port)
    }
}

impl Data {
    fn parent(&self) -> Option<&str> {
        self.text.split_once('.').map(|(_, parent)| parent)
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.port.map_or(Ok(()), |port| write!(f, " port {port}"))
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let any_host = if self.conformance == Conformance::RequiredWithAnyHost {
            " (any first label)"
        } else {
            ""
        };
        write!(f, "{}{any_host}", self.data)
    }
}

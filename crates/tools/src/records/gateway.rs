//! The records of a zone of `k8s_gateway`.

use portolan_records::{Claim, Standing};
use portolan_wire::{Name, NameBuf, Type};

use crate::inspect::Inspection;
use crate::present::{RecordText, bare};

const TYPES: [Type; 7] =
    [Type::CNAME, Type::A, Type::AAAA, Type::MX, Type::SRV, Type::TXT, Type::CAA];

/// Gives the records that the server has of a name and type.
type Ask<'a> = dyn Fn(&NameBuf, Type) -> Vec<RecordText> + 'a;

pub struct Listing<'a> {
    pub zone: NameBuf,
    /// The name server, if it is in the zone.
    server: Option<String>,
    /// The claims that are served, in order of name.
    claims: Vec<Claim<'a>>,
}

/// The zones of every `k8s_gateway`.
pub fn zones(inspection: &Inspection) -> impl Iterator<Item = Name<'_>> {
    let directives = inspection.config.blocks.iter().filter_map(|block| block.k8s_gateway.as_ref());
    directives.flat_map(|directive| directive.zones.iter())
}

impl<'a> Listing<'a> {
    /// `None` if the zone is not one of `k8s_gateway`. With none named, `kubernetes` comes first.
    pub fn of(
        inspection: &'a Inspection,
        zone: Option<&NameBuf>,
        namespace: Option<&str>,
    ) -> Option<Self> {
        let zone = match zone {
            Some(zone) if inspection.serving(zone).is_none() => zone.as_name().to_lowercase(),
            None if inspection.all_served().next().is_none() => zones(inspection).next()?.to_buf(),
            _ => return None,
        };
        let mut gateways =
            (0..inspection.config.blocks.len()).filter_map(|block| inspection.gateway(block));
        let (directive, mut claims) = gateways.find(|(own, _)| own.zones.0.contains(&zone))?;
        let is_in_zone =
            |name: NameBuf| directive.zones.closest(name.as_name()) == Some(zone.as_name());
        claims.retain(|claim| {
            claim.standing == Standing::Served
                && namespace.is_none_or(|own| own == claim.object.key.namespace)
                && claim.name.parse().is_ok_and(is_in_zone)
        });
        let server = match directive.apex.strip_suffix('.') {
            Some(full) => full.to_owned(),
            None => format!("{}.{}", directive.apex, bare(zone.as_name())),
        };
        let server = server.parse().is_ok_and(is_in_zone).then_some(server);
        Some(Self { server, zone, claims })
    }

    pub fn records(&self, ask: &Ask<'_>) -> impl Iterator<Item = RecordText> {
        let mut names = Vec::from_iter(self.claims.iter().map(|claim| &claim.name));
        names.dedup();
        names.retain(|name| Some(*name) != self.server.as_ref());
        let names = self.server.iter().chain(names).filter_map(|name| name.parse::<NameBuf>().ok());
        let own = [Type::SOA, Type::NS].into_iter().flat_map(move |rtype| ask(&self.zone, rtype));
        own.chain(
            names.flat_map(move |name| TYPES.into_iter().flat_map(move |rtype| ask(&name, rtype))),
        )
    }

    /// A flattened alias has no record to list, as its addresses come from an upstream.
    pub fn comments(&self, ask: &Ask<'_>) -> Vec<String> {
        let flattened = |claim: &Claim<'_>| {
            let (target, name) = (claim.alias()?, claim.name.parse().ok()?);
            let lacks = |types: &[Type]| types.iter().all(|rtype| ask(&name, *rtype).is_empty());
            let is_flattened = name == self.zone || !lacks(&TYPES[3..]);
            (is_flattened && lacks(&TYPES[..3]))
                .then(|| format!("{name} has the addresses of {target}"))
        };
        self.claims.iter().filter_map(flattened).collect()
    }
}

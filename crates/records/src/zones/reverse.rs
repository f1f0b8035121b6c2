//! Reverse names: the PTR records of an address, and the names above them.

use std::net::IpAddr;

use portolan_wire::{Name, Type};
use smallvec::SmallVec;

use super::reply::{Found, Reply, join, join_host};
use crate::state::{Compiled, Form};
use crate::{Dashed, State};

/// Names are sorted on the stack, so their number has a limit. Only a node's address, shared by
/// every pod on the host's network, comes near it.
const MAX_NAMES: usize = 64;

/// Addresses that are examined to tell whether a partial name exists. If there are more, it does.
const MAX_EXAMINED: usize = 32;

/// Why an address has a name, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A cluster IP or an external address of a Service.
    Front,
    Hostname,
    Headless,
    HostnameBehindClusterIp,
    BehindClusterIp,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pointer<'a> {
    pub role: Role,
    /// The Service's label and its namespace's.
    pub service: [&'a [u8]; 2],
    /// Empty if the address is the name.
    pub host: &'a [u8],
}

impl Pointer<'_> {
    fn namespace(&self) -> &[u8] {
        self.service[1]
    }

    /// A headless name hides only names of its own namespace, since whoever may write an
    /// EndpointSlice can list any address in it.
    fn displaces(&self, other: &Self) -> bool {
        match self.role {
            Role::Front => other.role != Role::Front,
            Role::Hostname | Role::Headless => {
                other.role > Role::Headless && self.namespace() == other.namespace()
            }
            Role::HostnameBehindClusterIp | Role::BehindClusterIp => false,
        }
    }
}

/// The names to give for one address, best first.
#[derive(Default)]
struct BestNames<'a>(SmallVec<[Pointer<'a>; MAX_NAMES + 1]>);

impl<'a> BestNames<'a> {
    fn offer(&mut self, new: Pointer<'a>) {
        let names = &mut self.0;
        if names.iter().any(|name| *name == new || name.displaces(&new)) {
            return;
        }
        names.retain(|name| !new.displaces(name));
        names.insert(names.partition_point(|name| *name < new), new);
        if names.len() > MAX_NAMES {
            // Each namespace keeps its best name, so that another cannot crowd it out.
            let is_spare = |&at: &usize| {
                names[..at].iter().any(|better| better.namespace() == names[at].namespace())
            };
            let dropped = (0..names.len()).rfind(is_spare).unwrap_or(MAX_NAMES);
            names.remove(dropped);
        }
    }
}

/// The names that `address` has under `service`, in the cluster zone.
pub(super) fn cluster_pointers<'a>(
    service: Compiled<'a>,
    address: IpAddr,
    found: &mut dyn FnMut(Pointer<'a>),
) {
    let headless = service.form == Form::Headless;
    if !headless && service.addresses.contains(address) {
        return found(Pointer { role: Role::Front, service: service.labels(), host: &[] });
    }
    for (host, is_hostname) in service.details().endpoints.hosts_at(address) {
        let role = match (headless, is_hostname) {
            (true, true) => Role::Hostname,
            (true, false) => Role::Headless,
            (false, true) => Role::HostnameBehindClusterIp,
            (false, false) => Role::BehindClusterIp,
        };
        found(Pointer { role, service: service.labels(), host: host.name });
    }
}

/// `pointers` tells the names that an address has under a Service. They end in `suffix`.
pub(super) fn answer<'a>(
    state: &'a State,
    reply: &mut Reply<'_>,
    suffix: Name<'_>,
    pointers: impl Fn(Compiled<'a>, IpAddr, &mut dyn FnMut(Pointer<'a>)),
) -> Found<'static> {
    let has_name = |address| {
        state.services_near(address).any(|service| {
            let mut any = false;
            pointers(service, address, &mut |_| any = true);
            any
        })
    };
    let Some(address) = reply.name.reverse_address() else {
        let mut examined = 0;
        return Found::name_if(reply.name.reverse_prefix().is_some_and(|(prefix, nibbles)| {
            state.any_address_within(prefix, nibbles, |address| {
                examined += 1;
                examined > MAX_EXAMINED || has_name(address)
            })
        }));
    };
    if reply.qtype != Type::PTR {
        return Found::name_if(has_name(address));
    }

    let mut best = BestNames::default();
    for service in state.services_near(address) {
        pointers(service, address, &mut |pointer| best.offer(pointer));
    }
    let mut names =
        best.0.iter().filter_map(|&Pointer { role, service: [name, namespace], host }| {
            match (role, host) {
                (Role::Front, _) => join(&[name, namespace], suffix),
                (_, []) => join(&[Dashed::new(address).as_bytes(), name, namespace], suffix),
                _ => join_host(host, join(&[name, namespace], suffix)?.as_name()),
            }
        });
    names.all(|name| reply.answer(&[name.as_name().as_bytes()]));
    Found::name_if(!best.0.is_empty())
}

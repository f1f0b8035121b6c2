//! What goes wrong in each scenario, and when.

use anyhow::Result;
use portolan_wire::{Rcode, Type};

use super::faults::{self, fail_if, fail_type, is_in_node_domain, reject_edns};
use super::rig::Rig;
use super::setup::{Route, Setup};

/// What happens before a round of lookups.
type Round = fn(&mut Rig) -> Result<()>;

pub struct Scenario {
    pub name: &'static str,
    pub rounds: &'static [Round],
    pub setup: Setup,
    /// Portolan must match what CoreDNS did in this easier scenario.
    pub as_good_as: Option<&'static str>,
    /// A reply comes within a second of a timeout, so even a short stall of the machine can
    /// change the outcome. After a timeout it has two more tries, where other scenarios have one.
    pub is_close_call: bool,
}

const fn scenario(name: &'static str, rounds: &'static [Round]) -> Scenario {
    Scenario { name, rounds, setup: Setup::USUAL, as_good_as: None, is_close_call: false }
}

impl Scenario {
    const fn via(self, route: Route, options: &'static str) -> Self {
        Self { setup: Setup { route, options, ..self.setup }, ..self }
    }

    const fn with_reserve(self) -> Self {
        Self { setup: Setup { holds_reserve: true, ..self.setup }, ..self }
            .via(Route::Pair, "policy sequential")
    }

    const fn ttl(self, ttl: u32) -> Self {
        Self { setup: Setup { ttl, ..self.setup }, ..self }
    }

    const fn close_call(self) -> Self {
        Self { is_close_call: true, ..self }
    }
}

/// A round in which nothing has changed. After another, it meets what that one left in the cache.
const SAME: Round = |_| Ok(());

/// Two rounds under one fault: with an empty cache, and with a filled one.
macro_rules! under {
    ($script:expr) => {
        &[|rig| rig.fault($script), SAME]
    };
}

/// The slowest come first, so that the run ends soon after the last has started.
#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    // Upstreams that do not answer.
    scenario("silence, and then recovery", &[|rig| rig.fault(faults::silent), |rig| rig.expire().fault(faults::none)]),
    scenario("silence after answers expired", &[SAME, |rig| rig.expire().fault(faults::silent)]).ttl(1),
    scenario("replies take 2.5 s", &[|rig| rig.fault(faults::slow::<2500>)]),
    scenario("AAAA is dropped", &[|rig| rig.fault(faults::drops_aaaa)]),
    scenario("EDNS is dropped", &[|rig| rig.fault(faults::drops_edns)]),
    scenario("TCP hangs", &[|rig| rig.fault(faults::hangs_on_tcp)]),
    scenario("each first query is lost", under!(faults::loses_first_query)).close_call(),
    scenario("each name stalls for 3 s", under!(faults::stalls::<3000>)).close_call(),
    scenario("the port is closed", &[|rig| rig.public.close()]),
    scenario("TCP is refused", &[|rig| rig.public.refuse_tcp(), SAME]),

    // The API server.
    scenario("the API server is away", &[SAME, |rig| { rig.relay.close(); rig.expire(); Ok(()) }]),
    scenario("a replica never synced", &[Rig::restart_without_api, SAME]),
    Scenario {
        setup: Setup { keeps_snapshot: true, ..Setup::USUAL },
        as_good_as: Some("all is well"),
        ..scenario("a replica serves its snapshot", &[Rig::restart_without_api, SAME])
    },

    // Answers that change.
    scenario("new addresses", &[SAME, |rig| rig.renumber()?.expire().fault(faults::none)]).ttl(1),
    scenario("new addresses take 1.9 s", &[SAME, |rig| rig.renumber()?.expire().fault(faults::slow::<1900>)]).ttl(1).close_call(),
    scenario("new addresses, and each first query is lost", &[SAME, |rig| rig.renumber()?.expire().fault(faults::loses_first_query)]).ttl(1).close_call(),
    scenario("new addresses with TTL 0", &[SAME, |rig| rig.renumber().map(drop)]).ttl(0),
    scenario("a reload changes the upstreams", &[SAME, Rig::replace_upstreams]),
    scenario("a CNAME comes alone for a while", &[|rig| rig.fault(faults::cuts_chain), |rig| rig.expire().fault(faults::none)]),

    // Two upstreams.
    scenario("the first in sequence takes 0.35 s", under!(faults::slow::<350>)).with_reserve().close_call(),
    scenario("the first in sequence takes 1.5 s", under!(faults::slow::<1500>)).with_reserve().close_call(),
    scenario("the first in sequence is slow and ignores probes", under!(faults::slow_and_unprobed::<1500>)).with_reserve().close_call(),
    scenario("the first in sequence is silent", &[|rig| { rig.public.set_silent(true); Ok(()) }, SAME]).via(Route::Pair, "policy sequential"),
    scenario("one of two is closed", &[|rig| rig.public.close(), SAME]).via(Route::Pair, ""),

    // Error codes.
    scenario("SERVFAIL", under!(|it| fail_if(true, Rcode::SERVFAIL, it))),
    scenario("REFUSED", under!(|it| fail_if(true, Rcode::REFUSED, it))),
    scenario("REFUSED once", under!(|it| fail_if(it.times_asked == 1, Rcode::REFUSED, it))),
    scenario("SERVFAIL for AAAA", under!(|it| fail_type(Type::AAAA, Rcode::SERVFAIL, it))),
    scenario("SERVFAIL for A", under!(|it| fail_type(Type::A, Rcode::SERVFAIL, it))),
    scenario("NXDOMAIN for AAAA", under!(|it| fail_type(Type::AAAA, Rcode::NXDOMAIN, it))),
    scenario("NOTIMP for AAAA", under!(|it| fail_type(Type::AAAA, Rcode::NOTIMP, it))),
    scenario("SERVFAIL for the node's domain", under!(|it| fail_if(is_in_node_domain(it), Rcode::SERVFAIL, it))),
    scenario("FORMERR for EDNS", under!(|it| reject_edns(Rcode::FORMERR, it))),
    scenario("NOTIMP for EDNS", under!(|it| reject_edns(Rcode::NOTIMP, it))),
    scenario("SERVFAIL for EDNS", under!(|it| reject_edns(Rcode::SERVFAIL, it))),

    // Odd replies.
    scenario("every UDP reply is truncated", under!(faults::truncates_udp)),
    scenario("TC is set over TCP", under!(faults::truncates_tcp)),
    scenario("UDP replies are too large", under!(faults::ignores_udp_size)),
    scenario("addresses come ahead of their CNAME", under!(faults::reverses_chain)),
    scenario("denials have no SOA", under!(faults::omits_soa)),
    scenario("a referral for the node's domain", under!(faults::refers_node_domain)),

    // Upstreams that work.
    scenario("all is well", &[SAME, SAME]),
    scenario("replies take 1.5 s", under!(faults::slow::<1500>)).close_call(),
    Scenario { setup: Setup { directives: "autopath pod.conf", ..Setup::USUAL }, ..scenario("autopath", &[SAME, SAME]) },
    scenario("through CoreDNS", under!(faults::slow::<50>)).via(Route::CoreDns, ""),
    scenario("through CoreDNS with force_tcp", under!(faults::slow::<350>)).via(Route::CoreDns, "force_tcp"),
    scenario("through Unbound", under!(faults::slow::<50>)).via(Route::Unbound, ""),
    scenario("through Unbound with prefer_udp", &[SAME, SAME]).via(Route::Unbound, "prefer_udp"),
    scenario("through Unbound over TLS", under!(faults::slow::<50>)).via(Route::UnboundOverTls, ""),
];

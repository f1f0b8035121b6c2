//! How a scenario's server and upstreams are configured.

pub struct Setup {
    pub route: Route,
    /// More options for the root's `forward`.
    pub options: &'static str,
    /// More directives for the root's block.
    pub directives: &'static str,
    /// The TTL of the upstreams' first addresses.
    pub ttl: u32,
    /// The first upstream always answers in time, so the second must hear of no name.
    pub holds_reserve: bool,
    pub keeps_snapshot: bool,
}

impl Setup {
    pub const USUAL: Self = Self {
        route: Route::Direct,
        options: "",
        directives: "",
        ttl: 300,
        holds_reserve: false,
        keeps_snapshot: false,
    };
}

/// What the root's `forward` names. Real servers pass questions on to the scripted upstream.
#[derive(Clone, Copy)]
pub enum Route {
    Direct,
    /// The scripted upstream, and then one that has no fault.
    Pair,
    CoreDns,
    Unbound,
    UnboundOverTls,
}

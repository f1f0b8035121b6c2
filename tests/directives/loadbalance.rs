use std::collections::BTreeSet;

use crate::support::Server;

#[test]
fn preferred_networks_lead_in_order_and_take_turns_within() {
    let server = Server::with(
        "loadbalance round_robin {
            prefer 198.51.100.0/24 192.0.2.0/25
        }
        hosts /dev/null {
            192.0.2.200 web.test
            192.0.2.1 web.test
            198.51.100.1 web.test
            198.51.100.2 web.test
        }",
    );
    let orders = (0..200).map(|_| server.ask("web.test A").replace("; web.test. 3600 IN A", ""));
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(orders)),
        [
            "NOERROR aa 198.51.100.1 198.51.100.2 192.0.2.1 192.0.2.200",
            "NOERROR aa 198.51.100.2 198.51.100.1 192.0.2.1 192.0.2.200"
        ]
    );
}

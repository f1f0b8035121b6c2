use std::collections::BTreeSet;

use crate::support::Server;

#[test]
fn preferred_networks_lead_in_order_and_are_shuffled_within() {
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

#[test]
fn a_cut_answer_has_the_preferred_addresses_and_a_sample_of_the_rest() {
    let entries =
        String::from_iter((0..600).map(|n| format!("10.0.{}.{} web.test\n", n / 200, n % 200)));
    let server = Server::with(&format!(
        "loadbalance {{\nprefer 10.0.2.199/32\n}}\nhosts /dev/null {{\n{entries}}}"
    ));
    let mut seen = BTreeSet::new();
    // Each has 250 of the 600, so the chance that any is never seen is below 1e-20.
    for _ in 0..100 {
        let reply = server.ask("web.test A");
        let addresses =
            Vec::from_iter(reply.split("; web.test. 3600 IN A ").skip(1).map(String::from));
        assert_eq!((addresses[0].as_str(), addresses.len() < 300), ("10.0.2.199", true));
        seen.extend(addresses);
    }
    assert_eq!(seen.len(), 600);
}

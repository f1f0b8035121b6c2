use portolan_records::{
    Claimant, DeclaredRecords, GatewayOptions, GatewayRules, GatewayZones, Key, Kind, Object,
    Store, Verdict,
};
use portolan_wire::{Answer, Class, NameBuf, Question, Type};

#[test]
fn a_wildcard_does_not_catch_outside_names_on_their_search_path() {
    let name = |text: &str| text.parse::<NameBuf>().unwrap();
    let targets = vec!["192.0.2.1".into()];
    let records =
        DeclaredRecords { name: "*.home.test".into(), rtype: "A".into(), ttl: 0, targets };
    let key = Key { namespace: "red".into(), name: "all".into() };
    let object = Claimant { records: vec![records], ..Claimant::new(Kind::DnsEndpoint, key) };
    let rules = GatewayRules {
        zones: vec!["test".into()],
        kinds: vec![Kind::DnsEndpoint],
        ..Default::default()
    };
    let store =
        Store::default().with_gateways(vec![rules]).filled([Object::Claimant(object.into())]);

    for (search, asked, expected) in [
        ("other.test", "example.org.home.test", Verdict::Answered),
        ("home.test", "example.org.home.test", Verdict::Missing),
        ("home.test", "printer.home.test", Verdict::Answered),
        ("lab.home.test", "example.org.lab.home.test", Verdict::Missing),
        ("lab.home.test", "a.b.home.test", Verdict::Answered),
    ] {
        let zones = GatewayZones::new(GatewayOptions {
            zones: vec![name("test")],
            table: 0,
            apex: "dns".into(),
            secondary: None,
            ttl: 5,
            search_domains: vec![name(search)],
            own_addresses: Vec::new(),
        });
        let (asked, state) = (name(asked), store.reader().load());
        let question = Question { name: asked.as_name(), qtype: Type::A, class: Class::IN };
        let (verdict, _) = zones.answer(&state, None, question, false, &mut Answer::default());
        assert_eq!(verdict, expected, "{asked} with the search domain {search}");
    }
}

use super::*;

#[test]
fn every_view_comes_back_from_its_link() {
    let hostile = r#"a&since=1h#%2F/../"><b>\032+.example"#;
    for subject in [
        Subject::Cluster,
        Subject::Namespace(String::new()),
        Subject::Workload(Workload::new("shop", "Deployment", "web")),
        Subject::Workload(Workload::new("", Workload::ADDRESS, "fd00::1")),
        Subject::Service(Service { namespace: "data".into(), name: hostile.into() }),
        Subject::Domain(hostile.into()),
        Subject::Name(hostile.into()),
        Subject::Name(String::new()),
        Subject::Address("2001:db8::1".parse().unwrap()),
    ] {
        let chosen =
            View { subject: subject.clone(), span: Some(SPANS[2]), trouble: true, skip: 9 };
        for view in [View::of(subject), chosen] {
            let link = view.link();
            let query = link.split_once('?').map_or("", |(_, query)| query);
            assert_eq!(View::parse(&Parameters::parse(query)).unwrap(), view, "{link}");
        }
    }
}

#[test]
fn a_link_cannot_name_a_path_on_the_api_server() {
    for query in ["namespace=..", "namespace=a/services/b/proxy%3F", "workload=../Pod/a"] {
        assert!(View::parse(&Parameters::parse(query)).is_err(), "{query}");
    }
}

#[test]
fn a_name_is_grouped_under_its_domain() {
    for (name, domain) in [
        ("api.eu.pay.example", "pay.example"),
        ("pay.example", "pay.example"),
        ("localhost", "localhost"),
        ("www.shop.co.uk", "shop.co.uk"),
        (r"www.a\.b.example", r"a\.b.example"),
        (r"a\\.b.example", "b.example"),
    ] {
        assert_eq!(domain_of(name), domain);
    }
}

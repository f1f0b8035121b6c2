use super::*;

const BASE: &str = "a.example:53 {
    bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__
    forward . __PILLAR__CLUSTER__DNS__ {
        force_tcp
    }
    health __PILLAR__LOCAL__DNS__:8080
    prometheus __PROMETHEUS__ENDPOINT__
}
.:53 {
    forward . __PILLAR__UPSTREAM__SERVERS__ {
\t\tforce_tcp
    }
}";

/// Renders the template with these files as the ConfigMap, and gives its words.
fn render(addresses: &[&str], files: &[(&str, &str)]) -> Result<String> {
    let folder = tempfile::tempdir()?;
    files.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
    let template = Template {
        base: PathBuf::new(),
        corefile: PathBuf::new(),
        kube_dns: folder.path().into(),
        upstream_service: "kube-dns-upstream".into(),
        prometheus: ":9253".into(),
        addresses: addresses.iter().map(|address| address.parse().unwrap()).collect(),
        port: 53,
    };
    let central =
        |name: &str| (name == "KUBE_DNS_UPSTREAM_SERVICE_HOST").then(|| "192.0.2.9".into());
    let text = template.render(BASE, &KubeDns::read(folder.path())?, central)?;
    portolan_corefile::parse(&text, 53).map_err(|problems| anyhow::anyhow!("{problems}"))?;
    Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn each_placeholder_is_filled() {
    assert_eq!(
        render(&["192.0.2.1", "192.0.2.2"], &[]).unwrap(),
        "a.example:53 { bind 192.0.2.1 192.0.2.2 forward . 192.0.2.9 { force_tcp } \
         health 192.0.2.1:8080 prometheus :9253 } .:53 { forward . /etc/resolv.conf { force_tcp } }"
    );
    let text = render(&["2001:db8::10"], &[]).unwrap();
    assert!(text.contains("bind 2001:db8::10 f") && text.contains("health [2001:db8::10]:8080"));
}

#[test]
fn the_config_map_adds_stub_domains_and_upstreams_however_it_was_saved() {
    let stubs = "\u{feff}{\r\n\t\"Corp.Example\": [\"192.0.2.53:5353\", \"192.0.2.54\"]\r\n}\r\n";
    let files = [("stubDomains", stubs), ("upstreamNameservers", "[\"192.0.2.8\"]")];
    let text = render(&["192.0.2.1"], &files).unwrap();
    let expected = ".:53 { forward . 192.0.2.8 } Corp.Example:53 { errors cache 30 \
                    bind 192.0.2.1 forward . 192.0.2.53:5353 192.0.2.54 }";
    assert!(text.ends_with(expected), "{text}");
    let empty = render(&["192.0.2.1"], &[("stubDomains", "\n"), ("upstreamNameservers", "null")]);
    assert_eq!(empty.unwrap(), render(&["192.0.2.1"], &[]).unwrap());
}

#[test]
fn a_faulty_config_map_is_refused_with_its_cause() {
    for (file, text, cause) in [
        ("stubDomains", r#"{"a {\n}\nb": ["192.0.2.53"]}"#, "is not a domain"),
        ("stubDomains", r#"{"corp.example": []}"#, "has no server"),
        ("stubDomains", r#"{"corp.example": ["/etc/passwd"]}"#, "write IP or IP:PORT"),
        ("stubDomains", "corp.example: [192.0.2.53]", "stubDomains is not the JSON"),
        ("upstreamNameservers", r#"["dns.example"]"#, "write IP or IP:PORT"),
    ] {
        let error = format!("{:#}", render(&["192.0.2.1"], &[(file, text)]).unwrap_err());
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_stub_domain_that_would_not_load_is_left_out_at_the_start_and_refused_later() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let base = "a.example:53 {\n    bind 192.0.2.1\n}\n";
    fs::write(path("base"), base).unwrap();
    fs::write(path("stubDomains"), r#"{"a.example": ["192.0.2.53"]}"#).unwrap();
    let template = Template {
        base: path("base"),
        corefile: path("Corefile"),
        kube_dns: folder.path().into(),
        upstream_service: String::new(),
        prometheus: String::new(),
        addresses: vec![[192, 0, 2, 1].into()],
        port: 53,
    };
    template.write_first().unwrap();
    assert!(template.write().is_err());
    assert_eq!(fs::read_to_string(path("Corefile")).unwrap(), base);
}

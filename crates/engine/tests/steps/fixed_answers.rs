use crate::support::Server;

#[test]
fn any_takes_only_type_any() {
    Server::with("any\nkubernetes cluster.local").expect(
        r#"a.test ANY => NOERROR; a.test. 8482 IN HINFO "ANY obsoleted" "See RFC 8482"
        web.apps.<svc> A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7"#,
    );
}

#[test]
fn chaos_answers_its_five_names_in_class_ch() {
    let hostname = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    Server::with("chaos \"v 1\" zed amy zed\ntemplate ANY ANY {\nrcode NXDOMAIN\n}").expect(
        &format!(
            r#"version.bind TXT CH => NOERROR; version.bind. 0 CH TXT "v 1"
        VERSION.server TXT CH => NOERROR; VERSION.server. 0 CH TXT "v 1"
        authors.bind TXT CH => NOERROR; authors.bind. 0 CH TXT "amy"; authors.bind. 0 CH TXT "zed"
        hostname.bind TXT CH => NOERROR; hostname.bind. 0 CH TXT "{0}"
        id.server TXT CH => NOERROR; id.server. 0 CH TXT "{0}"
        version.bind TXT => NXDOMAIN aa
        version.bind A CH => NXDOMAIN aa
        other.bind TXT CH => NXDOMAIN aa"#,
            hostname.trim()
        ),
    );
}

#[test]
fn chaos_cuts_a_long_version_to_one_string() {
    let reply = Server::with(&format!("chaos {}", "v".repeat(300))).ask("version.bind TXT CH");
    assert_eq!(reply, format!("NOERROR; version.bind. 0 CH TXT \"{}\"", "v".repeat(255)));
}

//! `file`, `auto` and `root`. The `zones` suite puts the same file before CoreDNS and Knot.

use tempfile::TempDir;

use crate::support::Server;

const FILE: &str = "file tests/steps/example.zone z.test";
const SERVERS: &str = ";; z.test. 300 IN NS ns.z.test.;; z.test. 300 IN NS ns.elsewhere.test.";
const SOA: &str = ";; z.test. 60 IN SOA ns.z.test. admin.z.test. 7 7200 1800 604800 60";
const MAIL: &str = "mail.z.test. 30 IN A 192.0.2.25";
const HOSTS: &str = ";;; mail.z.test. 30 IN A 192.0.2.25;;; mail.z.test. 300 IN AAAA 2001:db8::25";

#[test]
fn each_kind_of_name_gets_its_records() {
    Server::with(FILE).expect(&format!(
        "MAIL.z.test A => NOERROR aa; MAIL.z.test. 30 IN A 192.0.2.25{SERVERS}
        mail.z.test TXT => NOERROR aa{SOA}
        mail.z.test ANY => NOERROR aa; {MAIL}{SERVERS}
        none.z.test A => NXDOMAIN aa{SOA}
        _tcp.z.test A => NOERROR aa{SOA}
        host-3.z.test A => NOERROR aa; host-3.z.test. 300 IN A 192.0.2.103{SERVERS}
        z.test MX => NOERROR aa; z.test. 300 IN MX 10 mail.z.test.; z.test. 300 IN MX 20 mail.z.test.{SERVERS}{HOSTS}
        _smtp._tcp.z.test SRV => NOERROR aa; _smtp._tcp.z.test. 300 IN SRV 0 5 25 mail.z.test.{SERVERS}{HOSTS}
        z.test NS => NOERROR aa{};;; ns.z.test. 300 IN A 192.0.2.53
        z.test SOA => NOERROR aa; z.test. 300 IN SOA ns.z.test. admin.z.test. 7 7200 1800 604800 60{SERVERS}
        z.test A CH => REFUSED ede=21
        other.test A => REFUSED ede=20",
        SERVERS.replace(";;", ";"),
    ));
}

#[test]
fn a_wildcard_covers_only_names_that_have_no_records() {
    Server::with(FILE).expect(&format!(
        "a.b.wild.z.test A => NOERROR aa; a.b.wild.z.test. 300 IN A 192.0.2.80{SERVERS}
        a.wild.z.test AAAA => NOERROR aa{SOA}
        wild.z.test A => NOERROR aa{SOA}
        own.wild.z.test A => NOERROR aa{SOA}
        a.own.wild.z.test A => NXDOMAIN aa{SOA}
        a.app.wild.z.test A => NOERROR aa; a.app.wild.z.test. 300 IN A 192.0.2.80{SERVERS}
        app.wild.z.test A => NOERROR aa; app.wild.z.test. 300 IN A 192.0.2.80{SERVERS}
        a.alias.z.test A => NOERROR aa; a.alias.z.test. 300 IN CNAME mail.z.test.; {MAIL}{SERVERS}"
    ));
}

#[test]
fn aliases_are_followed_in_the_zone_and_out_of_it() {
    let chain = "www.z.test. 300 IN CNAME web.z.test.; web.z.test. 300 IN CNAME mail.z.test.";
    let dname = "old.z.test. 300 IN DNAME wild.z.test.; a.old.z.test. 300 IN CNAME a.wild.z.test.";
    Server::with(&format!("{FILE}\nkubernetes cluster.local")).expect(&format!(
        "www.z.test A => NOERROR aa; {chain}; {MAIL}{SERVERS}
        www.z.test TXT => NOERROR aa; {chain}{SOA}
        www.z.test CNAME => NOERROR aa; www.z.test. 300 IN CNAME web.z.test.{SERVERS}
        dangling.z.test A => NXDOMAIN aa; dangling.z.test. 300 IN CNAME none.z.test.{SOA}
        to-wild.z.test A => NOERROR aa; to-wild.z.test. 300 IN CNAME a.wild.z.test.; a.wild.z.test. 300 IN A 192.0.2.80...
        to-service.z.test A => NOERROR aa; to-service.z.test. 300 IN CNAME web.apps.<svc>; web.apps.<svc> 5 IN A ...
        to-outside.z.test A => NOERROR aa; to-outside.z.test. 300 IN CNAME www.example.
        ping.z.test A => SERVFAIL ede=0
        a.old.z.test A => NOERROR aa; {dname}; a.wild.z.test. 300 IN A 192.0.2.80{SERVERS}
        a.old.z.test CNAME => NOERROR aa; {dname}
        old.z.test A => NOERROR aa{SOA}"
    ));
    let longest = format!("{0}.{0}.{0}.{1}.old.z.test A", "a".repeat(63), "b".repeat(50));
    assert!(Server::with(FILE).ask(&longest).starts_with("YXDOMAIN aa; old.z.test."));
}

#[test]
fn a_delegation_is_a_referral_with_glue() {
    let referral =
        ";; child.z.test. 300 IN NS ns.child.z.test.;;; ns.child.z.test. 300 IN A 192.0.2.54";
    Server::with(FILE).expect(&format!(
        "child.z.test NS => NOERROR{referral}
        ns.child.z.test A => NOERROR{referral}
        a.b.child.z.test DS => NOERROR{referral}
        child.z.test DS => NOERROR aa; child.z.test. 300 IN DS ..."
    ));
}

#[test]
fn minimal_leaves_only_what_was_asked_for() {
    Server::with(&format!("{FILE}\nminimal")).expect(&format!(
        "mail.z.test A => NOERROR aa; {MAIL}
        none.z.test A => NXDOMAIN aa{SOA}
        a.child.z.test A => NOERROR;; child.z.test. 300 IN NS ns.child.z.test.;;; ..."
    ));
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, records) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("@ 9 SOA ns admin 1 2 3 4 5\n{records}\n")).unwrap();
    }
    folder
}

#[test]
fn a_wildcard_reaches_through_names_that_have_no_records() {
    let records = "* A 192.0.2.1\n_key.b.c TXT key\nhost.d A 192.0.2.2\n*.e A 192.0.2.3
x.y.e TXT x\nreal A 192.0.2.4\nx.empty.real TXT x";
    let folder = folder(&[("db", records)]);
    Server::with(&format!("file {}/db z.test", folder.path().display())).expect(
        "b.c.z.test A => NOERROR aa; b.c.z.test. 9 IN A 192.0.2.1
        a.b.c.z.test A => NOERROR aa; a.b.c.z.test. 9 IN A 192.0.2.1
        a.d.z.test AAAA => NOERROR aa;; z.test. 5 IN SOA ...
        a.host.d.z.test A => NOERROR aa; a.host.d.z.test. 9 IN A 192.0.2.1
        e.z.test A => NOERROR aa; e.z.test. 9 IN A 192.0.2.1
        a.y.e.z.test A => NOERROR aa; a.y.e.z.test. 9 IN A 192.0.2.3
        empty.real.z.test A => NOERROR aa;; z.test. 5 IN SOA ...
        a.empty.real.z.test A => NXDOMAIN aa;; z.test. 5 IN SOA ...",
    );
}

#[test]
fn names_fall_through_into_a_zone_and_out_of_it() {
    let files = [
        ("first", "extra.apps.svc A 192.0.2.1\nweb.apps.svc TXT hidden"),
        ("db.cluster.local", "last A 192.0.2.2\napps.svc A 192.0.2.3\nextra.apps.svc TXT hidden"),
    ];
    let folder = folder(&files);
    let directives = format!(
        "kubernetes cluster.local {{\nfallthrough\n}}\nfile first cluster.local {{\nfallthrough\n}}
        auto {{\ndirectory .\n}}\nroot {}",
        folder.path().display()
    );
    Server::with(&directives).expect(
        "extra.apps.<svc> A => NOERROR aa; extra.apps.<svc> 9 IN A 192.0.2.1
        extra.apps.<svc> TXT => NOERROR aa;; cluster.local. 5 IN SOA ns.cluster.local. ...
        web.apps.<svc> TXT => NOERROR aa;; cluster.local. 5 IN SOA ns.dns.cluster.local. ...
        last.cluster.local A => NOERROR aa; last.cluster.local. 9 IN A 192.0.2.2
        none.cluster.local A => NXDOMAIN aa;; ...",
    );
}

#[test]
fn auto_takes_each_zone_from_its_files_name() {
    let files = [
        ("a.test.zone", "@ A 192.0.2.1"),
        ("more/Sub.a.test.zone", "@ A 192.0.2.2"),
        ("..data/b.test.zone", "@ A 192.0.2.3"),
        ("bad.test.zone", "@ A what"),
        ("a.example.zone", "@ A 192.0.2.4"),
    ];
    let folder = folder(&files);
    let path = folder.path().display();
    Server::with(&format!("auto test {{\ndirectory {path} (.*)\\.zone$ {{1}}\n}}")).expect(
        "a.test A => NOERROR aa; a.test. 9 IN A 192.0.2.1
        sub.a.test A => NOERROR aa; sub.a.test. 9 IN A 192.0.2.2
        b.test A => REFUSED ede=20
        bad.test A => REFUSED ede=20
        a.example A => REFUSED ede=20",
    );
}

#[test]
fn one_file_serves_several_zones_and_root_applies_to_hosts_too() {
    let folder = folder(&[("shared", "www A 192.0.2.1")]);
    std::fs::write(folder.path().join("nodes"), "192.0.2.2 node.c.test").unwrap();
    let root = folder.path().display();
    Server::with(&format!("hosts nodes c.test\nfile shared a.test b.test\nroot {root}")).expect(
        "www.a.test A => NOERROR aa; www.a.test. 9 IN A 192.0.2.1
        www.b.test A => NOERROR aa; www.b.test. 9 IN A 192.0.2.1
        node.c.test A => NOERROR aa; node.c.test. 3600 IN A 192.0.2.2",
    );
}

#[test]
fn a_missing_file_is_awaited_only_if_it_would_be_reloaded() {
    Server::with("file /no/such/zone z.test").expect("z.test A => SERVFAIL ede=14");
    let error = Server::load("z.test {\nfile /no/such/zone {\nreload 0\n}\n}").err().unwrap();
    assert!(
        format!("{error:#}").contains("z.test. from /no/such/zone: cannot read it"),
        "{error:#}"
    );
}

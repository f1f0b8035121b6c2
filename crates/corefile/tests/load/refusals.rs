use crate::{in_block, problems};

/// `DIRECTIVES => PART OF THE ONE PROBLEM`.
const REFUSALS: &str = r#"
foward . ::1 => did you mean `forward`?
Errors => did you mean `errors`?
zzz => `portolan -plugins` lists
proxy . ::1 => write `forward` in its place
geoip x => with `incidr` in a `view`
view => must be followed by the view's name
view a / view b => already in this block
view a { / expr / } => must be followed by an expression
view a { / expr type() == "A" / } => text goes in single quotes
view a { / expr type() = 'A' / } => `==` compares
view a { / expr port() == 53 / } => ports are text too
view a { / expr id() == '1' / } => a number is needed
view a { / expr name() / } => true or false is needed
view a { / expr not name() == 'a.' / } => in brackets
view a { / expr name() matches 'a\.b' / } => write a backslash as
view a { / expr name() matches '(' / } => unclosed group
view a { / expr name() == 'a / } => never closed
view a { / expr split(name()) > 3 / } => no function `split`
view a { / expr group(1) == 'a' / } => no function `group`
view a { / expr replace(name(), 'a') == 'b' / } => takes 3 texts
view a { / expr any([1], any([2], true)) / } => cannot hold each other
view a { / expr name() + 1 == 'a' / } => text is needed
view a { / expr incidr(client_ip(), '10.0.0.1') / } => takes a network
view a { / expr id() % 0 == 1 / } => above 0
view a { / expr (true / } => a `)` is missing
view a { / expr true true / } => unexpected `true`
view a { / expr !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!true / } => nested more than 32
loop now => unexpected `now`
any { / x / } => it takes none
cache / cache => already in this block, at Corefile:2
kubernetes { / upstream / } => removed from CoreDNS; delete the line
kubernetes { / tll 5 / } => did you mean `tls` or `ttl`?
kubernetes b { / multicluster a / } => is not one of
kubernetes { / ttl 3601 / } => from 0 to 3600
kubernetes { / pods / } => must be followed by `disabled`, `insecure` or `verified`
kubernetes { / tls a b / } => must be followed by a path
kubernetes { / labels a=b=c / } => the label selector is not valid
kubernetes { / namespaces a,b / } => is not a namespace
kubernetes { / namespaces a / namespace_labels b / } => not both
kubernetes { / endpoint ftp://a / } => is not a URL
kubernetes in-addr.arpa => not a reverse one
kubernetes { / fallthrough a..b / } => empty label
k8s_external => needs a `kubernetes` directive
autopath => must be followed by `@kubernetes`
autopath @erratic => is not `@kubernetes`
forward . => must be followed by an upstream
forward . 10.0.0.256 => is not an upstream
forward . 10.0.0.0/8 => is not an upstream
forward . 192.0.2.1,192.0.2.2 => is not an upstream
forward . 192.0.2.1:0 => its port is 0
forward . 192.0.2.1%a.test => after `tls://`
forward . https://192.0.2.1/resolve => always `/dns-query`
forward . https://192.0.2.1 { / doh_method PUT / } => is not `GET` or `POST`
forward . a b c d e f g h i j k l m n o p => at most 15
forward . tls://192.0.2.1%a { / tls_servername b / } => not both
forward . ::1 { / force_tcp yes / } => unexpected `yes`
forward . ::1 { / force_tcp { / x / } / } => it takes none
forward . ::1 { / expire 10 / } => write a number and a unit
forward . ::1 { / failover NOERROR / } => cannot list it
forward . ::1 { / next NXDOMIAN / } => did you mean `NXDOMAIN`?
forward . ::1 { / health_check 1s domain / } => must be followed by a domain name
cache 30s => is not a whole number
cache { / prefetch 1 1m 5% / } => from 10% to 90%
cache { / servfail 6m / } => the most is 300s
cache { / serve_stale 1h immediate 1.5s / } => whole number of seconds
cache { / disable all / } => is not `success` or `denial`
loadbalance weighted => must be followed by a path
loadbalance weighted a / loadbalance { / prefer 10.0.0.0/8 / } => keep one
kubernetes { / zonal / noendpoints / } => delete it or `noendpoints`
header => needs a rule
header { / response set tc / } => is not `aa`, `ra` or `rd`
cancel 0s => the least is
trace jaeger a:1 => is not `zipkin` or `datadog`
tls { / acme a.test / } => cert-manager
dnstap listen /a => let the receiver listen
dnstap udp://a:1 => write a path
dnstap /a full 1 0 => from 1 to 4096
loadbalance { / prefer 10.0.0.0/33 / } => is not a network
bufsize 511 => from 512 to 4096
bind 10.0.0.256 => is not an IP address or the name of an interface
health 8080 => write `:PORT`
reload 1s => the least is 2s
timeouts => needs `read`
timeouts { / maxtcpqueries 0 / } => from 1 to
log { / class errors / } => is not `success`
errors /var/log/errors => unexpected
hosts { / fallthough / } => did you mean `fallthrough`?
hosts { / a.test 192.0.2.1 / } => write `ADDRESS NAME...`
hosts { / 192.0.2.1 / } => must be followed by a domain name
hosts { / fallthrough_unsupported / } => needs `fallthrough` too
acl { / deny / } => it takes allow, block, filter, drop
acl { / allow 10.0.0.0/8 / } => is not `type` or `net`
acl { / allow net 10.0.0.0/40 / } => is not an address or a network
acl { / allow type / } => must be followed by a record type
dns64 64:ff9b::/100 => a multiple of 8
rewrite => must be followed by `name`
rewrite edns0 subnet set 33 56 => from 0 to 32
rewrite edns0 local set 0x10000 a => is not an option's code
rewrite edns0 local set 1 0xabc => two hexadecimal digits
rewrite edns0 local set 1 {client} => the variables are
rewrite class IN XX => is not a class
rewrite name a => must be followed by a domain name
rewrite name sufix a b => is not `exact`
rewrite name regex (a b => unclosed group
rewrite name regex (a) {2} => do not number a group
rewrite name suffix a b auto => is not `answer`
rewrite name suffix a b answer auto answer name c d => not both
rewrite ttl a 9-1 => is not a TTL
rewrite rcode a NOERROR 24 => is not a response code
template A => is not a class
template IN A { / expr name() / } => true or false is needed
template IN A { / var 1a 1 / } => is not a variable's name
template IN A { / answer "a A {{ .Var.a }}" / } => which no `var` here sets
template IN A { / answer a. 5 IN A 192.0.2.1 / } => in double quotes
template IN A { / answer "a 5 IN A 192.0.2" / } => is not an IPv4 address
template IN A { / answer "a 5 IN MX b" / } => MX must be followed by a number
template IN A { / answer "a 5 IN AA b" / } => no known type
template IN A { / answer "a A {{ .Group.n }}" / } => which no `match` here has
template IN A { / answer "a A {{ .Meta x }}" / } => Portolan takes only
template IN A { / answer "a A {{ parseInt .Name 99 8 }}" / } => Portolan takes only
template IN A { / answer "a A {{ if .Name }}1{{ end }}" / } => Portolan takes only
template IN A { / answer "a CAA 0 issue {{ .Name }}" / } => cannot hold
template IN A { / answer "a OPT \# 0" / } => not a type of data
"#;

#[test]
fn each_fault_is_one_problem_that_names_its_cause() {
    for row in REFUSALS.trim().lines() {
        let (directives, expected) = row.split_once(" => ").expect(row);
        let found = problems(&in_block(directives));
        assert!(found.len() == 1 && found[0].contains(expected), "{directives}: {found:?}");
    }
}

#[test]
fn a_fault_hides_no_other() {
    let text = in_block("forward . a..b c..d { / polcy random / expire x / } / cache 0 / lop");
    let lines: Vec<_> = problems(&text).iter().map(|problem| problem[..1].to_owned()).collect();
    assert_eq!(lines, ["2", "2", "3", "4", "6", "7"]);
}

#[test]
fn a_long_word_is_cut_short_in_its_problem() {
    let long = "x".repeat(5000);
    for directives in [long.clone(), format!("template IN A {{ / answer \"a A {long}\" / }}")] {
        let found = problems(&in_block(&directives));
        assert!(found.len() == 1 && found[0].len() < 300, "{found:?}");
    }
}

#[test]
fn a_word_cannot_drive_the_terminal() {
    let problems = portolan_corefile::parse(".\n\u{1b}[2Jx", 53).unwrap_err();
    assert!(!problems.to_string().contains('\u{1b}'));
}

//! `var`, `expr`, `parseInt` and `.Regex` in `template`.

use crate::support::Server;

#[test]
fn a_condition_on_a_variable_keeps_public_addresses_out() {
    Server::with(
        r#"template IN A lan.test {
            match ^(?P<ip>[0-9-]+)[.]lan[.]test[.]$
            var ip replace(group('ip'), '-', '.')
            expr "any(['10.0.0.0/8', '192.168.0.0/16'], incidr(ip, #))"
            answer "{{ .Name }} 60 IN A {{ .Var.ip }}"
            fallthrough
        }
        template ANY ANY {
            rcode NXDOMAIN
        }"#,
    )
    .expect(
        "10-1-2-3.lan.test A => NOERROR aa; 10-1-2-3.lan.test. 60 IN A 10.1.2.3
        192-168-0-9.lan.test A => NOERROR aa; 192-168-0-9.lan.test. 60 IN A 192.168.0.9
        192-0-2-1.lan.test A => NXDOMAIN aa
        10-1-2-999.lan.test A => SERVFAIL ede=0",
    );
}

#[test]
fn each_function_and_operator_gives_its_value() {
    for (expression, expected) in [
        ("group(0) + group('word') + group(2) + group('none')", "ab-12.test.ab12"),
        ("upper(first) + lower('CD')", "ABcd"),
        ("trimSuffix(trimPrefix(name(), 'ab-'), '.test.')", "12"),
        ("int(group(2)) * 3 + 1 - 40", "-3"),
        ("2 + 7 % 4 * 2", "8"),
        ("string(len(first)) + server_port()", "253"),
        ("len(first) > 2 ? 'long' : type() == 'TXT' ? 'text' : 'other'", "text"),
        ("(first == 'ab' ? 1 : 2) + 1", "2"),
        ("all([1, 2], # < len(first) + 1) && none(['x'], first contains #)", "true"),
    ] {
        let server = Server::with(&format!(
            r#"template IN TXT {{
                match ^(?P<word>[a-z]+)-([0-9]+)[.]test[.]$
                var first group('word')
                var result "{expression}"
                answer "a. 5 TXT {{{{ .Var.result }}}}"
            }}"#
        ));
        assert_eq!(server.ask("AB-12.test TXT"), format!("NOERROR aa; a. 5 IN TXT \"{expected}\""));
    }
}

#[test]
fn text_and_numbers_cannot_grow_without_bound() {
    for doubling in ["var a a + a\n", "var a replace(a, '', a)\n", "var n n * n\n"] {
        let variables = doubling.repeat(40);
        Server::with(&format!("template IN A {{\nvar a name()\nvar n 2\n{variables}}}"))
            .expect("a.test A => SERVFAIL ede=0");
    }
}

#[test]
fn parse_int_reads_a_base_within_its_bits() {
    Server::with(
        r#"template IN A {
            match ^ip(?P<c>[0-9a-z]{2,3})-(.*)[.]test[.]$
            answer "{{ .Name }} 60 IN A 10.0.{{ parseInt .Group.c 16 8 }}.{{ parseInt (index .Match 2) 0 0 }}"
        }
        template IN TXT {
            match ^a.*$
            answer "a. 5 TXT {{ .Regex }}"
        }"#,
    )
    .expect(
        r#"ip7b-0x10.test A => NOERROR aa; ip7b-0x10.test. 60 IN A 10.0.123.16
        ipff-010.test A => NOERROR aa; ipff-010.test. 60 IN A 10.0.255.8
        ip100-1.test A => SERVFAIL ede=0
        ipzz-1.test A => SERVFAIL ede=0
        ip01-+1.test A => SERVFAIL ede=0
        a.test TXT => NOERROR aa; a. 5 IN TXT "^a.*$""#,
    );
}

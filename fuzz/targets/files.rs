//! The weights file of `loadbalance`, and the web configuration of `prometheus`.
#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use portolan_corefile::{Weights, parse_web_config};

const SEEDS: [&str; 2] = [
    "# shop\nweb.example\n192.0.2.1 3\n2001:db8::1 255\n\napi.example.\n192.0.2.1 1\n",
    "tls_server_config:\n  cert_file: a\n  key_file: b\n  client_ca_file: c\n  \
     client_auth_type: VerifyClientCertIfGiven\n  min_version: TLS13\nhttp_server_config: {http2: false}\n",
];

fuzz_target!(init: portolan_fuzz::sow("files", SEEDS), |text: &str| {
    assert_eq!(Weights::parse(text), Weights::parse(&text.replace('\n', "\r\n")));
    _ = parse_web_config(text, Path::new(""));
});

//! The chart's values, merged into a Corefile.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use portolan_corefile::{flatten, load_text, parse};

const COREFILE: &str = include_str!("../../e2e/src/recipes/kubeadm.Corefile");

const SEEDS: [&str; 2] = [
    "stubDomains: {corp.example: [10.0.0.53, 10.0.1.53], 10.in-addr.arpa: [10.0.0.53]}
zoneFiles: {dev.corp.example: db}
rewrites: {'*.apps.corp.example': web.shop.svc.cluster.local}
hosts: {nas.corp.example: ['fd00::7']}
gateway: {zones: [corp.example], fallthrough: true, owners: [{zone: a.corp.example, namespaces: [a]}]}
noOutsideAAAA: true",
    "{pods: verified, ttl: 1, isolate: {by: a, except: [b]}, autopath: true, multicluster: true,
upstreams: [192.0.2.1], rateLimit: {qps: 1}, queryLog: true, logFormat: json, cacheSeconds: 9,
keepFresh: false, lameduckSeconds: 10, extraDirectives: dns64, extraBlocks: 'a.test { whoami }'}",
];

fuzz_target!(init: portolan_fuzz::sow("values", SEEDS), |values: &str| -> Corpus {
    // An import could open any file of this machine. An escape or a variable could spell one.
    if ["import", "\\", "{$", "{%", "!!"].iter().any(|word| values.contains(word)) {
        return Corpus::Reject;
    }
    let file = std::env::temp_dir().join(format!("portolan-values-{}", std::process::id()));
    std::fs::write(&file, values).unwrap();
    let (path, text) = (std::path::Path::new("Corefile"), format!("{COREFILE}values {}", file.display()));
    match load_text(path, &text, 53) {
        Ok(loaded) => {
            let printed = flatten(path, &text, 53).unwrap();
            assert_eq!(parse(&printed, 53).unwrap().config, loaded.config, "{printed}");
        }
        Err(problems) => assert!(!problems.to_string().contains(['\x1b', '\x07'])),
    }
    std::fs::remove_file(file).unwrap();
    Corpus::Keep
});

use std::process::Command;

use portolan_wire::Type;
use serde_json::Value;

use crate::support::{Server, block, until};

/// A server whose cluster has a pod at the loopback address.
fn with_pod(corefile: &str) -> Server {
    let pod = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    let text = "kind: Pod\nmetadata: {name: app, namespace: shop, labels: {tier: front}}\nstatus: {podIP: 127.0.0.1}";
    std::fs::write(&pod, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.args(["-conf", "Corefile", "-dns.port=0", "--manifests"]).arg(pod.path());
    Server::start(&mut command, corefile)
}

#[test]
fn a_json_line_is_valid_whatever_the_name_holds_and_names_the_pod() {
    let server = with_pod(&block("metadata\nlog . json"));
    let bytes = Vec::from_iter((0..=255).map(|byte| format!("\\{byte:03}")));
    let names = Vec::from_iter(bytes.chunks(32).map(|label| label.concat() + ".cluster.local."));
    names.iter().for_each(|name| _ = server.ask(name, Type::A));
    let lines = until("every line", || {
        let lines = Vec::from_iter(
            server.log().lines().filter(|line| line.starts_with('{')).map(String::from),
        );
        (lines.len() == names.len()).then_some(lines)
    });
    let name = |text: &str| text.parse::<portolan_wire::NameBuf>().unwrap();
    for line in lines {
        let line: Value = serde_json::from_str(&line).unwrap();
        assert!(
            names.iter().any(|asked| name(asked) == name(line["name"].as_str().unwrap())),
            "{line}"
        );
        let fields = ["namespace", "pod", "client", "rcode", "directive"].map(|field| &line[field]);
        assert_eq!(fields, ["shop", "app", "127.0.0.1", "NXDOMAIN", "kubernetes"]);
    }
}

#[test]
fn a_log_format_reads_labels() {
    let format = "{/kubernetes/client-pod-name} {/kubernetes/client-label/tier} {/kubernetes/service} {/view/name}";
    let server = with_pod(&block(&format!("metadata\nlog . \"{format}\"")));
    server.ask("web", Type::A);
    server.await_log("[INFO] app front web -\n", 1);
}

#[test]
fn each_view_keeps_its_own_cache_and_metrics_through_a_reload() {
    let upstream = |address: &str| {
        Server::with_directives(&format!("hosts /dev/null org {{\n{address} www.example.org\n}}"))
    };
    let upstreams = [upstream("192.0.2.1"), upstream("192.0.2.2")];
    let corefile = |proto: &str| {
        let view = format!("view first {{\nexpr proto() == '{proto}'\n}}");
        let parts = [view.as_str(), ""].into_iter().zip(&upstreams).map(|(view, upstream)| {
            block(&format!("{view}\ncache\nprometheus 127.0.0.1:0\nforward . {}", upstream.address))
        });
        parts.collect::<String>()
    };
    let server = Server::with_corefile(&corefile("udp"));
    for (proto, expected) in [("udp", 1), ("tcp", 2), ("udp", 1), ("tcp", 2)] {
        server.reload_whole(&corefile(proto));
        let answer = server.ask("www.example.org", Type::A).answer;
        let record = answer.section(portolan_wire::Section::Answer).next().unwrap();
        assert_eq!(record.address(), Some([192, 0, 2, expected].into()));
    }
    for view in [r#"view="first""#, r#"view="""#] {
        for (name, count) in [("dns_requests", 2.0), ("cache_hits", 1.0), ("cache_misses", 1.0)] {
            let name = format!("coredns_{name}_total");
            until(&name, || (server.metric(&name, &[view]) == count).then_some(()));
        }
    }
}

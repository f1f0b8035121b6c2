//! The chart's files, checked without a cluster.

mod nodes;
mod reference;

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::process::output;
use testbed::server::Launch;
use testbed::upstream::Upstream;
use testbed::{sandbox, server, tools, workspace};

use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("chart", &[tools::HELM, tools::PROMTOOL, tools::DIG], run);

const EVERYTHING: &str = "takeOver=true,replaceCorefile=true,ttl=30,autoscaling.enabled=true,serviceMonitor.enabled=true,\
    alerts.enabled=true,dashboard.enabled=true,pods=disabled,clusterDomain=k8s.example,\
    service.clusterIPs={10.96.0.53,fd00::53},upstreams={192.0.2.1,[2001:db8::1]:53},\
    stubDomains.corp\\.example={192.0.2.2:5300},cacheSeconds=1000000,keepFresh=false";

/// A stub domain that needs a block of its own.
const NESTED: &str = "stubDomains.vms\\.k8s\\.example={192.0.2.3}";

pub(super) const NODE: &str =
    "takeOver=true,service.name=kube-dns,service.clusterIPs={10.96.0.10},node.enabled=true";

fn run(tests: &mut Tests) -> Result<()> {
    tests.test("helm lint passes, with the defaults and with everything on", || {
        for values in ["", EVERYTHING, NODE] {
            output(helm(values).args(["lint", "--strict", "charts/portolan"]))?;
        }
        Ok(())
    });
    tests.test("the chart has the program's version", || {
        let label = format!("app.kubernetes.io/version: {:?}", env!("CARGO_PKG_VERSION"));
        ensure!(render("")?.contains(&label), "set appVersion in Chart.yaml");
        Ok(())
    });
    tests.test("the values, their schema and their page agree", reference::agree);
    tests.test("the plain manifest is the chart with its defaults", || {
        // Helm's versions differ in the empty lines between documents.
        let lines = |text: String| {
            text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        };
        ensure!(
            lines(fs::read_to_string(workspace::root().join("deploy/portolan.yaml"))?)
                == lines(render("")?),
            "run `helm template portolan charts/portolan -n kube-system >deploy/portolan.yaml`"
        );
        Ok(())
    });
    tests.test("the Corefiles that it writes load with no notice", || {
        for values in ["", EVERYTHING, "cacheSeconds=2"] {
            corefile(values)?;
        }
        Ok(())
    });
    tests.test("a Corefile that is too large for an annotation is refused with its cure", || {
        let file = sandbox::scratch("chart")?.join("Corefile");
        fs::write(&file, "# A comment\n".repeat(20_000))?;
        let mut helm = helm("");
        helm.args(["template", "portolan", "charts/portolan"]);
        let outcome = output(helm.arg(format!("--set-file=corefile={}", file.display())));
        ensure!(outcome.is_err_and(|error| error.to_string().contains("and import it")));
        Ok(())
    });
    tests.test("keepFresh=false reaches every cache", || {
        let off = |values| anyhow::Ok(corefile(values)?.matches("keep_fresh off").count());
        ensure!([off("")?, off(&format!("{EVERYTHING},{NESTED}"))?] == [0, 2]);
        Ok(())
    });
    tests.test("a stub domain does not hide the cluster's names", stub_domains);
    tests.test("pods are readable only for their names or for the record", || {
        for (values, may_read) in [
            ("record.pods=false", true),
            ("pods=insecure", true),
            ("pods=insecure,record.pods=false", false),
            ("pods=insecure,record.megabytes=0", false),
        ] {
            let rendered = render(values)?;
            ensure!(rendered.contains("[namespaces, services, pods]") == may_read, "{values}");
            ensure!(may_read || !rendered.contains("PORTOLAN_RECORD_PODS"), "{values}");
        }
        Ok(())
    });
    tests.test("isolation is written into the Corefile, and may read pods", || {
        let rendered = render(
            "pods=disabled,record.pods=false,isolate.enabled=true,isolate.by=example.com/tenant,\
             isolate.except={ingress,logs},isolate.trust={192.0.2.0/24}",
        )?;
        ensure!(rendered.contains("resources: [namespaces, services, pods]"));
        let words = Vec::from_iter(merged(&rendered)?.split_whitespace()).join(" ");
        let expected = "isolate by example.com/tenant except ingress logs { trust 192.0.2.0/24 }";
        ensure!(words.contains(expected), "{rendered}");
        Ok(())
    });
    tests.test("autopath is written into the Corefile, and may read pods", || {
        let rendered = render("pods=insecure,record.pods=false,autopath=true")?;
        ensure!(rendered.contains("resources: [namespaces, services, pods]"));
        ensure!(
            merged(&rendered)?.contains("autopath @kubernetes")
                && !render("")?.contains("autopath")
        );
        Ok(())
    });
    tests.test("policy brings its directive, its definition and its permissions", || {
        let rendered = render(
            "pods=insecure,policy.enabled=true,policy.lists.ads=https://lists.example/a#b,\
             policy.searchDomains={corp.example}",
        )?;
        for part in ["services, pods]", "resources: [clusterdnspolicies]", "resource-policy: keep"]
        {
            ensure!(rendered.contains(part), "it lacks {part}");
        }
        let words =
            Vec::from_iter(merged(&rendered)?.split_whitespace()).join(" ").replace('"', "");
        let expected = "dns_policy { list ads https://lists.example/a#b search corp.example }";
        ensure!(words.contains(expected), "{words}");
        ensure!(!render("")?.contains("clusterdnspolicies"));
        Ok(())
    });
    tests.test("gateway and multicluster get just the permissions that they need", || {
        let granted = |values: &str| -> Result<Vec<String>> {
            let rendered = render(values)?;
            let rules = rendered.lines().filter_map(|line| line.strip_prefix("    resources: ["));
            Ok(rules.skip(2).map(|rule| rule.trim_end_matches(']').to_owned()).collect())
        };
        for (values, expected) in [
            ("gateway.resources={HTTPRoute}", &[][..]),
            ("gateway.zones={a.example}", &["ingresses"]),
            ("gateway.zones={a.example},corefile=.", &["ingresses"]),
            ("multicluster=true", &["serviceimports"]),
            (
                "gateway.zones={a.example},gateway.resources={TLSRoute,HTTPRoute,DNSEndpoint,Node}",
                &["gateways, listenersets, tlsroutes, httproutes", "dnsendpoints", "nodes"],
            ),
        ] {
            let granted = granted(values)?;
            ensure!(granted == expected, "{values} grants {granted:?}");
        }
        Ok(())
    });
    tests.test("gateway answers ahead of a stub domain, which gets the other names", gateway);
    nodes::run(tests);
    tests.test("mistaken values are refused by name", || {
        for (values, complaint) in [
            ("replicaCount=3", "replicaCount"),
            ("pods=true", "pods"),
            ("isolate.by=a b", "isolate"),
            ("gateway=null", "gateway"),
            ("node.enabled=true", "takeOver"),
            ("replicas=null", "replicas"),
            ("takeOver=null", "takeOver"),
            ("service.clusterIPs={10.96.0}", "clusterIPs"),
            ("upstreams={192.0.2.1 192.0.2.2}", "upstreams"),
            ("service.name=kube-dns", "takeOver"),
            ("alerts.enabled=true", "serviceMonitor.enabled"),
        ] {
            let error = render(values).err().with_context(|| format!("{values} was accepted"))?;
            let error = error.to_string();
            ensure!(error.lines().skip(1).any(|line| line.contains(complaint)), "{error}");
        }
        Ok(())
    });
    tests.test("each alert fires on its fault and not otherwise", || {
        let cases = workspace::root().join("charts/portolan/tests/alerts.yaml");
        output(tools::PROMTOOL.command().args(["test", "rules"]).arg(cases)).map(drop)
    });
    tests.test("the rendered alerts select this release", || {
        let rendered = render(EVERYTHING)?;
        let rules = rendered.split_once("kind: PrometheusRule").context("no rules")?.1;
        let rules = block(rules, "spec:")?;
        ensure!(rules.contains(r#"up{job="portolan",namespace="kube-system","#));
        check_rules(&rules)
    });
    tests.test("the dashboard's queries are valid", || {
        let dashboard: Value =
            serde_json::from_str(&block(&render(EVERYTHING)?, "  portolan.json: |")?)?;
        let panels = dashboard["panels"].as_array().context("no panels")?;
        let mut rules = "groups:\n- name: dashboard\n  rules:\n".to_owned();
        for panel in panels {
            for target in panel["targets"].as_array().context("a panel has no query")? {
                rules += &format!("  - {{record: panel, expr: {}}}\n", target["expr"]);
            }
        }
        check_rules(&rules.replace("$__rate_interval", "1m"))
    });
    Ok(())
}

fn stub_domains() -> Result<()> {
    let stub = Upstream::start(
        "wiki.corp.example. 60 IN A 192.0.2.1\n\
         db.vms.k8s.corp.example. 60 IN A 192.0.2.2\n\
         1.0.0.10.in-addr.arpa. 60 IN PTR router.corp.example.",
    )?;
    let mut values = format!("clusterDomain=k8s.corp.example,upstreams={{{}}}", stub.address);
    for zone in ["Corp.example.", "vms.k8s.corp.example", "10.in-addr.arpa"] {
        values += &format!(",stubDomains.{}={{{}}}", zone.replace('.', "\\."), stub.address);
    }
    let server = (Launch::portolan().corefile(&corefile(&values)?))
        .with_example_cluster()
        .at(([127, 0, 0, 1], 53).into())
        .start()?;
    for (question, answer) in [
        ("grafana.logging.svc.k8s.corp.example A", "A 10.96.12.34"),
        ("-x 10.96.12.34", "PTR grafana.logging.svc.k8s.corp.example."),
        ("wiki.corp.example A", "A 192.0.2.1"),
        ("db.vms.k8s.corp.example A", "A 192.0.2.2"),
        ("-x 10.0.0.1", "PTR router.corp.example."),
    ] {
        server.eventually(question, answer)?;
    }
    Ok(())
}

fn gateway() -> Result<()> {
    let stub = Upstream::start("wiki.corp.example. 60 IN A 192.0.2.1")?;
    let values = format!(
        "upstreams={{{0}}},stubDomains.corp\\.example={{{0}}},multicluster=true,gateway.zones={{corp.example}},\
         gateway.inCluster=true,gateway.ingressClasses={{nginx}},gateway.gatewayClasses={{edge}},\
         gateway.owners[0].zone=team-a.corp.example,gateway.owners[0].namespaces={{team-a}},\
         gateway.owners[1].zone=team-b.corp.example,gateway.owners[1].namespaceLabels=team=b",
        stub.address
    );
    let server = (Launch::portolan().corefile(&corefile(&values)?))
        .arg("--manifests")
        .arg(workspace::root().join("examples/ingress"))
        .at(([127, 0, 0, 1], 53).into())
        .start()?;
    server.eventually("shop.corp.example A", "A 10.96.20.1")?;
    server.expect("wiki.corp.example A", "A 192.0.2.1")?;
    server.expect("dns-version.clusterset.local TXT", "TXT \"1.0.0\"").map(drop)
}

pub(super) fn helm(values: &str) -> Command {
    let mut helm = tools::HELM.command();
    helm.current_dir(workspace::root())
        .args(["--namespace=kube-system", &format!("--set={values}")]);
    helm
}

fn render(values: &str) -> Result<String> {
    output(helm(values).args(["template", "portolan", "charts/portolan"]))
}

fn corefile(values: &str) -> Result<String> {
    merged(&render(values)?)
}

/// The Corefile that results from the chart's output, without comments. It must get no notice.
pub(super) fn merged(rendered: &str) -> Result<String> {
    let file = sandbox::scratch("chart")?.join("rendered.yaml");
    fs::write(&file, rendered)?;
    let mut check = Command::new(server::portolan_binary());
    let printed = output(check.args(["check", "--strict", "--print"]).arg(file))?;
    Ok(printed
        .lines()
        .map(|line| format!("{}\n", line.split("  # ").next().unwrap_or(line)))
        .collect())
}

/// The lines below `heading`, up to the end of its YAML document.
fn block(yaml: &str, heading: &str) -> Result<String> {
    let (_, rest) =
        yaml.split_once(&format!("\n{heading}\n")).with_context(|| format!("no {heading}"))?;
    Ok(rest.split("\n---").next().unwrap_or(rest).to_owned())
}

fn check_rules(rules: &str) -> Result<()> {
    let file = sandbox::scratch("chart")?.join("rules.yaml");
    fs::write(&file, rules)?;
    output(tools::PROMTOOL.command().args(["check", "rules"]).arg(file)).map(drop)
}

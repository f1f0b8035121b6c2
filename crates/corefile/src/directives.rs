//! The table of directives, and the rules that span several of them.
//!
//! Each directive has a file with its settings and a function `read`, and a line in the table.

mod acl;
mod any;
mod auto;
mod autopath;
mod bind;
mod bufsize;
mod cache;
mod cancel;
mod chaos;
mod debug;
mod dns64;
mod dns_policy;
mod dnstap;
mod errors;
mod file;
mod forward;
mod header;
mod health;
mod hosts;
mod import;
mod k8s_external;
mod k8s_gateway;
mod kubernetes;
mod loadbalance;
mod local;
mod log;
mod loops;
mod metadata;
mod minimal;
mod multisocket;
mod nsid;
mod pprof;
mod prometheus;
mod ratelimit;
mod ready;
mod reload;
mod rewrite;
mod root;
mod secondary;
mod template;
mod timeouts;
mod tls;
mod trace;
mod transfer;
mod tsig;
mod view;
mod whoami;

mod table;

use std::collections::HashMap;

use self::table::{Repeat, directive_table};
use crate::advice;
use crate::line::{Context, Line};
use crate::syntax::Node;
use crate::values::{Key, MetaLabel, Zones};
use crate::word::Word;

// Queries pass through the `Query` directives in this order. table.rs explains the columns.
directive_table! {
    Import("import", import, Setup, Adds);
    Root("root", root, Setup, LastWins);
    Metadata("metadata", metadata, Query, FirstWins) => metadata: Option<Metadata>;
    Cancel("cancel", cancel, Query, LastWins) => cancel: Option<std::time::Duration>;
    Timeouts("timeouts", timeouts, Setup, LastWins) => timeouts: Timeouts;
    Multisocket("multisocket", multisocket, Setup, Refused) => multisocket: Option<usize>;
    Reload("reload", reload, Setup, FirstWins) => reload: Option<Reload>;
    Nsid("nsid", nsid, Query, Refused) => nsid: Option<Nsid>;
    Bufsize("bufsize", bufsize, Query, FirstWins) => bufsize: Option<u16>;
    Bind("bind", bind, Setup, Adds) => binds: Vec<Bind>;
    Debug("debug", debug, Setup, Adds);
    Trace("trace", trace, Setup, Adds);
    Ready("ready", ready, Setup, Refused) => ready: Option<Ready>;
    Health("health", health, Setup, LastWins) => health: Option<Health>;
    Pprof("pprof", pprof, Setup, Adds);
    Prometheus("prometheus", prometheus, Query, Refused) => prometheus: Option<Prometheus>;
    Errors("errors", errors, Query, Refused) => errors: Option<Errors>;
    Log("log", log, Query, Adds) => log: Vec<Log>;
    Dnstap("dnstap", dnstap, Query, Adds) => dnstap: Vec<Dnstap>;
    Ratelimit("ratelimit", ratelimit, Query, Refused) => ratelimit: Option<Ratelimit>;
    Local("local", local, Query, Adds) => local: Option<Local>;
    Dns64("dns64", dns64, Query, LastWins) => dns64: Option<Dns64>;
    Any("any", any, Query, Adds) => any: bool;
    Chaos("chaos", chaos, Query, FirstWins) => chaos: Option<Chaos>;
    Loadbalance("loadbalance", loadbalance, Query, Adds) => loadbalance: Option<Loadbalance>;
    Tsig("tsig", tsig, Query, Refused) => tsig: Option<Tsig>;
    Rewrite("rewrite", rewrite, Query, Adds) => rewrite: Vec<Rewrite>;
    Autopath("autopath", autopath, Query, LastWins) => autopath: Option<Autopath>;
    Acl("acl", acl, Query, Adds) => acl: Vec<Acl>;
    Cache("cache", cache, Query, Refused) => cache: Option<Cache>;
    Header("header", header, Query, FirstWins) => header: Option<Header>;
    Tls("tls", tls, Setup, Refused) => tls: Option<ServerTls>;
    Minimal("minimal", minimal, Query, Refused) => minimal: bool;
    Template("template", template, Query, Adds) => template: Vec<Template>;
    Transfer("transfer", transfer, Query, Adds) => transfer: Vec<Transfer>;
    Hosts("hosts", hosts, Query, Adds) => hosts: Vec<Hosts>;
    K8sGateway("k8s_gateway", k8s_gateway, Query, LastWins) => k8s_gateway: Option<K8sGateway>;
    K8sExternal("k8s_external", k8s_external, Query, LastWins) => k8s_external: Option<K8sExternal>;
    Kubernetes("kubernetes", kubernetes, Query, Refused) => kubernetes: Option<Kubernetes>;
    File("file", file, Query, Adds) => file: Vec<File>;
    Auto("auto", auto, Query, LastWins) => auto: Option<Auto>;
    Secondary("secondary", secondary, Query, Adds) => secondary: Vec<Secondary>;
    Loop("loop", loops, Query, Refused) => detect_loops: bool;
    DnsPolicy("dns_policy", dns_policy, Query, Adds) => dns_policy: Option<DnsPolicy>;
    Forward("forward", forward, Query, Adds) => forward: Vec<Forward>;
    Whoami("whoami", whoami, Query, Adds) => whoami: bool;
    View("view", view, Query, Refused) => view: Option<View>;
}

impl Directive {
    /// Whether a second one in a block adds to the first.
    pub(crate) fn adds_up(self) -> bool {
        matches!(self.repeat(), Repeat::Adds)
    }
}

impl Block {
    /// Returns the zones of the keys, each once.
    pub fn zones(&self) -> Zones {
        self.keys.iter().map(|key| key.zone.clone()).collect()
    }

    /// The metadata labels that the block's directives read.
    pub(crate) fn labels(&self) -> impl Iterator<Item = &MetaLabel> {
        let formats =
            self.log.iter().map(|log| &log.format).chain(self.dnstap.iter().map(|tap| &tap.extra));
        let logged = formats.flatten().filter_map(|part| match part {
            LogPart::Meta(label) => Some(label),
            _ => None,
        });
        let sent = self.rewrite.iter().filter_map(|one| match &one.rule {
            RewriteRule::Edns(EdnsRule { data: EdnsData::Meta(label), .. }) => Some(label),
            _ => None,
        });
        let tested = self.view.iter().flat_map(|view| &view.labels);
        let filled = self.template.iter().flat_map(|template| &template.labels);
        logged.chain(sent).chain(tested).chain(filled)
    }

    /// Returns the name of the block's view, which is empty if it has none.
    pub fn view_name(&self) -> &str {
        self.view.as_ref().map_or("", |view| &view.name)
    }

    /// Names the block's directives that a query passes through, for `coredns_plugin_enabled`.
    pub fn enabled(&self) -> impl Iterator<Item = &'static str> {
        Directive::ALL.into_iter().filter(|directive| self.enables(*directive)).map(Directive::name)
    }
}

pub(crate) fn read(nodes: &[Node], block: &mut Block, context: &mut Context<'_>) {
    let mut seen: HashMap<Directive, &Word> = HashMap::new();
    context.root = root::folder(nodes);
    for node in nodes {
        let word = &node.name;
        let Some(directive) = Directive::named(&word.text) else {
            let known: Vec<_> = crate::directive_names().collect();
            context.report.problem(word, advice::unknown("", word, &known));
            continue;
        };
        let mut discarded = Block::default();
        let mut target = &mut *block;
        if let Some(first) = seen.get(&directive) {
            let again = format!("{word} is already in this block, at {}", first.place());
            match directive.repeat() {
                Repeat::Adds => {}
                Repeat::Refused => context.report.problem(word, again + "; merge the two"),
                Repeat::LastWins => context.report.notice(word, again + "; this one overrides it"),
                Repeat::FirstWins => {
                    context.report.notice(word, again + "; only that one counts");
                    target = &mut discarded;
                }
            }
        }
        seen.entry(directive).or_insert(word);
        Line::read(node, context, |line| directive.reader()(target, line));
    }

    for forward in &mut block.forward {
        forward.cancel = block.cancel;
    }
    if let (Some(word), None) = (seen.get(&Directive::K8sExternal), &block.kubernetes) {
        context.report.problem(word, "`k8s_external` needs a `kubernetes` directive in its block");
    }
    if let Some(Autopath { search: SearchPath::Kubernetes { .. }, .. }) = block.autopath
        && block.kubernetes.is_none()
    {
        block.autopath = None;
        let message = "`autopath @kubernetes` does nothing without `kubernetes` in its block";
        context.report.notice(seen[&Directive::Autopath], message);
    }
}

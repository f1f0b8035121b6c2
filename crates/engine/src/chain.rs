//! Builds a block's steps, in the order of [`Directive::ALL`].

use anyhow::Result;
use portolan_corefile::config::Directive;

use crate::lookup::Step;
use crate::steps::{self, Built, Parts};

/// How each directive's step is built. The compiler asks for a line here for each new directive.
fn builder(directive: Directive) -> Option<fn(&Parts<'_>) -> Built> {
    use Directive::*;
    Some(match directive {
        Acl => steps::acl::build,
        Any => steps::any::build,
        Auto => steps::zone::auto,
        Autopath => steps::autopath::build,
        Cache => steps::cache::build,
        Chaos => steps::chaos::build,
        Dns64 => steps::dns64::build,
        DnsPolicy => steps::dns_policy::build,
        File => steps::zone::file,
        Forward => steps::forward::build,
        Hosts => steps::hosts::build,
        K8sExternal => steps::k8s_external::build,
        K8sGateway => steps::k8s_gateway::build,
        Kubernetes => steps::kubernetes::build,
        Loadbalance => steps::loadbalance::build,
        Local => steps::local::build,
        Minimal => steps::minimal::build,
        Rewrite => steps::rewrite::build,
        Secondary => steps::zone::secondary,
        Template => steps::template::build,
        Transfer => steps::transfer::build,
        Tsig => steps::tsig::build,
        Whoami => steps::whoami::build,
        // These act on the reply as a whole, or on the upstreams.
        Bufsize | Cancel | Header | Loop | Nsid => return None,
        // This acts on the paths of other directives.
        Root => return None,
        // This comes ahead of every step, in `admission`.
        Ratelimit => return None,
        // These choose the block, and give labels to its other directives.
        Metadata | View => return None,
        // Observers handle these.
        Dnstap | Errors | Log | Prometheus => return None,
        // These shape the listeners and the process.
        Bind | Debug | Health | Import | Multisocket | Pprof | Ready | Reload | Timeouts | Tls
        | Trace => {
            return None;
        }
    })
}

/// Just the steps that the block's directives need.
pub fn build(parts: &Parts<'_>) -> Result<Vec<Box<dyn Step>>> {
    let builders = Directive::ALL.into_iter().filter_map(builder);
    builders.filter_map(|build| build(parts).transpose()).collect()
}

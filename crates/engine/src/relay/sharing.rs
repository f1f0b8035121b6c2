//! Whether a node may give one client the reply that a replica gave to another.

use portolan_corefile::BlockNeeds;
use portolan_corefile::config::{Block, Directive, EdnsData, RewriteRule};

/// When unsure, the answer is no. The compiler asks for a line here for each new directive.
pub(crate) fn treats_clients_alike(block: &Block, needs: &BlockNeeds) -> bool {
    use Directive::*;
    let mut enabled = Directive::ALL.into_iter().filter(|&directive| block.enables(directive));
    enabled.all(|directive| match directive {
        Autopath | DnsPolicy | Template | Tsig | View | Whoami => false,
        Acl => block.acl.iter().flat_map(|acl| &acl.rules).all(|rule| rule.sources.is_none()),
        Kubernetes => block.kubernetes.iter().all(|own| own.isolate.is_none()),
        K8sGateway => needs.gateway.iter().all(|own| own.isolate.is_none()),
        Rewrite => block.rewrite.iter().all(|one| match &one.rule {
            RewriteRule::Edns(rule) => matches!(rule.data, EdnsData::Fixed(_)),
            _ => true,
        }),
        Any | Auto | Bind | Bufsize | Cache | Cancel | Chaos | Debug | Dns64 | Dnstap | Errors
        | File | Forward | Header | Health | Hosts | Import | K8sExternal | Loadbalance | Local
        | Log | Loop | Metadata | Minimal | Multisocket | Nsid | Pprof | Prometheus | Ratelimit
        | Ready | Reload | Root | Secondary | Timeouts | Tls | Trace | Transfer => true,
    })
}

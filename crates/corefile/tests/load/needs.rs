//! What a configuration needs from its clusters.

use portolan_corefile::BlockNeeds;
use portolan_corefile::Identify::{Labels, Nothing, Pod};

use crate::{config, in_block, zones};

/// A ` / ` stands for a new line.
fn needs(corefile: &str) -> Vec<BlockNeeds> {
    config(&corefile.replace(" / ", "\n")).needs()
}

#[test]
fn a_client_is_identified_only_as_far_as_a_directive_reads_it() {
    for (directives, expected) in [
        ("kubernetes", Nothing),
        ("kubernetes { / pods verified / }", Nothing),
        ("kubernetes { / isolate / }", Pod),
        ("kubernetes / autopath @kubernetes", Pod),
        ("kubernetes / log . {/kubernetes/client-namespace}", Nothing),
        ("kubernetes / metadata / log . {/kubernetes/service}", Nothing),
        ("kubernetes / metadata / log . {/kubernetes/client-namespace}", Pod),
        ("kubernetes / metadata / log . {/kubernetes/client-label/app}", Labels),
    ] {
        let cluster = needs(&in_block(directives)).remove(0).kubernetes.unwrap();
        assert_eq!(cluster.identify, expected, "{directives}");
    }
}

#[test]
fn blocks_that_watch_pods_keep_the_same_of_them_and_others_watch_none() {
    let all = needs(
        "a { / kubernetes / metadata / log . {/kubernetes/client-label/app} / }
        b { / kubernetes { / pods verified / } / }
        c { / kubernetes / }",
    );
    let identify = all.iter().flat_map(BlockNeeds::clusters).map(|cluster| cluster.identify);
    assert_eq!(Vec::from_iter(identify), [Labels, Labels, Nothing]);
}

#[test]
fn a_gateway_takes_no_selector_and_no_zone_from_kubernetes() {
    let all = needs(". { / kubernetes cluster.local { / labels a=b / } / k8s_gateway local / }");
    let (own, gateway) = (all[0].kubernetes.as_ref().unwrap(), all[0].gateway.as_ref().unwrap());
    assert_eq!((own.labels.as_deref(), own.gateways.len()), (Some("a=b"), 0));
    assert_eq!((gateway.cluster.labels.as_deref(), gateway.cluster.gateways.len()), (None, 1));
    assert_eq!(gateway.reserved, zones("cluster.local"));
}

#[test]
fn gateways_with_no_kubernetes_share_watches_that_serve_no_cluster_zone() {
    let all = needs("a { / k8s_gateway / } / b { / k8s_gateway / }");
    let clusters = Vec::from_iter(all.iter().flat_map(BlockNeeds::clusters));
    assert_eq!(clusters[0], clusters[1]);
    assert_eq!((clusters[0].services, clusters[0].gateways.len()), (false, 2));
}

//! The options of `kubernetes`, and `k8s_external`.

use super::{Case, Difference};

pub const CASES: &[Case] = &[
    Case {
        name: "kubernetes zones, ttl, pods and fallthrough",
        corefile: ". {
            kubernetes cluster.local second.test in-addr.arpa {
                ttl 17
                pods verified
                endpoint_pod_names
                fallthrough in-addr.arpa
            }
            forward . /etc/resolv.conf
        }",
        same: "web.apps.svc.second.test A => A 10.96.1.7
            none.apps.<svc> A => NXDOMAIN
            10-244-0-5.apps.pod.cluster.local A => A 10.244.0.5
            10-244-0-6.apps.pod.cluster.local A => NXDOMAIN
            worker-x1.peers.data.<svc> A => A 10.244.2.2
            peer-0.peers.data.<svc> A => A 10.244.2.1
            -x 10.96.1.7 => PTR web.apps.<svc>
            -x 192.0.2.9 => PTR nine.example.",
        ..Case::PLAIN
    },
    Case {
        name: "kubernetes namespaces",
        corefile: ". {\n kubernetes cluster.local {\n namespaces apps\n pods insecure\n }\n}",
        same: "db.data.<svc> A => NXDOMAIN
            1-2-3-4.apps.pod.cluster.local A => A 1.2.3.4
            1-2-3-4.data.pod.cluster.local A => NXDOMAIN",
        ..Case::PLAIN
    },
    Case {
        name: "kubernetes namespace_labels",
        corefile: ". {\n kubernetes cluster.local {\n namespace_labels dns in (shown, too)\n }\n}",
        same: "front.apps.<svc> A => A 10.96.1.10\ndb.data.<svc> A => NXDOMAIN",
        ..Case::PLAIN
    },
    Case {
        name: "kubernetes labels",
        corefile: ". {\n kubernetes cluster.local {\n labels dns=shown\n }\n}",
        same: "web.apps.<svc> A => A 10.96.1.7\nfront.apps.<svc> A => NXDOMAIN",
        ..Case::PLAIN
    },
    Case {
        name: "kubernetes noendpoints",
        corefile: ". {\n kubernetes cluster.local {\n noendpoints\n }\n}",
        same: "db.data.<svc> A => A 10.96.1.8",
        differences: &[Difference {
            question: "peers.data.svc.cluster.local A",
            ours: "NXDOMAIN",
            reason: "CoreDNS 1.8.4 never counts as synced here, and so denies nothing",
        }],
        ..Case::PLAIN
    },
    Case {
        name: "kubernetes ignore empty_service",
        corefile: ". {\n kubernetes cluster.local {\n ignore empty_service\n }\n}",
        same: "web.apps.<svc> A => A 10.96.1.7\ndb.data.<svc> A => NXDOMAIN",
        ..Case::PLAIN
    },
    Case {
        name: "k8s_external",
        corefile: ". {
            kubernetes cluster.local
            k8s_external out.test {
                apex names
                ttl 30
            }
            forward . /etc/resolv.conf
        }",
        details_differ: Some("CoreDNS 1.8.4 leaves AA clear, and gives SRV and CNAME a TTL of 5 s"),
        same: "web.apps.out.test A => A 203.0.113.7
            front.apps.out.test A => A 203.0.113.10
            front.apps.out.test AAAA => NODATA
            _http._tcp.front.apps.out.test SRV => SRV 0 100 80 front.apps.out.test.
            hosted.apps.out.test A => CNAME lb.example., A 198.51.100.1
            db.data.out.test A => NXDOMAIN
            none.apps.out.test A => NXDOMAIN
            names.out.test A => NODATA
            out.test A => NODATA",
        differences: &[Difference {
            question: "www.front.apps.out.test A",
            ours: "A 203.0.113.10",
            reason: "a label ahead of an external name came after CoreDNS 1.8.4",
        }],
        ..Case::PLAIN
    },
];

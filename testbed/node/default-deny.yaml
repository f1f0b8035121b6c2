# For a cluster that enforces NetworkPolicies: the suites' pods may reach only what is named here,
# and so may any pod reach only these ports of kube-system.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default-deny, namespace: e2e}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  # The upstream, and the servers that a suite starts in this namespace.
  ingress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 5300, protocol: UDP}, {port: 5300}]
  egress:
    # The rule that clusters already have, and that must go on working after a swap.
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{port: 53, protocol: UDP}, {port: 53}]
    # A trial, and the metrics.
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {app.kubernetes.io/name: portolan}}
      ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 9153}]
    # The node-cache listens on the node, at its own address and at that of kind's DNS Service.
    - to: [{ipBlock: {cidr: 169.254.20.10/32}}, {ipBlock: {cidr: 10.96.0.10/32}}]
      ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 9353}]
    - to:
        - podSelector: {}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
          podSelector: {matchLabels: {app: myapp}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default-deny, namespace: kube-system}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 9153}]
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: portolan}}}]

# The nodes a and b each have a range of addresses. The pod `cards` has a search domain of its own.
kind: List
items:
  - {kind: Namespace, metadata: {name: pay, labels: {tier: pci}}}
  - kind: Pod
    metadata: {namespace: pay, name: cards}
    spec: {nodeName: a, dnsConfig: {searches: [own.test]}}
    status: {podIP: 10.50.1.2}
  - kind: Pod
    metadata: {namespace: shop, name: web}
    spec: {nodeName: b, dnsConfig: {searches: [own.test]}}
    status: {podIP: 10.50.2.2}
  - kind: Pod
    metadata: {namespace: shop, name: trial, labels: {audit: "yes"}}
    spec: {nodeName: b}
    status: {podIP: 10.50.2.3}
  - kind: Pod
    metadata: {namespace: pay, name: agent}
    spec: {nodeName: a, hostNetwork: true}
    status: {podIP: 192.168.0.1}
  - {kind: Pod, metadata: {namespace: pay, name: starting}, spec: {nodeName: a, containers: [{}, {}]}}
  - {kind: Pod, metadata: {namespace: shop, name: starting}, spec: {nodeName: b, containers: [{}, {}]}}
  - {kind: Pod, metadata: {namespace: pay, name: twin}, spec: {nodeName: b}, status: {podIP: 10.50.2.9}}
  - {kind: Pod, metadata: {namespace: shop, name: twin}, spec: {nodeName: b}, status: {podIP: 10.50.2.9}}
  - {kind: Service, metadata: {namespace: pay, name: web}, spec: {clusterIP: 10.96.0.5}}
  - {kind: Service, metadata: {namespace: pay, name: leak}, spec: {type: ExternalName, externalName: secret.test}}
  - {kind: Service, metadata: {namespace: pay, name: bank}, spec: {type: ExternalName, externalName: api.bank.test}}
  - kind: DNSEndpoint
    metadata: {namespace: pay, name: leak}
    spec: {endpoints: [{dnsName: leak.apps.test, recordType: CNAME, targets: [secret.test]}]}
  - kind: ClusterDNSPolicy
    metadata: {name: everyone}
    spec:
      priority: 1
      subject: {namespaces: {}}
      rules: [{action: Deny, domainNames: [evil.test, "*.evil.test"]}]
  - kind: ClusterDNSPolicy
    metadata: {name: payments}
    spec:
      priority: 10
      subject: {namespaces: {matchLabels: {tier: pci}}}
      rules:
        - {action: Allow, domainNames: ["*.bank.test"]}
        - {action: Deny, domainNames: ["*"]}
  - kind: ClusterDNSPolicy
    metadata: {name: trial}
    spec:
      priority: 0
      mode: Audit
      subject:
        pods:
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}
          podSelector: {matchLabels: {audit: "yes"}}
      rules:
        - {action: Allow, domainNames: ["*.bank.test", evil.test]}
        - {action: Deny, domainNames: ["*"]}

# Gateways, ListenerSets and routes for `k8s_gateway corp.test`. Every route's status says that it is accepted.
kind: Namespace
metadata: {name: red, labels: {team: red, tier: web}}
---
kind: Namespace
metadata: {name: blue, labels: {team: blue, tier: web, trial: "true"}}
---
kind: Gateway
metadata: {name: edge, namespace: infra}
spec:
  allowedListeners: {namespaces: {from: Selector, selector: {matchLabels: {team: red}}}}
  listeners:
  - {name: any, port: 443, protocol: HTTPS, hostname: "*.corp.test", allowedRoutes: {namespaces: {from: All}}}
  - {name: admin, port: 443, protocol: HTTPS, hostname: admin.corp.test, allowedRoutes: {namespaces: {from: Same}}}
  - {name: inner, port: 443, protocol: HTTPS, hostname: "*.inner.corp.test"}
  - {name: vault, port: 8200, protocol: HTTPS, hostname: vault.corp.test}
  - {name: idle, port: 8200, protocol: HTTPS, hostname: idle.corp.test}
status: {addresses: [{value: 203.0.113.5}]}
---
kind: Gateway
metadata: {name: side, namespace: infra}
spec:
  listeners:
  - {name: open, port: 80, protocol: HTTP, hostname: open.corp.test, allowedRoutes: &all {namespaces: {from: All}}}
  - {name: alt, port: 8080, protocol: HTTP, hostname: alt.corp.test, allowedRoutes: *all}
  - {name: tls, port: 443, protocol: TLS, hostname: tls.corp.test, allowedRoutes: *all}
  - {name: tcp, port: 22, protocol: TCP, allowedRoutes: *all}
  - {name: rpc, port: 80, protocol: HTTP, hostname: rpc.corp.test, allowedRoutes: {namespaces: {from: All}, kinds: [{kind: GRPCRoute}]}}
  - {name: same, port: 80, protocol: HTTP, hostname: same.corp.test}
  - name: chosen
    port: 80
    protocol: HTTP
    hostname: "*.chosen.corp.test"
    allowedRoutes:
      namespaces:
        from: Selector
        selector:
          matchLabels: {tier: web}
          matchExpressions:
          - {key: team, operator: Exists}
          - {key: trial, operator: DoesNotExist}
          - {key: kubernetes.io/metadata.name, operator: NotIn, values: [green]}
status: {addresses: [{value: 203.0.113.6}]}
---
kind: Gateway
metadata: {name: tunnel, namespace: infra, annotations: {external-dns.kubernetes.io/target: "198.51.100.7, 2001:db8::7"}}
spec: {listeners: [{name: any, port: 80, protocol: HTTP}]}
status: {addresses: [{value: 203.0.113.7}]}
---
kind: ListenerSet
metadata: {name: own, namespace: red}
spec:
  parentRef: {name: edge, namespace: infra}
  listeners:
  - {name: set, port: 9443, protocol: HTTPS, hostname: set.corp.test}
  - {name: admin, port: 443, protocol: HTTPS, hostname: admin.corp.test}
  - {name: late, port: 9443, protocol: HTTPS, hostname: late.corp.test}
status:
  conditions: [{type: Accepted, status: "True"}]
  listeners: [{name: late, conditions: [{type: Conflicted, status: "True"}]}]
---
kind: ListenerSet
metadata: {name: own, namespace: blue}
spec: {parentRef: {name: edge, namespace: infra}, listeners: [{name: any, port: 80, protocol: HTTP}]}
status: {conditions: [{type: Accepted, status: "True"}]}
---
kind: ListenerSet
metadata: {name: pending, namespace: red}
spec: {parentRef: {name: edge, namespace: infra}, listeners: [{name: any, port: 80, protocol: HTTP}]}
status: {conditions: [{type: Accepted, status: Unknown, reason: Pending}]}
---
kind: HTTPRoute
metadata: {name: thief, namespace: blue, creationTimestamp: "2020-01-01T00:00:00Z"}
spec: {hostnames: [shop.corp.test, admin.corp.test, x.inner.corp.test, vault.corp.test, idle.corp.test], parentRefs: [&parent {name: edge, namespace: infra}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: admin, namespace: infra}
spec: {hostnames: [admin.corp.test], parentRefs: [&parent {name: edge}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: vault, namespace: infra}
spec: {hostnames: [], parentRefs: [&parent {name: edge, sectionName: vault}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: by-port, namespace: blue}
spec: {hostnames: [open.corp.test, alt.corp.test], parentRefs: [&parent {name: side, namespace: infra, port: 8080}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: side, namespace: blue}
spec: {hostnames: [tls.corp.test, ssh.corp.test, rpc.corp.test, same.corp.test, blue.chosen.corp.test], parentRefs: [&parent {name: side, namespace: infra}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: chosen, namespace: red}
spec: {hostnames: [red.chosen.corp.test], parentRefs: [&parent {name: side, namespace: infra}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: GRPCRoute
metadata: {name: rpc, namespace: red}
spec: {hostnames: [rpc.corp.test], parentRefs: [&parent {name: side, namespace: infra}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: TLSRoute
metadata: {name: tls, namespace: red}
spec: {hostnames: ["*.corp.test"], parentRefs: [&parent {name: side, namespace: infra}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: tunnel, namespace: infra}
spec: {hostnames: [tunnel.corp.test], parentRefs: [&parent {name: tunnel}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: on-set, namespace: red, creationTimestamp: "2020-01-01T00:00:00Z"}
spec: {hostnames: [set.corp.test, admin.corp.test, late.corp.test, stray.corp.test], parentRefs: [&parent {kind: ListenerSet, name: own}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: on-set, namespace: blue}
spec: {hostnames: [unallowed.corp.test], parentRefs: [&parent {kind: ListenerSet, name: own}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: HTTPRoute
metadata: {name: on-pending, namespace: red}
spec: {hostnames: [pending.corp.test], parentRefs: [&parent {kind: ListenerSet, name: pending}]}
status: {parents: [{parentRef: *parent, conditions: [{type: Accepted, status: "True"}]}]}
---
kind: Service
metadata: {name: envoy, namespace: infra}
spec: {type: LoadBalancer, clusterIP: 10.96.0.5, ports: [{port: 9443}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.5}]}}

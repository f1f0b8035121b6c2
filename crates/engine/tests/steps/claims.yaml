# Objects for `k8s_gateway corp.test`. The pod 10.245.0.1 is in `red`, and 10.245.0.2 in `blue`.
kind: Pod
metadata: {name: app, namespace: red}
status: {podIP: 10.245.0.1}
---
kind: Pod
metadata: {name: app, namespace: blue}
status: {podIP: 10.245.0.2}
---
kind: Namespace
metadata: {name: green, labels: {team: green}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, namespace: red, creationTimestamp: "2025-01-01T00:00:00Z"}
spec: {ingressClassName: nginx, rules: [{host: "shop.corp.test"}, {host: "*.apps.corp.test"}, {host: "shop.elsewhere.test"}, {host: "web.red.svc.cluster.local"}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.1}, {ip: "2001:db8::1"}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop-too, namespace: red, creationTimestamp: "2025-01-03T00:00:00Z"}
spec: {ingressClassName: nginx, rules: [{host: "shop.corp.test"}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.2}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: thief, namespace: blue, creationTimestamp: "2025-01-02T00:00:00Z"}
spec: {ingressClassName: nginx, rules: [{host: "shop.corp.test"}, {host: "new.corp.test"}, {host: "one.apps.corp.test"}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.66}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: new, namespace: red, creationTimestamp: "2025-01-01T00:00:00Z"}
spec: {ingressClassName: nginx, rules: [{host: "new.corp.test"}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: cloud, namespace: red}
spec: {ingressClassName: alb, rules: [{host: "cloud.corp.test"}, {host: "corp.test"}]}
status: {loadBalancer: {ingress: [{hostname: lb.cloud.test}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: quiet, namespace: red, labels: {k8s-gateway.dns/ignore: "true"}}
spec: {ingressClassName: nginx, rules: [{host: "quiet.corp.test"}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.1}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: infra}
spec:
  gatewayClassName: envoy
  listeners:
  - {name: any, port: 8443, protocol: HTTPS, hostname: "*.corp.test", allowedRoutes: {namespaces: {from: All}}}
  - {name: tls, port: 8443, protocol: TLS, hostname: tls.corp.test, allowedRoutes: {namespaces: {from: All}}}
  - {name: docs, port: 8443, protocol: HTTPS, hostname: docs.corp.test}
status: {addresses: [{value: 203.0.113.5}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: api, namespace: red}
spec: {hostnames: ["api.corp.test", "*.deep.corp.test"], parentRefs: [{name: edge, namespace: infra}]}
status: {parents: [{parentRef: {name: edge, namespace: infra}, conditions: [{type: Accepted, status: "True"}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: rpc, namespace: red}
spec: {hostnames: ["rpc.corp.test"], parentRefs: [{name: edge, namespace: infra}]}
status: {parents: [{parentRef: {name: edge, namespace: infra}, conditions: [{type: Accepted, status: "True"}]}]}
---
apiVersion: gateway.networking.k8s.io/v1alpha2
kind: TLSRoute
metadata: {name: tls, namespace: red}
spec: {hostnames: ["tls.corp.test"], parentRefs: [{name: edge, namespace: infra}]}
status: {parents: [{parentRef: {name: edge, namespace: infra}, conditions: [{type: Accepted, status: "True"}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: refused, namespace: blue}
spec: {hostnames: ["refused.corp.test"], parentRefs: [{name: edge, namespace: infra}]}
status: {parents: [{parentRef: {name: edge, namespace: infra}, conditions: [{type: Accepted, status: "False", reason: NotAllowedByListeners}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: orphan, namespace: blue}
spec: {hostnames: ["orphan.corp.test"], parentRefs: [{name: gone}]}
status: {parents: [{parentRef: {name: gone}, conditions: [{type: Accepted, status: "True"}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: astray, namespace: blue}
spec: {hostnames: ["astray.corp.test"], parentRefs: [{name: edge, namespace: infra, sectionName: docs}]}
status: {parents: [{parentRef: {name: edge, namespace: infra, sectionName: docs}, conditions: [{type: Accepted, status: "True"}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: redirect, namespace: infra}
spec: {hostnames: [], parentRefs: [{name: edge, namespace: infra}]}
status: {parents: [{parentRef: {name: edge, namespace: infra}, conditions: [{type: Accepted, status: "True"}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: nginx, namespace: infra, labels: {tier: edge}}
spec: {type: LoadBalancer, clusterIP: 10.96.0.1, ports: [{port: 443}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.1}]}}
---
apiVersion: v1
kind: Service
metadata: {name: dns, namespace: infra, creationTimestamp: "2025-01-01T00:00:00Z"}
spec: {type: LoadBalancer, clusterIP: 10.96.0.2, ports: [{port: 53}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.1}]}}
---
apiVersion: v1
kind: Service
metadata: {name: envoy, namespace: infra, annotations: {coredns.io/hostname: "Edge.corp.test., short"}}
spec: {type: LoadBalancer, clusterIP: 10.96.0.5, ports: [{port: 8443}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.5}]}}
---
apiVersion: v1
kind: Service
metadata: {name: mimic, namespace: blue, creationTimestamp: "2025-01-01T00:00:00Z", annotations: {external-dns.alpha.kubernetes.io/hostname: mimic.corp.test}}
spec: {type: LoadBalancer, clusterIP: 10.96.0.66, externalIPs: [203.0.113.1], ports: [{port: 443}]}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: red}
spec: {clusterIP: 10.96.0.7}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: red, annotations: {k8s-gateway.dns/resolve-endpoints: "true"}}
spec: {clusterIP: None}
---
kind: EndpointSlice
metadata:
  name: db-1
  namespace: red
  labels: {kubernetes.io/service-name: db}
addressType: IPv4
ports: [{name: sql, port: 5432}]
endpoints: [{addresses: [10.244.0.1]}, {addresses: [10.244.0.2], conditions: {ready: false}}]
---
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: records, namespace: red}
spec:
  endpoints:
  - {dnsName: "corp.test", recordType: MX, targets: [10 mail.corp.test]}
  - {dnsName: "mail.corp.test", recordType: A, recordTTL: 300, targets: [192.0.2.25]}
  - {dnsName: "mail.corp.test", recordType: AAAA, targets: ["2001:db8::25"]}
  - {dnsName: "shop.corp.test", recordType: TXT, targets: [v=spf1 -all]}
  - {dnsName: "www.corp.test", recordType: CNAME, targets: [mail.corp.test.]}
  - {dnsName: "_sip._udp.corp.test", recordType: SRV, targets: [1 50 5060 mail.corp.test]}
  - {dnsName: "api.corp.test", recordType: A, targets: [192.0.2.99]}
  - {dnsName: "bad.corp.test", recordType: A, targets: [192.0.2.256]}
  - {dnsName: "bad name.corp.test", recordType: A, targets: [192.0.2.1]}
  - {dnsName: "loop.corp.test", recordType: CNAME, targets: [loop.corp.test]}
  - {dnsName: "x.green.corp.test", recordType: A, targets: [192.0.2.66]}
  - {dnsName: "*.teams.corp.test", recordType: A, targets: [192.0.2.77]}
---
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: records, namespace: green}
spec:
  endpoints:
  - {dnsName: "db.green.corp.test", recordType: A, targets: [192.0.2.7]}
  - {dnsName: "stray.corp.test", recordType: A, targets: [192.0.2.8]}
---
apiVersion: v1
kind: Node
metadata: {name: worker-1}
status: {addresses: [{type: Hostname, address: worker-1}, {type: InternalIP, address: 10.0.0.1}, {type: ExternalIP, address: 198.51.100.9}]}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: infra}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceImport
metadata: {name: web, namespace: red}
spec: {type: ClusterSetIP, ips: [10.42.0.1], ports: [{name: http, port: 80}]}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceImport
metadata: {name: db, namespace: red}
spec: {type: Headless, ports: [{name: sql, port: 5432}]}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceImport
metadata: {name: empty, namespace: red}
spec: {type: Headless}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceImport
metadata: {name: early, namespace: red}
spec: {type: ClusterSetIP}
---
kind: EndpointSlice
metadata:
  name: db-east
  namespace: red
  labels: {multicluster.kubernetes.io/service-name: db, multicluster.kubernetes.io/source-cluster: east}
addressType: IPv4
ports: [{name: sql, port: 5432}]
endpoints: [{addresses: [10.1.0.1], hostname: db-0}, {addresses: [10.1.0.2], hostname: db-1, conditions: {ready: false}}]

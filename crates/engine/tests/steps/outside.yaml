# Objects for `k8s_gateway corp.test`, whose names `outside.zone` has too.
kind: Ingress
metadata: {name: front, namespace: red}
spec: {rules: [{host: corp.test}, {host: shop.corp.test}, {host: new.corp.test}, {host: cdn.corp.test}, {host: "*.wild.corp.test"}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.1}]}}
---
kind: Ingress
metadata: {name: own, namespace: red}
spec: {rules: [{host: lb.corp.test}, {host: behind.corp.test}]}
status: {loadBalancer: {ingress: [{hostname: LB.corp.test}]}}
---
kind: Ingress
metadata: {name: apps, namespace: red}
spec: {rules: [{host: "*.apps.corp.test"}]}
status: {loadBalancer: {ingress: [{hostname: router.apps.corp.test}]}}
---
kind: Ingress
metadata: {name: east, namespace: red}
spec: {rules: [{host: east.corp.test}]}
status: {loadBalancer: {ingress: [{hostname: west.corp.test}]}}
---
kind: Ingress
metadata: {name: west, namespace: red}
spec: {rules: [{host: west.corp.test}]}
status: {loadBalancer: {ingress: [{hostname: east.corp.test}]}}
---
kind: Ingress
metadata: {name: aimed, namespace: red, annotations: {external-dns.alpha.kubernetes.io/target: shop.corp.test}}
spec: {rules: [{host: aimed.corp.test}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.2}]}}
---
kind: Service
metadata:
  name: both
  namespace: red
  annotations: {external-dns.kubernetes.io/hostname: present.corp.test, external-dns.alpha.kubernetes.io/hostname: earlier.corp.test}
spec: {type: LoadBalancer, clusterIP: 10.96.0.2, ports: [{port: 443}]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.2}]}}
---
kind: Service
metadata:
  name: nat
  namespace: red
  annotations: {external-dns.kubernetes.io/hostname: nat.corp.test, external-dns.kubernetes.io/target: "198.51.100.3,198.51.100.4"}
spec: {type: NodePort, clusterIP: 10.96.0.3}
---
kind: DNSEndpoint
metadata: {name: records, namespace: red}
spec:
  endpoints:
  - {dnsName: wiki.corp.test, recordType: TXT, targets: [inside]}
  - {dnsName: alias.corp.test, recordType: CNAME, targets: [wiki.corp.test]}
  - {dnsName: shop.corp.test, recordType: CAA, targets: ['0 issue "ca.test; id=1"', 128 iodef mailto:a@corp.test]}
  - {dnsName: bad.corp.test, recordType: CAA, targets: [256 issue ca.test]}

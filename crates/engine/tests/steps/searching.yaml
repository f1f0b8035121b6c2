# Pods of the namespace `shop`, each with another resolv.conf.
kind: Service
metadata: {name: db, namespace: shop}
spec: {clusterIP: None}
---
kind: Service
metadata: {name: api, namespace: data}
spec: {clusterIP: 10.96.0.8}
---
kind: Pod
metadata: {name: usual, namespace: shop}
spec: {}
status: {podIP: 10.244.0.1}
---
kind: Pod
metadata: {name: own-domain, namespace: shop}
spec: {dnsConfig: {searches: [own.lan]}}
status: {podIP: 10.244.0.2}
---
kind: Pod
metadata: {name: two-dots, namespace: shop}
spec: {dnsConfig: {options: [{name: ndots, value: "2"}]}}
status: {podIP: 10.244.0.3}
---
kind: Pod
metadata: {name: own-list, namespace: shop}
spec:
  dnsPolicy: None
  dnsConfig: {searches: [shop.svc.cluster.local, own.lan], options: [{name: ndots, value: "5"}]}
status: {podIP: 10.244.0.4}
---
kind: Pod
metadata: {name: nodes-resolver, namespace: shop}
spec: {dnsPolicy: Default}
status: {podIP: 10.244.0.5}
---
kind: Pod
metadata: {name: on-host, namespace: shop}
spec: {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}
status: {podIP: 10.244.0.6}
---
kind: Pod
metadata: {name: odd-ndots, namespace: shop}
spec: {dnsConfig: {options: [{name: ndots, value: many}]}}
status: {podIP: 10.244.0.7}
---
kind: Pod
metadata: {name: other-first, namespace: shop}
spec: {dnsPolicy: None, dnsConfig: {searches: [own.lan, shop.svc.cluster.local]}}
status: {podIP: 10.244.0.8}

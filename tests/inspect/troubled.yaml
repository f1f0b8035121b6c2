# One Service for each way in which a name can fail. Tests load it beside examples/cluster.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: queue, namespace: shop}
    spec: {clusterIP: None, ports: [{name: amqp, port: 5672}]}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: queue-a, namespace: shop, labels: {kubernetes.io/service-name: queue}}
    addressType: IPv4
    endpoints:
      - {addresses: [10.244.3.1], hostname: queue-0, conditions: {ready: false}, targetRef: {kind: Pod, name: queue-0}}
      - {addresses: [10.244.3.2], hostname: queue-1, conditions: {ready: false}, targetRef: {kind: Pod, name: queue-1}}
  - apiVersion: v1
    kind: Service
    metadata: {name: postgres, namespace: shop, labels: {dns: "yes"}}
    spec: {clusterIP: None, ports: [{name: sql, port: 5432}, {name: stats, port: 9187}]}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: postgres-a, namespace: shop, labels: {kubernetes.io/service-name: postgres, dns: "yes"}}
    addressType: IPv4
    ports: [{name: sql, port: 5432}]
    endpoints:
      - {addresses: [10.244.3.3], hostname: postgres-0, targetRef: {kind: Pod, name: postgres-0}}
      - {addresses: [10.244.3.4], hostname: postgres-1, conditions: {ready: false}, targetRef: {kind: Pod, name: postgres-1}}
      - {addresses: [10.244.3.5], targetRef: {kind: Pod, name: "odd\e[2Jname"}}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: orphan-a, namespace: shop, labels: {kubernetes.io/service-name: orphan}}
    addressType: IPv4
    endpoints: [{addresses: [10.244.3.6]}]
  - {apiVersion: v1, kind: Service, metadata: {name: ledger, namespace: shop, labels: {dns: "yes"}}, spec: {clusterIP: None}}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: ledger-a, namespace: shop, labels: {kubernetes.io/service-name: ledger}}
    addressType: IPv4
    endpoints: [{addresses: [10.244.3.8], hostname: one}]
  - {apiVersion: v1, kind: Service, metadata: {name: empty, namespace: shop}, spec: {clusterIP: None}}
  - {apiVersion: v1, kind: Service, metadata: {name: idle, namespace: shop}, spec: {clusterIP: 10.96.3.1}}
  - {apiVersion: v1, kind: Service, metadata: {name: pending, namespace: shop}, spec: {}}
  - {apiVersion: v1, kind: Service, metadata: {name: numeric, namespace: shop}, spec: {type: ExternalName, externalName: 192.0.2.1}}
  - {apiVersion: v1, kind: Service, metadata: {name: logs, namespace: shop}, spec: {type: ExternalName, externalName: loki.logging.svc.cluster.local}}
  - {apiVersion: v1, kind: Service, metadata: {name: dangling, namespace: shop}, spec: {type: ExternalName, externalName: retired.logging.svc.cluster.local}}
  - {apiVersion: v1, kind: Service, metadata: {name: partial, namespace: shop}, spec: {type: ExternalName, externalName: loki.logging}}
  - {apiVersion: v1, kind: Service, metadata: {name: circle, namespace: shop}, spec: {type: ExternalName, externalName: circle.shop.svc.cluster.local}}
  - {apiVersion: v1, kind: Service, metadata: {name: vendor, namespace: shop}, spec: {type: ExternalName, externalName: gone.example.org}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: tuned, namespace: shop}
    spec:
      dnsConfig: {searches: [logging.svc.cluster.local], options: [{name: ndots, value: "1"}]}
    status: {podIP: 10.244.3.7}
  - apiVersion: v1
    kind: Pod
    metadata: {name: on-host, namespace: shop}
    spec: {hostNetwork: true}

apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: db, namespace: apps}, spec: {clusterIP: None}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: apps}, spec: {clusterIP: 10.96.0.7}}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: db-1, namespace: apps, labels: {kubernetes.io/service-name: db}}
    addressType: IPv4
    ports: [{name: sql, port: 5432}]
    endpoints:
      - {addresses: [10.244.1.1], hostname: db-0, zone: eu-1a}
      - {addresses: [10.244.2.1], hostname: db-1, zone: Rack.Two.Example}
      - {addresses: [10.244.3.1], hostname: db-2, zone: eu-1c, conditions: {ready: false}}
      - {addresses: [10.244.4.1]}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: db-2, namespace: apps, labels: {kubernetes.io/service-name: db}}
    addressType: IPv6
    ports: [{name: sql, port: 5432}]
    endpoints: [{addresses: ["fd00::1"], hostname: db-0, zone: eu-1a}]
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: web-1, namespace: apps, labels: {kubernetes.io/service-name: web}}
    addressType: IPv4
    endpoints: [{addresses: [10.244.1.2], zone: eu-1a}]

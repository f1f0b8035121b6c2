# EndpointSlices for workloads.yaml, with pods that are leaving.
kind: List
items:
  - {kind: Service, metadata: {name: astray, namespace: apps}, spec: {clusterIP: None, selector: {app: astrya}}}
  - {kind: EndpointSlice, metadata: {name: astray-a, namespace: apps, labels: {kubernetes.io/service-name: astray}}}
  - {kind: Service, metadata: {name: leaving, namespace: apps}, spec: {clusterIP: None}}
  - kind: EndpointSlice
    metadata: {name: leaving-a, namespace: apps, labels: {kubernetes.io/service-name: leaving}}
    endpoints:
      - {addresses: [10.244.4.2], hostname: old, conditions: {ready: false, terminating: true}, targetRef: {name: old}}
  - {kind: Service, metadata: {name: rolling, namespace: apps}, spec: {clusterIP: None}}
  - kind: EndpointSlice
    metadata: {name: rolling-a, namespace: apps, labels: {kubernetes.io/service-name: rolling}}
    endpoints:
      - {addresses: [10.244.4.3], conditions: {ready: false, terminating: true}, targetRef: {name: before}}
      - {addresses: [10.244.4.4], conditions: {ready: false}, targetRef: {name: next}}

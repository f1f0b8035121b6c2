apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: red, labels: {tenant: red}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: red-db, labels: {tenant: red}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: blue, labels: {tenant: Red}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: blank, labels: {tenant: ""}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: blank-too, labels: {tenant: ""}}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: red}, spec: {clusterIP: 10.97.0.1, externalIPs: [198.51.100.1], ports: [{name: http, port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: red-db}, spec: {clusterIP: 10.97.0.2, externalIPs: [198.51.100.2], ports: [{name: http, port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: blue}, spec: {clusterIP: 10.97.0.3, externalIPs: [198.51.100.3], ports: [{name: http, port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: default}, spec: {clusterIP: 10.97.0.4, externalIPs: [198.51.100.4], ports: [{name: http, port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: kube-system}, spec: {clusterIP: 10.97.0.5, externalIPs: [198.51.100.5], ports: [{name: http, port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: logs}, spec: {clusterIP: 10.97.0.6, externalIPs: [198.51.100.6], ports: [{name: http, port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: blank-too}, spec: {clusterIP: 10.97.0.7, externalIPs: [198.51.100.7], ports: [{name: http, port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: to-blue, namespace: red}, spec: {type: ExternalName, externalName: web.blue.svc.cluster.local}}
  - {apiVersion: v1, kind: Service, metadata: {name: to-blue, namespace: blue}, spec: {type: ExternalName, externalName: web.blue.svc.cluster.local}}
  - {apiVersion: v1, kind: Service, metadata: {name: set, namespace: red}, spec: {clusterIP: None}}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: set-1, namespace: red, labels: {kubernetes.io/service-name: set}}
    addressType: IPv4
    endpoints: [{addresses: [10.245.9.1], hostname: one}]
  - {apiVersion: v1, kind: Service, metadata: {name: set, namespace: blue}, spec: {clusterIP: None}}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: set-1, namespace: blue, labels: {kubernetes.io/service-name: set}}
    addressType: IPv4
    endpoints: [{addresses: [10.245.9.1], hostname: one}]
  - {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: red, labels: {tier: Front}}, status: {podIP: 10.245.0.1, podIPs: [{ip: 10.245.0.1}, {ip: "fd00::1"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: blue}, status: {podIP: 10.245.0.2}}
  - {apiVersion: v1, kind: Pod, metadata: {name: agent, namespace: red}, spec: {hostNetwork: true}, status: {podIP: 10.245.0.3}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: red}, status: {podIP: 10.245.0.4}}
  - {apiVersion: v1, kind: Pod, metadata: {name: new, namespace: red}, status: {podIP: 10.245.0.4}}
  - {apiVersion: v1, kind: Pod, metadata: {name: app, namespace: blank}, status: {podIP: 10.245.0.5}}

# Services as `helm template` and `kubectl get all` print them, with no EndpointSlices.
kind: List
items:
  - {kind: Service, metadata: {name: chart, namespace: apps}, spec: {selector: {app: chart}}}
  - {kind: Service, metadata: {name: dumped, namespace: apps}, spec: {clusterIP: None, selector: {app: dumped}}}
  - {kind: Service, metadata: {name: fronted, namespace: apps}, spec: {clusterIP: 10.96.4.1, selector: {app: dumped}}}
  - {kind: Pod, metadata: {name: dumped-0, namespace: apps, labels: {app: dumped}}, status: {podIP: 10.244.4.1}}
  - {kind: Service, metadata: {name: paused, namespace: apps}, spec: {clusterIP: None, selector: {app: paused}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: worker, namespace: apps}
    spec: {replicas: 0, template: {metadata: {labels: {app: paused, tier: back}}}}

# A workload on the second node, a Service that it uses, and one that no one does.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: data}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: shop}}
  - {apiVersion: v1, kind: Service, metadata: {name: db, namespace: data}, spec: {ports: [{port: 5432}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: old-db, namespace: data}, spec: {ports: [{port: 5432}]}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          nodeName: node-2
          serviceAccountName: web
          terminationGracePeriodSeconds: 1
          containers: [{name: web, image: "localhost/tools:test", command: [sleep, inf]}]

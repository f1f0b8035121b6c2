apiVersion: v1
kind: Pod
metadata: {name: querier, namespace: e2e, labels: {app: querier}}
spec:
  hostname: first
  subdomain: headless
  terminationGracePeriodSeconds: 1
  containers: [{name: querier, image: "localhost/tools:test", command: [sleep, inf]}]
---
apiVersion: v1
kind: Service
metadata: {name: headless, namespace: e2e}
spec: {clusterIP: None, selector: {app: querier}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: regular, namespace: e2e}
spec: {selector: {app: querier}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias, namespace: e2e}
spec: {type: ExternalName, externalName: www.outside.example}

# A NodePort Service. Pods in other namespaces reach it as myapp.default.
apiVersion: v1
kind: Service
metadata:
  name: myapp
  namespace: default
spec:
  type: NodePort
  clusterIP: 10.96.90.12
  selector:
    app: myapp
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: myapp-r2h7f
  namespace: default
  labels:
    kubernetes.io/service-name: myapp
addressType: IPv4
ports:
  - name: ""
    port: 8080
endpoints:
  - addresses: [10.244.1.23]
    conditions: {ready: true}
    targetRef: {kind: Pod, namespace: default, name: myapp-5d8f9c7b6d-q4x8z}

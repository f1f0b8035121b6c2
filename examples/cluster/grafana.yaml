# A Deployment. Its pod has no hostname, so its name under a Service is its dashed address.
apiVersion: v1
kind: Service
metadata:
  name: grafana
  namespace: logging
spec:
  clusterIP: 10.96.12.34
  selector:
    app: grafana
  ports:
    - name: http
      port: 80
      targetPort: 3000
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: grafana-x7k2p
  namespace: logging
  labels:
    kubernetes.io/service-name: grafana
addressType: IPv4
ports:
  - name: http
    port: 3000
endpoints:
  - addresses: [10.244.2.129]
    conditions: {ready: true}
    targetRef: {kind: Pod, namespace: logging, name: grafana-7764f5b4d7-28ngk}
---
apiVersion: v1
kind: Service
metadata:
  name: grafana-headless
  namespace: logging
spec:
  clusterIP: None
  selector:
    app: grafana
  ports:
    - name: http
      port: 80
      targetPort: 3000
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: grafana-headless-m4d9q
  namespace: logging
  labels:
    kubernetes.io/service-name: grafana-headless
addressType: IPv4
ports:
  - name: http
    port: 3000
endpoints:
  - addresses: [10.244.2.129]
    conditions: {ready: true}
    targetRef: {kind: Pod, namespace: logging, name: grafana-7764f5b4d7-28ngk}

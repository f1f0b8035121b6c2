# A StatefulSet whose serviceName is loki-headless. Its pod has a hostname under that Service.
apiVersion: v1
kind: Service
metadata:
  name: loki
  namespace: logging
spec:
  clusterIP: 10.96.56.78
  selector:
    app: loki
  ports:
    - name: http-metrics
      port: 3100
      targetPort: 3100
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: loki-b8w5n
  namespace: logging
  labels:
    kubernetes.io/service-name: loki
addressType: IPv4
ports:
  - name: http-metrics
    port: 3100
endpoints:
  - addresses: [10.244.1.57]
    conditions: {ready: true}
    targetRef: {kind: Pod, namespace: logging, name: loki-0}
---
apiVersion: v1
kind: Service
metadata:
  name: loki-headless
  namespace: logging
spec:
  clusterIP: None
  selector:
    app: loki
  ports:
    - name: http-metrics
      port: 3100
      targetPort: 3100
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: loki-headless-t6v3c
  namespace: logging
  labels:
    kubernetes.io/service-name: loki-headless
addressType: IPv4
ports:
  - name: http-metrics
    port: 3100
endpoints:
  - addresses: [10.244.1.57]
    hostname: loki-0
    conditions: {ready: true}
    targetRef: {kind: Pod, namespace: logging, name: loki-0}

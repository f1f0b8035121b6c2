apiVersion: v1
kind: Service
metadata: {name: web, namespace: apps}
spec: {clusterIP: 10.96.0.7, externalIPs: [203.0.113.7], ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: data}
spec: {clusterIP: 10.96.0.8}
---
apiVersion: v1
kind: Service
metadata: {name: hosted, namespace: apps}
spec: {type: LoadBalancer, clusterIP: 10.96.0.9}
status: {loadBalancer: {ingress: [{hostname: lb.example.org}]}}
---
apiVersion: v1
kind: Service
metadata: {name: alias, namespace: apps}
spec: {type: ExternalName, externalName: db.data.svc.cluster.local}
---
apiVersion: v1
kind: Pod
metadata: {name: client, namespace: apps}
status: {phase: Running, podIP: 10.244.0.5, podIPs: [{ip: 10.244.0.5}]}
---
apiVersion: v1
kind: Service
metadata: {name: queue, namespace: data}
spec: {clusterIP: None, ports: [{name: amqp, port: 5672}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: queue-1, namespace: data, labels: {kubernetes.io/service-name: queue}}
addressType: IPv4
ports: [{name: amqp, port: 5672}]
endpoints:
  - {addresses: [10.244.3.1], hostname: queue-0}
  - {addresses: [10.244.3.2], hostname: queue-1, conditions: {ready: false}}

apiVersion: v1
kind: Service
metadata: {name: away, namespace: default}
spec: {type: ExternalName, externalName: www.example}
---
apiVersion: v1
kind: Service
metadata: {name: circle, namespace: default}
spec: {type: ExternalName, externalName: circle.default.svc.cluster.local}
---
apiVersion: v1
kind: Service
metadata: {name: gate, namespace: default}
spec:
  type: LoadBalancer
  clusterIP: 10.96.7.7
  clusterIPs: [10.96.7.7, "fd00::7"]
  externalIPs: [192.0.2.7]
  ports: [{name: http, port: 80}]
status: {loadBalancer: {ingress: [{hostname: www.example}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: client, namespace: default}
status: {phase: Running, podIP: 10.244.0.9, podIPs: [{ip: 10.244.0.9}]}

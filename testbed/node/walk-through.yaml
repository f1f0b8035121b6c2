apiVersion: v1
kind: Namespace
metadata: {name: logging}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana, namespace: logging}
spec:
  selector: {matchLabels: {app: grafana}}
  template:
    metadata: {labels: {app: grafana}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: grafana, image: "localhost/tools:test", command: [sleep, inf]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: loki, namespace: logging}
spec:
  serviceName: loki-headless
  selector: {matchLabels: {app: loki}}
  template:
    metadata: {labels: {app: loki}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: loki
          image: localhost/tools:test
          command: [sh, -c, "touch /ready && exec httpd -f -p 3100 -h /"]
          readinessProbe: {httpGet: {path: /ready, port: 3100}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: grafana, namespace: logging}
spec: {selector: {app: grafana}, ports: [{name: http, port: 3000}]}
---
apiVersion: v1
kind: Service
metadata: {name: grafana-headless, namespace: logging}
spec: {clusterIP: None, selector: {app: grafana}, ports: [{name: http, port: 3000}]}
---
apiVersion: v1
kind: Service
metadata: {name: loki, namespace: logging}
spec: {selector: {app: loki}, ports: [{name: http-metrics, port: 3100}]}
---
apiVersion: v1
kind: Service
metadata: {name: loki-headless, namespace: logging}
spec: {clusterIP: None, selector: {app: loki}, ports: [{name: http-metrics, port: 3100}]}
---
apiVersion: v1
kind: Pod
metadata: {name: myapp, namespace: default, labels: {app: myapp}}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - {name: myapp, image: "localhost/tools:test", command: [sh, -c, "echo myapp >/name && exec httpd -f -p 8080 -h /"]}
---
apiVersion: v1
kind: Service
metadata: {name: myapp, namespace: default}
spec: {type: NodePort, selector: {app: myapp}, ports: [{port: 80, targetPort: 8080}]}

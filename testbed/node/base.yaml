# What every node suite starts with: a pod that asks, and the only upstream that any server is given.
apiVersion: v1
kind: Namespace
metadata: {name: e2e}
---
# These pods cannot wait for a controller to make the namespace's default account.
apiVersion: v1
kind: ServiceAccount
metadata: {name: base, namespace: e2e}
---
apiVersion: v1
kind: Pod
metadata: {name: client, namespace: e2e}
spec:
  serviceAccountName: base
  terminationGracePeriodSeconds: 1
  containers: [{name: client, image: "localhost/tools:test", command: [sleep, inf]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: upstream, namespace: e2e}
data:
  Corefile: |
    .:53 {
        file /etc/coredns/outside.zone
    }
    corp.example:5300 {
        template IN SOA {
            answer "corp.example. 30 IN SOA ns.corp.example. ops.corp.example. 1 900 300 86400 30"
        }
        hosts {
            192.0.2.99 wiki.corp.example
        }
    }
    copied.example:5300 {
        file /etc/coredns/copied.zone
        transfer {
            to *
        }
    }
  copied.zone: |
    copied.example.     30 SOA ns.example. ops.example. 1 900 300 86400 30
    copied.example.     30 NS  ns.example.
    www.copied.example. 30 A   192.0.2.70
  outside.zone: |
    .                      30 SOA ns.example. ops.example. 1 900 300 86400 30
    .                      30 NS  ns.example.
    www.outside.example.   30 A   192.0.2.80
    other.outside.example. 30 A   192.0.2.81
---
apiVersion: v1
kind: Pod
metadata: {name: upstream, namespace: e2e}
spec:
  serviceAccountName: base
  terminationGracePeriodSeconds: 1
  containers:
    - name: upstream
      image: localhost/coredns:test
      args: [-conf, /etc/coredns/Corefile]
      readinessProbe: {tcpSocket: {port: 53}, periodSeconds: 1, failureThreshold: 30}
      volumeMounts: [{name: config, mountPath: /etc/coredns}]
  volumes: [{name: config, configMap: {name: upstream}}]

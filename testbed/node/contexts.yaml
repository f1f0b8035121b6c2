# The ways in which distributions start their DNS container, and the one that cannot work.
apiVersion: v1
kind: ConfigMap
metadata: {name: hosts, namespace: e2e}
data:
  Corefile: |
    .:53 {
        hosts {
            192.0.2.1 started.example
        }
    }
---
apiVersion: v1
kind: Pod
metadata: {name: restricted, namespace: e2e}
spec:
  containers:
    - name: dns
      image: localhost/portolan:dev
      command: [/coredns, -conf, /etc/coredns/Corefile]
      volumeMounts: [{name: config, mountPath: /etc/coredns}]
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
        capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
  volumes: [{name: config, configMap: {name: hosts}}]
---
apiVersion: v1
kind: Pod
metadata: {name: any-user, namespace: e2e}
spec:
  containers:
    - name: dns
      image: localhost/portolan:dev
      command: [coredns, -conf, /etc/coredns/Corefile]
      volumeMounts: [{name: config, mountPath: /etc/coredns}]
      securityContext: {runAsUser: 1000650000, readOnlyRootFilesystem: true}
  volumes: [{name: config, configMap: {name: hosts}}]
---
apiVersion: v1
kind: Pod
metadata: {name: root, namespace: e2e}
spec:
  containers:
    - name: dns
      image: localhost/portolan:dev
      workingDir: /etc/coredns
      volumeMounts: [{name: config, mountPath: /etc/coredns}]
      securityContext: {runAsUser: 0}
  volumes: [{name: config, configMap: {name: hosts}}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-capability, namespace: e2e}
spec:
  restartPolicy: Never
  containers:
    - name: dns
      image: localhost/portolan:dev
      args: [-version]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}

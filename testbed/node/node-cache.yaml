# What NodeLocal DNSCache's container is given: its arguments, rights, mounts, probe and placeholders.
# The test fills in $DNS and $UPSTREAM.
apiVersion: v1
kind: Service
metadata: {name: kube-dns-upstream, namespace: kube-system}
spec:
  selector: {k8s-app: kube-dns}
  ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53, protocol: TCP}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-dns, namespace: kube-system}
data:
  stubDomains: '{"corp.example": ["$UPSTREAM:5300"]}'
  upstreamNameservers: '["$UPSTREAM"]'
---
apiVersion: v1
kind: ConfigMap
metadata: {name: node-local-dns, namespace: kube-system}
data:
  Corefile: |
    (common) {
        bind 169.254.20.10 $DNS
        prometheus :9253
        errors
        cache 30
        loop
        reload
    }
    cluster.local:53 in-addr.arpa:53 ip6.arpa:53 {
        import common
        health 169.254.20.10:8080
        forward . __PILLAR__CLUSTER__DNS__ {
            force_tcp
        }
    }
    .:53 {
        import common
        forward . __PILLAR__UPSTREAM__SERVERS__
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-local-dns, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: node-local-dns}}
  template:
    metadata: {labels: {k8s-app: node-local-dns}}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      containers:
        - name: node-cache
          image: localhost/portolan-node-cache:dev
          args: [-localip, "169.254.20.10,$DNS", -conf, /etc/Corefile, -upstreamsvc, kube-dns-upstream, -pidfile, /tmp/node-cache.pid]
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          livenessProbe: {httpGet: {host: 169.254.20.10, port: 8080, path: /health}, initialDelaySeconds: 60, timeoutSeconds: 5}
          volumeMounts:
            - {name: lock, mountPath: /run/xtables.lock}
            - {name: template, mountPath: /etc/coredns}
            - {name: kube-dns, mountPath: /etc/kube-dns}
      volumes:
        - {name: lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
        - {name: template, configMap: {name: node-local-dns, items: [{key: Corefile, path: Corefile.base}]}}
        - {name: kube-dns, configMap: {name: kube-dns, optional: true}}

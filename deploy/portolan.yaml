---
# Source: portolan/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: portolan
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: portolan
      app.kubernetes.io/instance: "portolan"

---
# Source: portolan/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: portolan
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
    app.kubernetes.io/version: "0.2.0"
---
# Source: portolan/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-system:portolan
  labels:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [""]
    resources: [namespaces, services, pods]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
# Source: portolan/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-system:portolan
  labels:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-system:portolan
subjects:
  - kind: ServiceAccount
    name: portolan
    namespace: "kube-system"

---
# Source: portolan/templates/peers-service.yaml
# The replicas, stopping ones too. A replica takes over a record of uses only from these and the nodes' pods.
apiVersion: v1
kind: Service
metadata:
  name: portolan-peers
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
    app.kubernetes.io/version: "0.2.0"
spec:
  clusterIP: None
  ipFamilyPolicy: PreferDualStack
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
  ports:
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}

---
# Source: portolan/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: portolan
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
    app.kubernetes.io/version: "0.2.0"
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: dns}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
    - {name: metrics, port: 9153, protocol: TCP, targetPort: metrics}

---
# Source: portolan/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: portolan
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: portolan
    app.kubernetes.io/instance: "portolan"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      app.kubernetes.io/name: portolan
      app.kubernetes.io/instance: "portolan"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: portolan
        app.kubernetes.io/instance: "portolan"
        app.kubernetes.io/version: "0.2.0"
      annotations:
        # Here, and not in a ConfigMap, so that each ReplicaSet keeps the Corefile that it was made with.
        portolan/corefile: |
          .:53 {
              errors
              health {
                  lameduck 10s
              }
              ready
              prometheus :9153
              kubernetes cluster.local in-addr.arpa ip6.arpa {
                  pods verified
                  ttl 5
                  fallthrough in-addr.arpa ip6.arpa
              }
              forward . /etc/resolv.conf
              cache 30
              loop
              reload
              loadbalance
          }
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: state
    spec:
      serviceAccountName: portolan
      priorityClassName: system-cluster-critical
      # The node's resolv.conf: the cluster's would point back at these pods.
      dnsPolicy: Default
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: portolan
              app.kubernetes.io/instance: "portolan"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: portolan
              app.kubernetes.io/instance: "portolan"
      # The spread above ignores nodes that lack one of its labels, as all do in a cluster without zones.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: portolan
                    app.kubernetes.io/instance: "portolan"
      containers:
        - name: portolan
          image: "localhost/portolan:dev"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          terminationMessagePolicy: FallbackToLogsOnError
          args: ["-conf","/etc/coredns/Corefile","--node-servers=kube-system/portolan-node"]
          env:
            - {name: PORTOLAN_STATE_DIR, value: /var/lib/portolan}
            - {name: PORTOLAN_RECORD_SIZE, value: "16"}
            - {name: PORTOLAN_RECORD_PODS, value: "true"}
            - {name: PORTOLAN_RECORD_HEIR, value: "kube-system/portolan"}
            - {name: PORTOLAN_RECORD_PEERS, value: "kube-system/portolan-peers"}
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
            - {name: metrics, containerPort: 9153, protocol: TCP}
          livenessProbe:
            httpGet: {path: /health, port: 8080}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 5
          # A frozen server is unready within 3 s, before a resolver's retry at 5 s.
          # One long timeout tolerates a busy node better than two short ones.
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 1
          resources:
            limits:
              memory: 170Mi
            requests:
              cpu: 100m
              memory: 70Mi
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            - {name: state, mountPath: /var/lib/portolan}
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: Corefile
                fieldRef: {fieldPath: "metadata.annotations['portolan/corefile']"}
        # No sizeLimit: the kubelet would enforce it by evicting the pod.
        - name: state
          emptyDir: {}

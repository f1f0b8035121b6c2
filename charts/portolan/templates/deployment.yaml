{{- if and .Values.takeOver (ne .Release.Namespace "kube-system") }}
{{- fail "takeOver needs --namespace kube-system: the kube-dns Service selects only pods in its own namespace" }}
{{- end }}
{{- if and (eq .Values.service.name "kube-dns") (not (and .Values.takeOver .Values.service.clusterIPs)) }}
{{- fail "a Service named kube-dns needs takeOver=true, and service.clusterIPs set to the kubelets' clusterDNS address" }}
{{- end }}
{{- if and .Values.takeOver (ne .Values.service.name "kube-dns") }}
{{- include "portolan.requireChoice" . }}
{{- end }}
{{- $files := include "portolan.files" . | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "portolan.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "portolan.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "portolan.labels" . | nindent 8 }}
        {{- if .Values.takeOver }}
        k8s-app: kube-dns
        {{- end }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # Here, and not in a ConfigMap, so that each ReplicaSet keeps the Corefile that it was made with.
        {{- include "portolan.fileAnnotations" $files | nindent 8 }}
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: state
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "portolan.name" . }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      # The node's resolv.conf: the cluster's would point back at these pods.
      dnsPolicy: Default
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.lameduckSeconds 25 }}
      {{- include "portolan.podSecurity" . | nindent 6 }}
      {{- with include "portolan.fields" (pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity") }}
      {{- trim . | nindent 6 }}
      {{- end }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "portolan.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      # The spread above ignores nodes that lack one of its labels, as all do in a cluster without zones.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "portolan.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: portolan
          {{- include "portolan.container" . | nindent 10 }}
          {{- /* Set even with no node pods, so that turning them on restarts no replica. */}}
          {{- $nodeServers := printf "--node-servers=%s/%s" .Release.Namespace (include "portolan.nodeName" .) }}
          args: {{ concat (list "-conf" "/etc/coredns/Corefile" $nodeServers) .Values.extraArgs | toJson }}
          env:
            - {name: PORTOLAN_STATE_DIR, value: /var/lib/portolan}
            {{- include "portolan.recordEnv" . | nindent 12 }}
            {{- /* A Service named kube-dns selects the nodes' pods too. */}}
            {{- $heirs := include (ternary "portolan.serviceName" "portolan.centralName" (empty (include "portolan.ownsDnsService" .))) . }}
            - {name: PORTOLAN_RECORD_HEIR, value: {{ printf "%s/%s" .Release.Namespace $heirs | quote }}}
            - {name: PORTOLAN_RECORD_PEERS, value: {{ printf "%s/%s" .Release.Namespace (include "portolan.peersName" .) | quote }}}
            {{- with include "portolan.env" . }}{{ trim . | nindent 12 }}{{ end }}
          {{- include "portolan.portsAndProbes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            - {name: state, mountPath: /var/lib/portolan}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "portolan.fileVolume" $files | nindent 8 }}
        # No sizeLimit: the kubelet would enforce it by evicting the pod.
        - name: state
          emptyDir: {}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}

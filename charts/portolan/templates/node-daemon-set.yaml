{{- if .Values.node.enabled }}
{{- include "portolan.checkNode" . }}
{{- $node := .Values.node }}
{{- $isCache := eq $node.mode "cache" }}
{{- $files := include (ternary "portolan.cacheFiles" "portolan.files" $isCache) . | fromJson }}
{{- $central := list (printf "--central=%s/%s" .Release.Namespace (include "portolan.centralName" .)) (print "--dns-service=" (include "portolan.dnsServiceName" .)) }}
{{- $mode := ternary "--node-mode=cache" "--node-name=$(NODE_NAME)" $isCache -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "portolan.nodeName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
spec:
  # No surge: on a full node, a second critical pod would evict a workload.
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ toJson $node.maxUnavailable }}}
  selector:
    matchLabels:
      {{- include "portolan.nodeSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "portolan.nodePodLabels" . | nindent 8 }}
      annotations:
        {{- include "portolan.fileAnnotations" $files | nindent 8 }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "portolan.name" . }}
      automountServiceAccountToken: {{ not $isCache }}
      {{- with $node.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      dnsPolicy: Default
      # Both containers find the central replicas through the kubelet's variables for Services.
      enableServiceLinks: true
      terminationGracePeriodSeconds: {{ add .Values.lameduckSeconds 25 }}
      {{- include "portolan.podSecurity" . | nindent 6 }}
      {{- with include "portolan.fields" (merge (pick $node "nodeSelector" "tolerations" "affinity") (pick .Values "imagePullSecrets")) }}
      {{- trim . | nindent 6 }}
      {{- end }}
      initContainers:
        # Passes queries to the central replicas from the moment that the server is killed.
        - name: standby
          restartPolicy: Always
          {{- include "portolan.container" . | nindent 10 }}
          args: {{ prepend $central "--node-mode=standby" | toJson }}
          {{- with include "portolan.env" . }}
          env:
            {{- trim . | nindent 12 }}
          {{- end }}
          {{- with $node.standbyResources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      containers:
        - name: portolan-node
          {{- include "portolan.container" . | nindent 10 }}
          args: {{ concat (list "-conf" "/etc/coredns/Corefile" $mode) $central ($node.extraArgs | default list) | toJson }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- include "portolan.recordEnv" . | nindent 12 }}
            - {name: PORTOLAN_RECORD_DIR, value: /var/lib/portolan}
            {{- if $isCache }}
            - {name: PORTOLAN_RECORD_ZONE, value: {{ quote .Values.clusterDomain }}}
            {{- end }}
            {{- with include "portolan.env" . }}{{ trim . | nindent 12 }}{{ end }}
          {{- include "portolan.portsAndProbes" . | nindent 10 }}
          resources:
            {{- toYaml $node.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            - {name: state, mountPath: /var/lib/portolan}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "portolan.fileVolume" $files | nindent 8 }}
        - name: state
          emptyDir: {}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

{{- if (.Values.node).enabled }}
{{- if not .Values.takeOver }}
{{- fail "node.enabled answers the cluster's pods, so it needs takeOver=true: see docs/migrating.md" }}
{{- end }}
{{- if not .Values.node.httpPort }}
{{- fail "the values under node have no defaults after --reuse-values from an older chart: use --reset-then-reuse-values" }}
{{- end }}
{{- $node := .Values.node }}
{{- $isCache := eq $node.mode "cache" }}
{{- $args := list "-conf" "/etc/coredns/Corefile" (print "--take-over=" (include "portolan.nodeAddresses" .)) "--node-ip=$(NODE_IPS)" }}
{{- $args = append $args (printf "--http=:%d" (int $node.httpPort)) }}
{{- if not $isCache }}
{{- $args = concat $args (list "--node-name=$(NODE_NAME)" (printf "--central=$(%s)" (include "portolan.centralVariable" .))) }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "portolan.nodeName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
spec:
  # The central replicas answer for each node whose pod is being replaced.
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ toJson $node.maxUnavailable }}}
  selector:
    matchLabels:
      {{- include "portolan.nodeSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "portolan.nodeSelector" . | nindent 8 }}
        app.kubernetes.io/component: node
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        portolan/corefile: |
          {{- include "portolan.nodeCorefile" . | nindent 10 }}
        {{- if and .Values.zoneFiles (not $isCache) }}
        {{- include "portolan.zoneAnnotations" . | trim | nindent 8 }}
        {{- end }}
        # In place of the node's /etc/hosts, whose names `hosts` would serve here and not centrally.
        portolan/hosts: |
          127.0.0.1 localhost
          ::1 localhost ip6-localhost ip6-loopback
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "portolan.name" . }}
      automountServiceAccountToken: {{ not $isCache }}
      {{- with $node.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      hostNetwork: true
      dnsPolicy: Default
      terminationGracePeriodSeconds: {{ add .Values.lameduckSeconds 25 }}
      securityContext:
        # Kubernetes passes an added capability on to root alone.
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := merge (pick $node "nodeSelector" "tolerations" "affinity") (pick .Values "imagePullSecrets") }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: portolan
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: {{ concat $args ($node.extraArgs | default list) | toJson }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IPS, valueFrom: {fieldRef: {fieldPath: status.hostIPs}}}
            - {name: PORTOLAN_TOP, value: ":{{ int $node.topPort }}"}
            {{- if eq (toString .Values.logFormat) "json" }}
            - {name: PORTOLAN_LOG_FORMAT, value: json}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ int $node.httpPort }}, protocol: TCP}
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 5
          # No Service sends queries here. This only stops a rollout whose pods do not take over.
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 4
          resources:
            {{- toYaml $node.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The binary has NET_BIND_SERVICE as a file capability, and does not start without it.
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_BIND_SERVICE]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            {{- if not (contains `"/etc/hosts"` (toJson .Values.extraVolumeMounts)) }}
            - {name: config, mountPath: /etc/hosts, subPath: hosts, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: Corefile
                fieldRef: {fieldPath: "metadata.annotations['portolan/corefile']"}
              {{- if and .Values.zoneFiles (not $isCache) }}
              {{- include "portolan.zoneItems" . | trim | nindent 14 }}
              {{- end }}
              - path: hosts
                fieldRef: {fieldPath: "metadata.annotations['portolan/hosts']"}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

{{- /* Helm cannot own one field of another's object, so Jobs set and restore the DNS Service's trafficDistribution. */}}
{{- if and .Values.takeOver (not (include "portolan.ownsDnsService" .)) }}
{{- $serviceName := include "portolan.dnsServiceName" . }}
{{- $service := lookup "v1" "Service" .Release.Namespace $serviceName }}
{{- /* The events of each Job. A rollback runs the hooks of the revision that it returns to. */}}
{{- $jobs := dict }}
{{- if .Values.node.enabled }}
{{- $isSet := eq (dig "spec" "trafficDistribution" "" $service) "PreferSameNode" }}
{{- $_ := set $jobs "set" (ternary "pre-rollback" "pre-install,pre-upgrade,pre-rollback" $isSet) }}
{{- /* Not under `helm template`, whose output kubectl would run at once. */}}
{{- if $service }}{{ $_ := set $jobs "restore" "post-delete" }}{{ end }}
{{- else if $service }}
{{- $isOurs := hasKey (dig "metadata" "annotations" dict $service) "portolan/previous-traffic-distribution" }}
{{- $_ := set $jobs "restore" (ternary "post-upgrade,post-rollback" "post-rollback" $isOurs) }}
{{- end }}
{{- range $action, $events := $jobs }}
{{- $name := printf "%s-%s-traffic" (include "portolan.name" $ | trunc 47 | trimSuffix "-") $action }}
{{- $metadata := dict "name" $name "namespace" $.Release.Namespace "annotations" (dict
  "helm.sh/hook" $events
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ quote $serviceName }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- $last := dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-failed" }}
  {{- merge (dict "annotations" $last) $metadata | toYaml | nindent 2 }}
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      # Not the servers' labels, which Services and `portolan top` select.
      labels:
        app.kubernetes.io/name: portolan-hook
      {{- with $.Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      dnsPolicy: Default
      {{- include "portolan.podSecurity" $ | nindent 6 }}
      {{- with include "portolan.fields" (pick $.Values "imagePullSecrets" "nodeSelector" "tolerations") }}
      {{- trim . | nindent 6 }}
      {{- end }}
      containers:
        - name: hook
          {{- include "portolan.container" $ | nindent 10 }}
          args: {{ list "traffic-distribution" $action $.Release.Namespace $serviceName | toJson }}
          {{- with include "portolan.env" $ }}
          env:
            {{- trim . | nindent 12 }}
          {{- end }}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
{{- end }}
{{- end }}

{{- $role := printf "%s:%s" .Release.Namespace (include "portolan.name" .) -}}
{{- /* Corefile text of the user's own may import `pods verified` from a file that the chart cannot see. */}}
{{- $hasText := or .Values.corefile .Values.extraDirectives .Values.extraBlocks }}
{{- $logsPods := and .Values.queryLog (eq .Values.logFormat "json") }}
{{- $policies := or .Values.policy.enabled (contains "dns_policy" (print .Values.corefile .Values.extraDirectives .Values.extraBlocks)) }}
{{- $pods := or $policies $hasText (has .Values.pods (list "" "verified")) .Values.isolate.enabled .Values.autopath $logsPods }}
{{- $pods = or $pods (and .Values.record.megabytes .Values.record.pods) }}
{{- /* If this upgrade fails, the ReplicaSets that run now must still be able to start pods. */}}
{{- if not $policies }}
{{- range (lookup "apps/v1" "ReplicaSet" .Release.Namespace "").items }}
{{- $files := pick (dig "spec" "template" "metadata" "annotations" dict .) "portolan/corefile" "portolan/values" | toJson }}
{{- $isOurs := eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" .) $.Release.Name }}
{{- if and $isOurs .spec.replicas (regexMatch "verified|isolate|autopath|metadata|import|json" $files) }}
{{- $pods = true }}
{{- end }}
{{- if and $isOurs .spec.replicas (contains "PORTOLAN_RECORD_PODS" (toJson .spec.template.spec.containers)) }}
{{- $pods = true }}
{{- end }}
{{- if and $isOurs .spec.replicas (regexMatch "dns_policy|policy:" $files) }}
{{- $pods = true }}
{{- $policies = true }}
{{- end }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "portolan.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, services{{ if $pods }}, pods{{ end }}]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- $kinds := ternary .Values.gateway.resources (list) (not (empty .Values.gateway.zones)) }}
  {{- $routes := list }}
  {{- range $kinds }}
  {{- if hasSuffix "Route" . }}
  {{- $routes = append $routes (print (lower .) "s") }}
  {{- end }}
  {{- end }}
  {{- if has "Ingress" $kinds }}
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
  {{- end }}
  {{- with $routes }}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets, {{ join ", " . }}]
    verbs: [list, watch]
  {{- end }}
  {{- if has "DNSEndpoint" $kinds }}
  - apiGroups: [externaldns.k8s.io]
    resources: [dnsendpoints]
    verbs: [list, watch]
  {{- end }}
  {{- if has "Node" $kinds }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  {{- end }}
  {{- if $policies }}
  - apiGroups: [portolan.internal]
    resources: [clusterdnspolicies]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.multicluster }}
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceimports]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "portolan.name" . }}
    namespace: {{ .Release.Namespace | quote }}

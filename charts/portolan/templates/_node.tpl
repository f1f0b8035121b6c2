{{/* A Service's name has at most 63 characters. */}}
{{- define "portolan.shortName" }}{{ include "portolan.name" . | trunc 55 | trimSuffix "-" }}{{ end }}
{{- define "portolan.nodeName" }}{{ include "portolan.shortName" . }}-node{{ end }}
{{- define "portolan.peersName" }}{{ include "portolan.shortName" . }}-peers{{ end }}
{{- define "portolan.centralName" }}{{ include "portolan.shortName" . }}-central{{ end }}

{{/* Not empty if the cluster's DNS Service is this chart's. */}}
{{- define "portolan.ownsDnsService" }}{{ if eq .Values.service.name "kube-dns" }}true{{ end }}{{ end }}

{{- define "portolan.dnsServiceName" }}
{{- if include "portolan.ownsDnsService" . }}kube-dns{{ else }}{{ .Values.node.dnsService }}{{ end }}
{{- end }}

{{/* Another instance than the Deployment's, whose Services and budget must not select these pods. It is immutable. */}}
{{- define "portolan.nodeSelector" -}}
app.kubernetes.io/name: portolan
app.kubernetes.io/instance: {{ print .Release.Name "-node" | quote }}
{{- end }}

{{- define "portolan.nodeLabels" -}}
{{ include "portolan.nodeSelector" . }}
app.kubernetes.io/component: node
k8s-app: kube-dns
{{- end }}

{{/* podLabels cannot replace a label that the Services select. */}}
{{- define "portolan.nodePodLabels" }}
{{- merge (include "portolan.nodeLabels" . | fromYaml) (.Values.podLabels | default dict) | toYaml }}
{{- end }}

{{/* Fails where node.enabled cannot work, or would do harm. */}}
{{- define "portolan.checkNode" }}
{{- if not .Values.takeOver }}
{{- fail "node.enabled answers the cluster's pods, so it needs takeOver=true: see docs/guide/migrating.md" }}
{{- end }}
{{- if semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version }}
{{- fail (printf "node.enabled needs Kubernetes 1.34 or later, for `trafficDistribution: PreferSameNode`, and this is %s. Upgrade it, or set node.enabled=false. Under `helm template`, give --kube-version" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- /* Under `helm template`, each lookup finds nothing. */}}
{{- $service := include "portolan.dnsServiceName" . }}
{{- if and (not (include "portolan.ownsDnsService" .)) (lookup "v1" "ServiceAccount" .Release.Namespace (include "portolan.name" .)) (not (lookup "v1" "Service" .Release.Namespace $service)) }}
{{- fail (printf "there is no Service %s/%s: set node.dnsService to the one that has the kubelets' clusterDNS address" .Release.Namespace $service) }}
{{- end }}
{{- $labels := include "portolan.nodePodLabels" . | fromYaml }}
{{- range (lookup "policy/v1" "PodDisruptionBudget" .Release.Namespace "").items }}
{{- if and (hasKey .spec "selector") (include "portolan.selects" (dict "selector" .spec.selector "labels" $labels)) }}
{{- $patch := `{"spec":{"selector":{"matchExpressions":[{"key":"app.kubernetes.io/component","operator":"NotIn","values":["node"]}]}}}` }}
{{- fail (printf "the PodDisruptionBudget %s would select the nodes' pods too, and then block drains or protect nothing. Delete it, or leave them out: kubectl -n %s patch pdb %[1]s --type=merge -p '%[3]s'" .metadata.name .metadata.namespace $patch) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not empty if the label selector .selector matches .labels. */}}
{{- define "portolan.selects" }}
{{- $matches := true }}
{{- range $key, $value := .selector.matchLabels }}
{{- $matches = and $matches (hasKey $.labels $key) (eq (get $.labels $key) $value) }}
{{- end }}
{{- range .selector.matchExpressions }}
{{- $isFound := and (hasKey $.labels .key) (or (not .values) (has (get $.labels .key) .values)) }}
{{- $matches = and $matches (eq $isFound (has .operator (list "In" "Exists"))) }}
{{- end }}
{{- if $matches }}true{{ end }}
{{- end }}

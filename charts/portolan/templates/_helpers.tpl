{{- define "portolan.name" -}}
{{- if contains "portolan" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-portolan{{ end -}}
{{- end }}

{{- define "portolan.serviceName" -}}
{{ .Values.service.name | default (include "portolan.name" .) }}
{{- end }}

{{- define "portolan.selector" -}}
app.kubernetes.io/name: portolan
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "portolan.labels" -}}
{{ include "portolan.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Ends with the labels, so that a caller can add its own. */}}
{{- define "portolan.metadata" -}}
name: {{ include "portolan.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "portolan.labels" . | nindent 2 }}
{{- end }}

{{- define "portolan.kubernetes" -}}
kubernetes {{ .Values.clusterDomain }}{{ if .Values.multicluster }} clusterset.local{{ end }} in-addr.arpa ip6.arpa {
    pods {{ include "portolan.pods" . }}
    {{- if .Values.multicluster }}
    multicluster clusterset.local
    {{- end }}
    {{- with .Values.isolate }}
    {{- if .enabled }}
    isolate{{ with .by }} by {{ . }}{{ end }}{{ with .except }} except {{ join " " . }}{{ end }}
    {{- with .trust }} {
        trust {{ join " " . }}
    }
    {{- end }}
    {{- end }}
    {{- end }}
    ttl {{ include "portolan.ttl" . }}
    fallthrough in-addr.arpa ip6.arpa
}
{{- if .Values.autopath }}
autopath @kubernetes
{{- end }}
{{- end }}

{{- define "portolan.gateway" -}}
{{- with .Values.gateway -}}
k8s_gateway {{ join " " .zones }} {
    resources {{ join " " .resources }}
    {{- with .ingressClasses }}
    ingressClasses {{ join " " . }}
    {{- end }}
    {{- with .gatewayClasses }}
    gatewayClasses {{ join " " . }}
    {{- end }}
    {{- range .owners }}
    owner {{ .zone }} {{ if .namespaces }}namespaces {{ join " " .namespaces }}{{ else }}namespace_labels {{ .namespaceLabels }}{{ end }}
    {{- end }}
    {{- if .inCluster }}
    in_cluster
    {{- end }}
    {{- if .fallthrough }}
    fallthrough
    {{- end }}
    ttl {{ include "portolan.ttl" $ }}
}
{{- end }}
{{- end }}

{{- define "portolan.corefile" -}}
{{- if .Values.corefile -}}
{{ .Values.corefile | replace "\r\n" "\n" | trimPrefix "\ufeff" | trim }}
{{- else -}}
.:53 {
    errors
    health {
        lameduck {{ int .Values.lameduckSeconds }}s
    }
    ready
    prometheus :9153
    {{- include "portolan.kubernetes" . | nindent 4 }}
    {{- if (.Values.gateway).zones }}
    {{- include "portolan.gateway" . | nindent 4 }}
    {{- end }}
    forward . {{ join " " .Values.upstreams }}
    cache {{ include "portolan.cacheSeconds" . }}
    loop
    reload
    loadbalance
}
{{- range $zone, $servers := .Values.stubDomains }}
{{ $zone }}:53 {
    errors
    prometheus :9153
    {{- /* The most specific block gets a query, so one that covers the cluster's names must answer them. */}}
    {{- $suffix := print "." $zone | lower | trimSuffix "." }}
    {{- $domain := print "." $.Values.clusterDomain | lower | trimSuffix "." }}
    {{- if or (hasSuffix $suffix $domain) (and $.Values.multicluster (hasSuffix $suffix ".clusterset.local")) (regexMatch `(^|\.in-addr|\.ip6)\.arpa$` $suffix) }}
    {{- include "portolan.kubernetes" $ | nindent 4 }}
    {{- end }}
    {{- $coversGateway := false }}
    {{- range ($.Values.gateway).zones }}
    {{- $coversGateway = or $coversGateway (hasSuffix $suffix (print "." . | lower | trimSuffix ".")) }}
    {{- end }}
    {{- if $coversGateway }}
    {{- include "portolan.gateway" $ | nindent 4 }}
    {{- end }}
    forward . {{ join " " $servers }}
    cache {{ include "portolan.cacheSeconds" $ }}
    loop
    loadbalance
}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.alerts.enabled -}}
{{- if not (or .Values.serviceMonitor.enabled .Values.alerts.selector) }}
{{- fail "alerts need serviceMonitor.enabled=true, or alerts.selector set to the labels that your own scrape gives these pods" }}
{{- end }}
{{- $scraped := printf "job=%q,namespace=%q" (include "portolan.serviceName" .) .Release.Namespace }}
{{- $central := .Values.alerts.selector | default $scraped }}
{{- if (.Values.node).enabled }}
{{- $scraped = printf "job=~\"%s|%s\",namespace=%q" (include "portolan.serviceName" .) (include "portolan.nodeName" .) .Release.Namespace }}
{{- end }}
{{- /* PortolanDown is about the central replicas alone, which every node falls back on. */}}
{{- $rules := .Files.Get "files/alerts.yaml" | replace "up{job=\"portolan\"}" "up{CENTRAL}" }}
{{- $selector := .Values.alerts.selector | default $scraped -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "portolan.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $rules | replace "job=\"portolan\"" $selector | replace "CENTRAL" $central | trim | nindent 2 }}
{{- end }}

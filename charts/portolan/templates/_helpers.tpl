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

{{/* What the central replicas, the nodes' pods and the hooks have in common. */}}

{{- define "portolan.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The fields of a dictionary that are not empty. */}}
{{- define "portolan.fields" }}
{{- range $field, $value := . }}
{{- with $value }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The binary has NET_BIND_SERVICE as a file capability, and does not start without it. */}}
{{- define "portolan.container" -}}
{{- with .Values.image -}}
image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Items for a container's `env`. */}}
{{- define "portolan.env" }}
{{- if eq .Values.logFormat "json" }}
- {name: PORTOLAN_LOG_FORMAT, value: json}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The servers' items for the record of uses. An older image ignores variables, and would refuse flags. */}}
{{- define "portolan.recordEnv" }}
{{- with .Values.record -}}
- {name: PORTOLAN_RECORD_SIZE, value: {{ int .megabytes | quote }}}
{{- if and .megabytes .pods }}
- {name: PORTOLAN_RECORD_PODS, value: "true"}
{{- end }}
{{- with .logEvery }}
- {name: PORTOLAN_RECORD_LOG, value: {{ quote . }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "portolan.portsAndProbes" -}}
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
{{- end }}

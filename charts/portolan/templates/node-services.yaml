{{- if (.Values.node).enabled -}}
# The nodes take the kube-dns address, so their own questions to the central replicas need another.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "portolan.centralName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "portolan.selector" . | nindent 4 }}
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: dns}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
{{- if .Values.serviceMonitor.enabled }}
---
# The ServiceMonitor finds the nodes' servers through this, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "portolan.nodeName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "portolan.nodeSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ int .Values.node.httpPort }}, protocol: TCP, targetPort: metrics}
{{- end }}
{{- end }}

{{- /* These outlast node.enabled, since the nodes' pods use both until they have stopped. */}}
{{- if .Values.takeOver -}}
# The central replicas alone, for the nodes' servers to ask.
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
---
# The central replicas believe a relayed query only from an endpoint of this Service.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "portolan.nodeName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
spec:
  clusterIP: None
  ipFamilyPolicy: PreferDualStack
  publishNotReadyAddresses: true
  selector:
    {{- include "portolan.nodeLabels" . | nindent 4 }}
  ports:
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
    {{- /* The ServiceMonitor must find each pod through one Service only. */}}
    {{- if not (include "portolan.ownsDnsService" .) }}
    - {name: metrics, port: 9153, protocol: TCP, targetPort: metrics}
    {{- end }}
{{- end }}

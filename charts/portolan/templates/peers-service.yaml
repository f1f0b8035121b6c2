{{- if .Values.record.megabytes -}}
# The replicas, stopping ones too. A replica takes over a record of uses only from these and the nodes' pods.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "portolan.peersName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
spec:
  clusterIP: None
  ipFamilyPolicy: PreferDualStack
  publishNotReadyAddresses: true
  selector:
    {{- include "portolan.selector" . | nindent 4 }}
  ports:
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
{{- end }}

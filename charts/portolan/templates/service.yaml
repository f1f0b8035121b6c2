apiVersion: v1
kind: Service
metadata:
  name: {{ include "portolan.serviceName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
    {{- if eq .Values.service.name "kube-dns" }}
    k8s-app: kube-dns
    {{- end }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.service.clusterIPs }}
  clusterIP: {{ first . | quote }}
  clusterIPs: {{ toJson . }}
  {{- end }}
  ipFamilyPolicy: {{ .Values.service.ipFamilyPolicy }}
  selector:
    {{- include "portolan.selector" . | nindent 4 }}
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: dns}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
    - {name: metrics, port: 9153, protocol: TCP, targetPort: metrics}

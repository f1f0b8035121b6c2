apiVersion: v1
kind: Service
metadata:
  name: {{ include "portolan.serviceName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
    {{- if include "portolan.ownsDnsService" . }}
    k8s-app: kube-dns
    {{- end }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.service.clusterIPs }}
  clusterIP: {{ first . | quote }}
  {{- /* A list of one would ask each upgrade to release the second address of a dual-stack cluster. */}}
  {{- if rest . }}
  clusterIPs: {{ toJson . }}
  {{- end }}
  {{- end }}
  ipFamilyPolicy: {{ .Values.service.ipFamilyPolicy }}
  {{- if and (include "portolan.ownsDnsService" .) .Values.node.enabled }}
  trafficDistribution: PreferSameNode
  {{- end }}
  selector:
    {{- if include "portolan.ownsDnsService" . }}
    app.kubernetes.io/name: portolan
    k8s-app: kube-dns
    {{- else }}
    {{- include "portolan.selector" . | nindent 4 }}
    {{- end }}
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: dns}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
    - {name: metrics, port: 9153, protocol: TCP, targetPort: metrics}

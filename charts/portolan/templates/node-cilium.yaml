{{- if and .Values.node.enabled .Values.node.ciliumLocalRedirect -}}
apiVersion: cilium.io/v2
kind: CiliumLocalRedirectPolicy
metadata:
  {{- include "portolan.metadata" . | nindent 2 }}
spec:
  redirectFrontend:
    serviceMatcher:
      serviceName: {{ include "portolan.dnsServiceName" . }}
      namespace: {{ .Release.Namespace | quote }}
  redirectBackend:
    localEndpointSelector:
      matchLabels:
        {{- include "portolan.nodeLabels" . | nindent 8 }}
    toPorts:
      - {name: dns, port: "53", protocol: UDP}
      - {name: dns-tcp, port: "53", protocol: TCP}
  # A node's server that has lost the central replicas looks for them at the DNS Service.
  skipRedirectFromBackend: true
{{- end }}

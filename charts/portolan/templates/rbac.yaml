{{- $role := printf "%s:%s" .Release.Namespace (include "portolan.name" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "portolan.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    {{- /* A Corefile of the user's own may import `pods verified` from a file that the chart cannot see. */}}
    resources: [namespaces, services{{ if or .Values.corefile (eq .Values.pods "verified") }}, pods{{ end }}]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "portolan.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "portolan.name" . }}
    namespace: {{ .Release.Namespace | quote }}

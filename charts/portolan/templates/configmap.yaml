apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "portolan.metadata" . | nindent 2 }}
data:
  Corefile: |
    {{- include "portolan.corefile" . | nindent 4 }}
